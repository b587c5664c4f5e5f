"""Find the groups whose rows share noise, and give the front's formulas their offsets."""

from collections.abc import Callable, Collection
from dataclasses import replace

import numpy as np

from srtool.fitting.backend import Schedule
from srtool.fitting.problem import Problem
from srtool.fitting.response import Response
from srtool.formula.expression import ByLevel, Call, Offset, add, multiply, walk
from srtool.formula.formula import Formula
from srtool.formula.functions import INVERSE_LINKS
from srtool.inference.offsets import (
    Grouping,
    SharedNoise,
    fit_offsets,
    groupings,
    has_trend,
    price_of_offsets,
)
from srtool.model.records import Entry
from srtool.search.finish.guards import with_guards
from srtool.search.scoring.candidate import Proposal
from srtool.search.scoring.judge import Judge
from srtool.search.scoring.score import NEGLIGIBLE
from srtool.search.settings import Found
from srtool.search.space.structure import Term
from srtool.search.tuning import TUNING

# Which inputs have offsets is plain from this many rows.
_ROWS_TO_CHOOSE_ON = 20_000
_FORMULAS_TO_TRY = 4
# A curve needs a constant for every few groups to follow their noise.
_GROUPS_TO_A_CONSTANT = 3


def likeliest_groups(judge: Judge) -> int | None:
    """The input whose groups share most noise, if its offsets would improve the best score.

    A long formula may have bent itself around the groups' noise, so shorter ones are tried too.
    """
    workspace, best = judge.workspace, judge.best
    problem = workspace.problem
    if best.error < NEGLIGIBLE or "offsets" in TUNING.skipped:
        return None
    offered = list(
        groupings(problem, _may_group(problem, workspace.order if judge.noise.memory else None))
    )
    sizes = sorted(size for size in judge.front if size <= best.size)
    tried = {sizes[round(k)] for k in np.linspace(0, len(sizes) - 1, _FORMULAS_TO_TRY)}
    price = price_of_offsets(len(offered), workspace.rows) + judge.noise.gain
    least, likeliest = best.score, None
    trials = [
        (candidate.score, workspace.trace(candidate.nodes)[-1], offered)
        for candidate in (judge.front[size] for size in sorted(tried) if offered)
    ]
    trials += [(*rest, [each]) for each in offered if (rest := _without_curve(judge, each))]
    for score, linked, some in trials:
        noise = SharedNoise(judge.response, linked)
        for grouping in some:
            needed = (score - least) * workspace.tails + price
            gain = noise.gain(grouping.codes, needed, grouping.is_measured)[0]
            if (excess := gain - needed) > 0:
                least, likeliest = least - excess / workspace.tails, grouping.input
    return likeliest


def regrouped(judge: Judge, index: int, search: Callable[..., Judge]) -> Judge:
    """A search in which each term must earn its place against the noise that those groups share.

    Whole numbers may be mere *labels*, as a subject's are, which a formula could only use to tell
    the groups apart. Neither the sizes of such groups nor their levels follow the numbers.
    """
    workspace, wanted = judge.workspace, judge.workspace.settings.constraints
    ((_, _, codes, is_measured),), family = groupings(workspace.whole, [index]), workspace.family
    is_named = wanted.admits or index in (*wanted.required, *dict(wanted.periods))
    is_number = workspace.whole.columns[index].kind == "number"
    if is_number and not (is_measured or is_named or "labels" in TUNING.skipped):
        again = search(family, codes, (index,))
        if again.front:
            noise = SharedNoise(again.response, again.workspace.trace(again.best.nodes)[-1])
            searched = np.unique(again.workspace.problem.x[:, index], return_inverse=True)[1]
            if not has_trend(noise.levels(searched)):
                return again
    return again if (again := search(family, codes)).front else judge


