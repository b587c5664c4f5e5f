"""A forecast's formula as the user types it, with the functions of the past."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from srtool.columns import Column, Filter
from srtool.errors import SrtoolError
from srtool.forecasting.nonlinear import one_step_problem
from srtool.formula.expression import Call, Input, Level, Node, inputs_of, rewrite
from srtool.formula.formula import Constant, Formula
from srtool.formula.grammar import Parser
from srtool.formula.shorthands import solved
from srtool.formula.tokens import Token
from srtool.inference import Spec, fit
from srtool.model.forecasting.filters import MEANINGS, blank_steps
from srtool.model.forecasting.model import ForecastModel, Series, past_column
from srtool.model.forecasting.panel import Panel
from srtool.model.records import Entry
from srtool.pipeline.options import Options

_LONGEST = 100_000


class _PastParser(Parser):
    """`columns` gains each column that a function of the past makes."""

    def __init__(
        self, text: str, model: ForecastModel, declared: Sequence[str], left_out: Sequence[str]
    ) -> None:
        self.made, self.clock = list(model.target_columns), model.clock
        super().__init__(text, self.made, declared, left_out=left_out)

    def _call(self, token: Token) -> Node:
        if token.text not in MEANINGS:
            return super()._call(token)
        self._expect("(")
        inner, sizes, wanted = self._series(self._sum(), token), [], MEANINGS[token.text][0]
        while self._take(","):
            first = self._advance()
            unit = self._advance().text if self.tokens[self.next].kind == "name" else ""
            sizes.append(self.clock.whole_steps_in(first.text + unit, f"the size in {token.text}"))
        self._expect(")")
        sizes = sizes or [1] * (token.text in ("lag", "diff"))
        if len(sizes) != 1 + wanted.count(",") or max(sizes) > _LONGEST:
            raise self._error(token, f"write {token.text}(x, {wanted}), up to {_LONGEST:,} steps")
        source = next(column for column in self.made if column.name == inner[0])
        column = past_column(source, *inner[1], Filter(token.text, tuple(sizes)))  # type: ignore[arg-type]
        if column not in self.made:
            self.made.append(column)
        return Input(self.made.index(column))

    def _series(self, node: Node, token: Token) -> tuple[str, tuple[Filter, ...]]:
        match node:
            case Input(index):
                return self.made[index].reads, self.made[index].filters
            case Level(index, code):
                return self.made[index].name, (Filter("is", (code,)),)
            case Call("log" | "sqrt" as name, argument):
                source, filters = self._series(argument, token)
                return source, (*filters, Filter(name))  # type: ignore[arg-type]
        problem = f"{token.text}(...) takes a column, its log or sqrt, or a function of its past"
        raise self._error(token, problem)


def parse_forecast(
    text: str, model: ForecastModel, values: dict[str, float], left_out: Sequence[str]
) -> tuple[Formula, tuple[Column, ...]]:
    """The formula and its columns. `values` are the constants' first."""
    parser = _PastParser(text, model, list(values), [n for n in left_out if n not in values])
    signs = [token.text * (token.kind == "sign") for token in parser.tokens]
    if "?" in signs:
        raise SrtoolError("a forecast's formula takes no hole; leave out --formula for a search")
    expression = parser.read(signs.index("=") + 1 if "=" in signs else 0)
    if "=" in signs:
        left = parser.read(0, "=")
        if inputs_of(left) != {0} or (back := solved(left, expression)) is None:
            raise SrtoolError("only the target, or such as its log, may stand before the = sign")
        expression = back
    if unknown := sorted(set(values) - set(parser.constants)):
        raise SrtoolError(f"{unknown[0]!r} has a value, but is no constant of the formula")
    used = sorted(inputs_of(expression))
    for column in (parser.made[index] for index in used):
        is_past = any(step.name in MEANINGS and step.name != "diff" for step in column.filters)
        if (steps := blank_steps(column.filters)) >= model.rows_used:
            raise SrtoolError(f"the history is too short for a lag of {steps:,} steps")
        if not is_past and column.reads not in (*model.known, model.clock.column):
            advice = "" if column.reads == model.target else ", or name it with --known"
            raise SrtoolError(
                f"the future of {column.reads!r} is unknown: use its past, as in lag(x, 1){advice}"
            )
    expression = rewrite(
        expression,
        lambda n: replace(n, index=used.index(n.index)) if _reads_input(n) else n,  # type: ignore
    )
    constants = tuple(Constant(values.get(name, 1.0), name) for name in parser.constants)
    return Formula(expression, constants), tuple(parser.made[index] for index in used or [1])


def _reads_input(node: Node) -> bool:
    return hasattr(node, "index") and bool(inputs_of(node))


def typed_model(
    model: ForecastModel,
    filled: Panel,
    y: np.ndarray,
    labels: Sequence[str],
    options: Options,
    left_out: Sequence[str],
) -> ForecastModel:
    """Its constants are fitted to the one-step errors, and with several series they are pooled."""
    formula, columns = parse_forecast(
        options.formula[0], model, options.start | options.fix, left_out
    )
    constants = tuple(replace(c, frozen=c.name in options.fix) for c in formula.constants)
    formula, model = Formula(formula.expression, constants), replace(model, columns=columns)
    problem = one_step_problem(model, filled, y)
    if not np.isfinite(formula.evaluate(problem.x)).all():
        raise SrtoolError(
            "the formula has no value on some rows; --start gives its constants others"
        )
    if not formula.free:
        return replace(model, front=(Entry(formula, np.nan),))
    spec, numbers = Spec(formula), problem.groups
    problem = replace(problem, groups=None)
    if numbers is not None and len(np.unique(numbers)) > 1:
        # Each series' errors count by their size beside its own changes.
        changes = np.abs(filled.column(model.target, (Filter("diff", (1,)),)))
        sizes = np.bincount(filled.series, changes) / filled.lengths
        problem = replace(
            problem,
            columns=(*problem.columns, Column("series")),
            x=np.column_stack([problem.x, numbers]),
            sigma=np.where(sizes > 0, sizes, sizes.max() or 1.0)[numbers],
        )
        spec = Spec(formula, by=len(columns), varies=formula.free, pooled=True)
    found = fit(spec, problem)
    estimates = zip(found.formulas[0].constants, found.standard_errors.tolist(), strict=True)
    constants = tuple(replace(c, standard_error=None if c.frozen else e) for c, e in estimates)
    own = dict(zip(np.unique(numbers), found.values.tolist(), strict=True)) if spec.pooled else {}  # type: ignore[arg-type]
    series = tuple(Series(label, 0, {}, tuple(own.get(k, ()))) for k, label in enumerate(labels))
    return replace(
        model, front=(Entry(Formula(formula.expression, constants), np.nan),), series=series
    )
