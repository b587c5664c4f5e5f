"""Moves for a curve in one input: add one of the shapes that laboratories see, or move a step."""

from collections.abc import Collection, Iterator, Sequence

import numpy as np

from srtool.fitting.refit import refit
from srtool.formula.expression import Call, Input, Node, Number, Ref, add, multiply, walk
from srtool.formula.formula import Constant, Formula
from srtool.search.laws.moves import Stock, splits
from srtool.search.laws.noise import LeastSquares
from srtool.search.laws.shapes import CHIRP, CURVES, SWEEP, Shape, uses_only
from srtool.search.laws.sites import Parent, Proposal
from srtool.search.laws.terms import substituted
from srtool.spectrum import Periodogram

_NEARBY_GAPS = 12
# In nats: a shape that promises less has found only noise.
_LEAST_GAIN = 3.0


def with_shapes(parent: Parent, index: int, functions: Collection[str]) -> Iterator[Proposal]:
    """Each shape at its most promising place and width, and each term split in two or left out."""
    x, root = parent.x[:, index], parent.sites[0]
    # Far from zero, as a timestamp is, the input is counted from its start.
    origin = float(x.min()) if abs(x.min()) > 10 * np.ptp(x) else 0.0
    argument = add(Input(index), Number(-origin)) if origin else Input(index)
    shapes = [shape for shape in CURVES if uses_only(shape.node, functions)]
    stock = Stock(shapes, [argument], x[None] - origin, _places(x - origin, parent.residual))
    for gain, item, c in stock.best(parent, root.slope, 1):
        if gain > _LEAST_GAIN:
            node, count = stock.placed(parent, item)
            yield parent.proposal(add(root.node, multiply(parent.free(c), node)), count + 1)
    yield from splits(parent)
    terms = parent.formula.terms
    for k in range(len(terms) if terms[1:] else 0):
        yield parent.proposal(add(*terms[:k], *terms[k + 1 :]), -1)
    residual = np.nan_to_num(parent.residual / root.slope, posinf=0, neginf=0)
    for chirp in _sweeps(x - origin, residual) if "sin" in functions else ():
        nodes: dict[Node, Node] = {Ref(k): parent.free(v) for k, v in enumerate(chirp.values)}
        node = substituted(chirp.expression, nodes | {Input(0): argument})
        yield parent.proposal(add(root.node, node), chirp.size)


def _places(x: np.ndarray, residual: np.ndarray) -> list[float]:
    """Evenly among the rows, at the residual's extremes, and where it jumps or shifts."""
    order = np.argsort(x)
    x, residual, before = x[order], residual[order], np.arange(1, len(order))
    shifts = np.cumsum(residual - residual.mean())[:-1] ** 2 / (before * before[::-1])
    gaps = np.array([np.abs(np.diff(residual)).argmax(), shifts.argmax()])
    extremes = x[[residual.argmin(), residual.argmax()]]
    return [*(x[gaps] + x[gaps + 1]) / 2, *extremes, *np.quantile(x, np.linspace(0.03, 0.97, 16))]


def _sweeps(x: np.ndarray, residual: np.ndarray) -> Iterator[Formula]:
    """A sine that fits the middle of the record is followed outwards, with its frequency changing
    in equal steps or in equal ratios.
    """
    middle, span = np.median(x), np.ptp(x)
    distance = np.abs(x - middle) / np.abs(x - middle).max()

    def followed(shape: Shape, starts: Sequence[float], reaches: np.ndarray) -> Formula:
        wave = substituted(shape.node, {Input(k): Ref(k) for k in (1, 2, 3)})
        formula = Formula(multiply(Ref(0), wave), tuple(map(Constant, starts)))
        for near in distance <= reaches[:, None]:
            formula = refit(formula, x[near, None], residual[near], steps=25)[0]
        height, phase, *rest = formula.values
        phase = (phase + np.pi * (height < 0) + 1) % (2 * np.pi) - 1
        return formula.with_values([abs(height), phase, *rest])

    for share in (1 / 16, 1 / 4):
        near, reaches = distance <= share, np.geomspace(share, 1, 7)
        tops = Periodogram(x[near]).tops(residual[near], 1) if len(set(x[near])) >= 12 else []
        if not tops or tops[0].share < 0.3 or tops[0].period > 2 * share * span:
            continue
        starts = [tops[0].amplitude, tops[0].phase, tops[0].frequency, 0.0]
        height, phase, rate, sweep = starts = followed(CHIRP, starts, reaches[:3]).values.tolist()
        # A sweep of less than a turn is a plain cycle, which the guided search judges.
        if abs((chirp := followed(CHIRP, starts, reaches[3:])).values[3]) * span**2 > 2 * np.pi:
            yield chirp
            frequency = rate + 2 * sweep * middle
            growth, turned = 2 * sweep / frequency, frequency**2 / (2 * sweep)
            phase += rate * middle + sweep * middle**2 - turned
            yield followed(
                SWEEP, (height, phase, turned * np.exp(-growth * middle), growth), reaches[2:]
            )


def with_sharp_steps(formula: Formula, squares: LeastSquares) -> Formula:
    """With each step of a shape in the best of the gaps near it."""
    for node in dict.fromkeys(walk(formula.expression)):
        if not (isinstance(node, Call) and node.function == "step"):
            continue
        for place in (part for part in walk(node) if isinstance(part, Ref)):
            if not formula.constants[place.index].frozen:
                continue
            values = formula.values
            x = np.unique(formula.evaluate(squares.x, node.argument) + values[place.index])
            gaps = (x[1:] + x[:-1]) / 2
            for stride in {max(len(gaps) // 1000, 1): None, 1: None}:
                here = np.searchsorted(gaps, values[place.index])
                near = here + stride * np.arange(-_NEARBY_GAPS, _NEARBY_GAPS)
                losses = {values[place.index]: np.sum(squares.errors(formula) ** 2)}
                for gap in gaps[np.unique(near.clip(0, len(gaps) - 1))]:
                    values[place.index] = gap
                    losses[gap] = np.sum(squares.errors(formula.with_values(values)) ** 2)
                values[place.index] = min(losses, key=losses.__getitem__)
                formula = formula.with_values(values)
    return formula
