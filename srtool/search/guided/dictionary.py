"""The atoms that screening ranks: each feature, each shape of it, and likely cycles."""

from collections.abc import Iterator
from dataclasses import replace
from math import pi
from typing import NamedTuple

import numpy as np

from srtool.fitting.tape import NODE
from srtool.search.guided.screening import ATOM, Dictionary
from srtool.search.space.calendar import DAY, YEAR
from srtool.search.space.features import Feature, is_heavy_tailed
from srtool.search.space.shapes import Shape, bends_locally, shapes_for
from srtool.search.space.structure import Apply, Factor, Term, cycle, is_periodic, sine_at
from srtool.search.space.workspace import Workspace
from srtool.search.tapes.outline import NONE
from srtool.search.tuning import LEAVING_ONE_OUT, TUNING
from srtool.spectrum import Periodogram

_POWERS = (-2.0, -1.0, 0.5, 2.0, 3.0)
_PHASES = (0.0, pi / 4, pi / 2, 3 * pi / 4)
# In a wider table, only this many inputs get shapes: those that the target most depends on.
_MOST_SHAPED = 24
_FEW_INPUTS = 5
_CYCLE_PRICE = 3.0
_ATOMS_AT_ONCE = 32


class _Atom(NamedTuple):
    """Without a `price`, it costs what its tape does."""

    feature: Feature
    kind: object
    factors: tuple[Factor, ...]
    price: float = np.nan


def dictionary_of(workspace: Workspace) -> Dictionary:
    listed = [_Atom(f, "", (f,), f.price + TUNING.term) for f in workspace.features]
    shaped = _inputs_to_shape(workspace)
    for feature in workspace.numeric:
        if feature.input in shaped and feature.kind != "raw":
            listed += _shapes(workspace, feature, fine=len(shaped) <= _FEW_INPUTS)
    for feature in workspace.plain if "sin" in workspace.functions else ():
        if feature.is_time:
            listed += _calendar_cycles(workspace, feature)
        if feature.input == workspace.order or len(workspace.continuous) <= 2:
            listed += _fast_cycles(workspace, feature)

    for feature in workspace.circles:
        listed += _circuits(workspace, feature)

    atoms, kinds = np.zeros(len(listed), ATOM), dict[object, int]()
    values, code = np.empty((workspace.rows, len(listed)), np.float32), bytearray()
    for start in range(0, len(listed), _ATOMS_AT_ONCE):
        some = slice(start, start + _ATOMS_AT_ONCE)
        tape, parts = workspace.appraised([Term(1.0, a.factors, frozen=True) for a in listed[some]])
        ends, own = np.flatnonzero(parts["up"] == NONE), atoms[some]
        values[:, some], roots = workspace.trace(tape)[ends].T, parts.take(ends)
        before = len(code) // NODE.itemsize
        own["start"], own["stop"] = before + roots["first"], before + ends + 1
        own["price"] = roots["price"] + roots["size"] - TUNING.inner - TUNING.term
        own["depth"] = roots["depth"]
        code += tape.tobytes()
    prices = np.array([atom.price for atom in listed])
    atoms["price"] = np.where(np.isnan(prices), atoms["price"], prices)
    atoms["price"] += TUNING.constant + LEAVING_ONE_OUT
    atoms["input"] = [atom.feature.input for atom in listed]
    atoms["kind"] = [kinds.setdefault(atom[:2], len(kinds)) for atom in listed]
    atoms["multiplies"] = atoms["depth"] | [a.feature.kind in ("raw", "piece") for a in listed]
    atoms["largest"] = np.abs(values).max(axis=0)
    return Dictionary(atoms, np.frombuffer(code, NODE), values)


def _shapes(workspace: Workspace, feature: Feature, fine: bool) -> Iterator[_Atom]:
    z, functions = workspace.columns[feature.row], list(workspace.functions)
    distinct = len(np.unique(z)) if feature.coarse else len(z)
    if distinct < 3:
        return
    if feature.kind == "plain":
        yield _Atom(feature, "square", (feature, feature), TUNING.product)
    elif is_heavy_tailed(workspace.problem.x[:, feature.input]):
        functions = list(filter(bends_locally, functions))
    else:
        functions = []
    if feature.lumpy or feature.kind != "plain":
        functions = [function for function in functions if not is_periodic(function)]
    shapes = shapes_for(z, functions, fine) if distinct > 3 and functions else []
    if feature.kind == "log" and "power" in workspace.functions:
        shapes += [Shape("exp", p * feature.scale, 0.0) for p in _POWERS]
    line = (Term(1.0, (feature,)),)
    for shape in shapes:
        yield _Atom(feature, shape.function, (shape.of(line),))


def _calendar_cycles(workspace: Workspace, feature: Feature) -> Iterator[_Atom]:
    hours = workspace.problem.x[:, feature.input] * feature.hours
    for period in (DAY, DAY / 2, YEAR, YEAR / 2):
        # The rows must see the whole cycle: noon every day says nothing about 24 h.
        seen = len(np.unique(np.floor(hours % period / period * 12)))
        if np.ptp(hours) >= (0.7 if period in (DAY, YEAR) else 1.4) * period and seen >= 4:
            for phase in _PHASES:
                yield _Atom(
                    feature, period, (cycle(feature, period / feature.hours, phase),), _CYCLE_PRICE
                )


def _circuits(workspace: Workspace, feature: Feature) -> Iterator[_Atom]:
    """One and two waves around a circle, and von Mises's bump."""
    for phase in _PHASES:
        for period in (feature.period, feature.period / 2):
            yield _Atom(feature, period, (cycle(feature, period, phase),), _CYCLE_PRICE)
        for height in (2.0, -2.0) if "exp" in workspace.functions else ():
            wave = Term(height, (cycle(feature, feature.period, phase),), TUNING.inner_stiffness)
            yield _Atom(feature, "bump", (Apply("exp", (wave,)),))


def _fast_cycles(workspace: Workspace, feature: Feature) -> Iterator[_Atom]:
    """The cycles that the whole table shows. The search's rows may be too few to find them."""
    whole = workspace.whole
    if len(whole.y) > workspace.rows and not feature.lumpy:
        for peak in Periodogram(feature.values(whole.x), whole.weights).peaks(whole.y, most=8):
            for phase in _PHASES:
                wave = replace(peak, phase=peak.phase + phase)
                yield _Atom(feature, peak, (sine_at(wave, feature),), 9.0)


def _inputs_to_shape(workspace: Workspace) -> set[int]:
    if len(workspace.plain) <= _MOST_SHAPED:
        return {feature.input for feature in workspace.plain}
    ranks = np.argsort(workspace.columns[[f.row for f in workspace.plain]], axis=1)
    target = workspace.working(workspace.problem)
    sums = [target[rows].sum(axis=1) for rows in np.array_split(ranks, 5, axis=1)]
    best = np.argsort(-np.sum(np.square(sums), axis=0))[:_MOST_SHAPED]
    return {workspace.plain[position].input for position in best}
