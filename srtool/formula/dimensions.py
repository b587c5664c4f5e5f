"""Physical dimensions: of columns, and whether a formula is consistent in them."""

from collections.abc import Sequence

import numpy as np

from srtool.columns import Column
from srtool.errors import SrtoolError
from srtool.formula.expression import Node, Ref
from srtool.formula.formula import Formula
from srtool.formula.printing.text import node_text
from srtool.formula.unit_equations import UnitEquations, as_matrix, named_units, unit_of
from srtool.units import registry


def dimensions_of(units: Sequence[str | None]) -> np.ndarray | None:
    """A row of exponents of the base dimensions for each unit, or None if one is unknown."""
    if None in units or None in (named := [named_units(unit) for unit in units]):
        return None
    containers = map(registry().UnitsContainer, named)
    return as_matrix([registry().get_dimensionality(unit) for unit in containers])[0]


def check_units(
    formula: Formula, columns: Sequence[Column], target_unit: str | None, strict: bool = False
) -> None:
    """If `strict`, every constant must be a pure number too."""
    system = UnitEquations(formula, columns, target_unit)

    def name(part: Node | str) -> str:
        own = formula.constants[part.index].name if isinstance(part, Ref) else None
        return part if isinstance(part, str) else own or node_text(formula, part, columns)

    if system.conflict:
        node, has, other, needs = system.conflict
        has, needs = (f"in {unit}" if unit else "a pure number" for unit in (has, needs))
        raise SrtoolError(
            f"the units do not agree: {name(node)} is {has}, but {name(other)} is {needs}"
        )
    if strict:
        require_units([columns[index] for index in formula.term_inputs], target_unit)
        if system.impure:
            part = name(system.impure[0])
            raise SrtoolError(f"--strict-units allows only pure numbers, but {part} needs a unit")


def require_units(columns: Sequence[Column], target_unit: str | None) -> None:
    units = [*((repr(c.name), unit_of(c)) for c in columns), ("the target", target_unit)]
    if lacking := [name for name, unit in units if named_units(unit) is None]:
        raise SrtoolError(
            f"--strict-units needs the unit of {', '.join(lacking)}; "
            "give each as --unit NAME=m/s, or as NAME=1 for a pure number"
        )


def units_needed(formula: Formula, columns: Sequence[Column], target_unit: str | None) -> int:
    """How many of the formula's numbers cannot be pure."""
    system = UnitEquations(formula, columns, target_unit)
    return len(system.impure) + bool(system.conflict)
