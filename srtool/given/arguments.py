"""Which columns a named model is a function of."""

import re
import unicodedata
from collections.abc import Collection, Sequence
from dataclasses import replace

import numpy as np

from srtool.columns import Column
from srtool.errors import SrtoolError
from srtool.fitting.problem import Problem
from srtool.formula.expression import Call, Input, Node, Number, Power, Product, Sum
from srtool.formula.formula import Formula
from srtool.formula.parse import parse_formula
from srtool.formula.printing.text import name_text, node_text
from srtool.given.models import NamedModel, named_model
from srtool.inference.dependence import find_order
from srtool.table.names import words_of

# What a column is usually called, for each input of the models.
_USUAL_NAMES = {
    "x": r"x|conc.*|dose",
    "t": r"t|time.*|age|years?|days?|hours?",
    "T": r"t|temp.*",
    "dose": r"dose.*|amt",
}
_SCALE = re.compile(r"(?i)(?:^|[^a-z]|deg|degrees?|temp)(c|celsius|f|fahrenheit)\W*$")
_LOGARITHM = re.compile(
    r"(?i)(?<![a-z])(log|ln|lg)(?:[ _]?(10|2(?!\d)|e(?![a-z])))?(?=conc|dose|c\b|[^a-z]|$)"
)


def model_arguments(text: str) -> str:
    """What stands between the brackets of `4pl(conc)`."""
    return text.partition("(")[2].strip().removesuffix(")")


def call_model(
    text: str, columns: Sequence[Column], steady: Collection[int], others: Collection[str]
) -> tuple[NamedModel, Formula]:
    """`text` is a model's name, perhaps with arguments. `others` are no inputs."""
    model = named_model(text.partition("(")[0])
    arguments = [_argument(part, columns, others) for part in _split(model_arguments(text))]
    if len(arguments) > len(model.inputs):
        raise SrtoolError(f"{model.name} is a function of {' and '.join(model.inputs)} only")
    numeric = [i for i, c in enumerate(columns) if c.kind != "category" and c.derived is None]
    doses = _called("dose", numeric, columns) if "dose" in model.inputs else []
    if not arguments:
        moving = [index for index in numeric if index not in {*steady, *doses}]
        roles = (model.inputs[0], "t") if model.also_of_time else model.inputs[:1]
        usual = (find(role, moving, columns) for find in (_called, _mentioning) for role in roles)
        likely = moving if len(moving) == 1 else next(filter(None, usual), [])
        if len(likely) != 1:
            example = name_text(columns[moving[0]].name) if moving else "NAME"
            raise SrtoolError(
                f"{model.name} needs one numeric input, and there are {len(moving)};"
                f' name it, as in "{model.name}({example})"'
            )
        arguments.append(Input(likely[0]))
    if model.inputs[0] == "T":
        arguments[0] = _in_kelvin(arguments[0], columns)
    if len(arguments) < len(model.inputs):
        # Without a column of doses, the volume is for a dose of 1.
        arguments.append(Input(doses[0]) if doses else Number(1.0))
    if model.of_logs and (base := _base_of_logarithm(arguments[0], columns)):
        model = named_model(model.of_logs)
        text, *derived = (re.sub(r"\b10\b", base, each) for each in (model.text, *model.derived))
        model = replace(model, text=text, derived=tuple(derived))
    return model, model.formula(arguments)


def _in_kelvin(argument: Node, columns: Sequence[Column]) -> Node:
    """A column is converted if its unit, or else the end of its name, gives another scale."""
    if not isinstance(argument, Input):
        return argument
    column = columns[argument.index]
    scale = _SCALE.search(
        unicodedata.normalize("NFKC", (column.unit or column.name).replace("º", "°"))
    )
    if scale is None:
        return argument
    if scale[1][0] in "cC":
        return Sum((argument, Number(273.15)))
    return Product((Sum((argument, Number(459.67))), Power(Number(1.8), Number(-1.0))))


def _base_of_logarithm(argument: Node, columns: Sequence[Column]) -> str | None:
    """None for a concentration itself, which cannot be negative."""
    text = node_text(Formula(argument), argument, columns).strip("\"'`")
    column = columns[argument.index] if isinstance(argument, Input) else None
    if named := _LOGARITHM.search(text) if column else _LOGARITHM.match(text):
        is_natural = named[1].lower() == "ln" or (named[0] == "log" and isinstance(argument, Call))
        return "e" if is_natural else (named[2] or "10").lower()
    # Subtracting a blank leaves a concentration at most a little below zero.
    return "10" if column and column.low < -0.1 * column.high else None


def time_input(problem: Problem) -> int | None:
    """The input along which a typed formula's errors may form a series. Along one that is no time
    by its kind, its name or its even steps, a smooth miss is the form's and not the noise's.
    """
    if (order := find_order(problem)) is None or problem.columns[order].kind == "time":
        return order
    steps = np.diff(np.unique(problem.x[:, order]))
    is_even = np.mean(np.isclose(steps, np.median(steps), rtol=0.1)) > 0.6
    return order if is_even or _called("t", [order], problem.columns) else None


def _called(role: str, among: Sequence[int], columns: Sequence[Column]) -> list[int]:
    return [i for i in among if re.fullmatch(_USUAL_NAMES[role], columns[i].name.lower())]


def _mentioning(role: str, among: Sequence[int], columns: Sequence[Column]) -> list[int]:
    """Those with a usual name among their words, such as `log_dose`. A unit is no such word."""
    words = {i: words_of(re.sub(r"(?<=.)[(\[].*", "", columns[i].name)) for i in among}
    return [i for i in among if any(re.fullmatch(_USUAL_NAMES[role], word) for word in words[i])]


def _split(arguments: str) -> list[str]:
    """At the commas outside quotes and brackets."""
    return re.findall(r"""(?:"[^"]*"|'[^']*'|`[^`]*`|\([^()]*\)|[^,])+""", arguments)


def _argument(text: str, columns: Sequence[Column], others: Collection[str]) -> Node:
    names = [column.name for column in columns]
    parsed = parse_formula(
        name_text(text.strip()) if text.strip() in names else text, columns, left_out=others
    )
    if parsed.constants:
        raise SrtoolError(f"there is no input {parsed.constants[0].name!r} for the model")
    return parsed.expression
