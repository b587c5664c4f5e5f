"""The named curves of the textbooks, fitted to one input and perhaps by a category."""

from collections.abc import Collection, Iterator
from contextlib import suppress
from dataclasses import replace
from itertools import combinations

from srtool.errors import SrtoolError
from srtool.fitting.problem import Problem
from srtool.formula.expression import ByLevel, Input, Node, Number, Ref, add, multiply
from srtool.formula.formula import Formula
from srtool.given.fit import fit_named
from srtool.given.models import MODELS
from srtool.search.laws.shapes import hides_a_step, shows_a_peak, uses_only
from srtool.search.laws.terms import substituted
from srtool.search.rows import search_subset
from srtool.search.settings import Control

# The guided search judges lines, powers and cycles. The last needs to know the input's unit.
_LEFT_OUT = ("linear", "quadratic", "power", "sine", "arrhenius")
_PEAKS = ("gaussian", "lorentzian")
_ROWS = 150


def textbook_curves(
    problem: Problem, index: int, most: float, functions: Collection[str], control: Control
) -> Iterator[tuple[Formula, str]]:
    """Those with at `most` so many constants, each with its title."""
    sample = problem.take(search_subset(problem, _ROWS, 0))
    distinct = len(set(sample.x[:, index]))
    taken = {column.name for column in problem.columns}
    for model in MODELS:
        arguments: list[Node] = [Input(index), *[Number(1.0)] * (len(model.inputs) - 1)]
        form = model.formula(arguments)
        is_wanted = model.name not in _LEFT_OUT and uses_only(form.expression, functions)
        if is_wanted and form.size <= min(most, distinct - 2) and not control.stop_reason:
            with suppress(SrtoolError):  # it has no value, or none within its conventions
                formula = fit_named(model, arguments, sample, quick=True)
                if taken & {constant.name for constant in formula.constants}:
                    nameless = tuple(replace(c, name=None) for c in formula.constants)
                    formula = replace(formula, constants=nameless)
                curve = problem.x[:, index], formula.evaluate(problem.x)
                if not hides_a_step(*curve) and (model.name not in _PEAKS or shows_a_peak(*curve)):
                    yield formula, model.title


def by_level(formula: Formula, problem: Problem, index: int) -> Iterator[Formula]:
    """With one or two of its constants free for each level of a category."""
    levels = problem.columns[index].levels
    for chosen in (*combinations(formula.free, 1), *combinations(formula.free, 2)):
        constants, nodes = list(formula.constants), dict[Node, Node]()
        for k in chosen:
            refs = tuple(Ref(len(constants) + code) for code in range(len(levels)))
            name = constants[k].name
            constants += [replace(constants[k], name=name and f"{name}[{at}]") for at in levels]
            nodes[Ref(k)] = ByLevel(index, refs, multiply(Number(1 / len(refs)), add(*refs)), name)
        expression = substituted(formula.expression, nodes)
        yield Formula(expression, tuple(constants)).with_expression(expression)