def _without_curve(judge: Judge, grouping: Grouping) -> tuple[float, np.ndarray] | None:
    """The score and values of the best formula, less a curve that may trace the groups' noise.

    The values are not refitted, since they are right within each group.
    """
    workspace, best, index = judge.workspace, judge.best, grouping.input
    most = best.size - len(grouping.keys) / _GROUPS_TO_A_CONSTANT
    curve = tuple(term for term in best.terms if term.inputs == {index} and not term.frozen)
    if not curve or most < 1 or workspace.problem.columns[index].kind != "number":
        return None
    values = workspace.values_of(curve)
    rest = (*(term for term in best.terms if term not in curve), Term(float(values.mean())))
    scored = judge.on_cpu().fit([Proposal(rest, "delete", (), (best,))], Schedule(steps=1))
    linked = workspace.trace(best.nodes)[-1] - values + values.mean()
    return (scored[0].score, linked) if scored and scored[0].size <= most else None


def with_offsets(found: Found, problem: Problem, monotone: Collection[str] = ()) -> Found:
    """Every formula gets offsets for the inputs at which the chosen one leaves shared noise.

    Offsets go up and down, so the columns that are `monotone` get none.
    """
    problem = problem.without(found.outliers)
    problem, chosen = replace(problem, family=found.family), found.front[found.chosen].formula
    if "offsets" in TUNING.skipped or problem.unexplained(chosen) < NEGLIGIBLE:
        return found
    tables = {node.index for node in walk(chosen.expression) if isinstance(node, ByLevel)}
    inputs = [index for index in _may_group(problem, found.order) if index not in tables]
    inputs = [index for index in inputs if problem.columns[index].reads not in monotone]
    sample = problem.sample(_ROWS_TO_CHOOSE_ON)
    offered = list(groupings(sample, inputs))
    price = price_of_offsets(len(offered), len(sample.y))
    if not offered or not (offsets := _offsets(chosen, sample, offered, price)):
        return found
    offered = list(groupings(problem, [offset.index for offset in offsets]))
    return replace(found, front=tuple(_entry(entry, problem, offered) for entry in found.front))


def _may_group(problem: Problem, order: int | None) -> list[int]:
    """Along one series, equal numbers share noise only because they are neighbours."""
    is_one_series = order is not None and len(np.unique(problem.x[:, order])) > 0.9 * len(problem.y)
    return [
        index
        for index, column in enumerate(problem.columns)
        if not column.derived and (column.kind == "category" or not is_one_series)
    ]


def _offsets(
    formula: Formula, problem: Problem, offered: list[Grouping], price: float
) -> list[Offset]:
    """They add on the family's usual scale, so that no prediction becomes impossible."""
    family = problem.family.with_link(problem.family.usual_link)
    _, unit = family.standard_units(problem.outcome, problem.weights)
    outcome = problem.outcome._replace(y=problem.y / unit)
    linked = family.linked(formula.evaluate(problem.x) / unit)
    if not np.isfinite(linked).all():
        return []
    offsets = fit_offsets(
        Response(family.rescaled(1 / unit), outcome, problem.weights), linked, offered, price
    )
    scale = unit if family.link == "identity" else 1.0
    return [replace(o, values=tuple(scale * value for value in o.values)) for o in offsets]


def _entry(entry: Entry, problem: Problem, offered: list[Grouping]) -> Entry:
    offsets = _offsets(entry.formula, problem, offered, -np.inf)
    bare = entry.formula.unguarded()
    if bare.link == INVERSE_LINKS.get(problem.family.usual_link):
        expression = bare.wrap(add(bare.body, *offsets))
    elif problem.family.usual_link == "identity":
        expression = add(bare.expression, *offsets)
    else:
        expression = multiply(bare.expression, Call("exp", add(*offsets)))
    formula = with_guards(replace(bare, expression=expression), problem)
    r2 = problem.r_squared(formula.evaluate(problem.x))
    names = ", ".join(problem.columns[offset.index].name for offset in offsets)
    lineage = entry.lineage_to(formula, r2, "add", f"offsets by {names}")
    return replace(entry, formula=formula, train_r2=r2, lineage=lineage)
