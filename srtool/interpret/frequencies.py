"""The formula's cycles, and the spectra of the data, the formula and the residual."""

from functools import partial
from math import pi, tau

import numpy as np
import pandas as pd

from srtool.columns import Column
from srtool.errors import SrtoolError
from srtool.formula.cycles import Cycle, steady_slope, true_cycles
from srtool.formula.expression import walk
from srtool.formula.formula import Formula
from srtool.formula.printing.text import period_text, printable
from srtool.formula.shorthands import HOURS_IN
from srtool.formula.slopes import slopes
from srtool.interpret.sample import FEW_ROWS, MANY_ROWS, Sample, deviation
from srtool.model.model import Model
from srtool.spectrum import FALSE_ALARMS, LEAST_REPEATS, Peak, Periodogram

# Waves that drift apart by less than this share of a turn over the record have one period.
SAME_PERIOD = 0.1
# A cycle has one time of peak if this much of its swing is left when the rows' are averaged.
STEADY = 0.8
# Where the rows are no series, so many inputs are scanned for cycles.
MOST_SCANNED = 6
LEAST_POSITIONS = 16
# The share of the rows of a series that are alone at their position.
LEAST_DISTINCT = 0.7
# A swing too slow to repeat in the record is pointed out if it has this share of the residual.
LEAST_SWING = 0.25
YEAR = HOURS_IN["years"]
FIGURES = ("period", "amplitude", "peak")
# A residual this small beside the target is rounding, whatever its pattern.
NEGLIGIBLE = 1e-5
# A peak at a fitted period, below this share of that cycle's amplitude, is no missed cycle.
REMNANT = 0.1


def repeats(model: Model, cycle: Cycle) -> float:
    """How many times the cycle turns over the training range."""
    column = model.columns[cycle.input]
    return (24 if column.kind == "time_of_day" else column.high - column.low) / cycle.period


def fitted_cycles(sample: Sample) -> pd.DataFrame:
    """One row a cycle, which is the sum of all the formula's waves of one period in one input.

    `amplitude` is how far it moves the prediction to each side, on average over the rows; it is
    `modulated` if other inputs change that. `peak` is a position of its maximum, or NaN if that
    differs much between rows, and `peak_text` gives it in the file's own clock. `period` and `peak`
    are in the input's encoded unit.
    """
    model, formula, rows = sample.model, sample.model.formula, []
    some, few = sample.at_most(MANY_ROWS), sample.at_most(FEW_ROWS)
    for waves in [] if sample.has_softmax else _by_period(model):
        cycle, column = waves[0], model.columns[waves[0].input]
        swings = _swings(formula, waves, some)[1]
        is_steady = abs(swings.mean()) > STEADY * np.abs(swings).mean()
        # The peak nearest the middle of the record depends least on an error in the period.
        middle = some.x[:, cycle.input].mean()
        peak = _describe(formula, waves, some, is_steady, middle)[2]
        figures = _describe(formula, waves, some, is_steady, peak)
        describe = partial(_describe, waves=waves, sample=few, is_steady=is_steady, near=peak)
        errors = sample.wald.errors(describe) if sample.wald else figures * np.nan
        if not is_steady:
            figures[2] = errors[2] = np.nan
        nodes = {wave.node for wave in waves}
        places = [n for n, part in sample.constituents.items() if nodes.intersection(walk(part))]
        texts = period_text(cycle.period, column), _peak_text(figures[2], cycle.period, column)
        is_modulated = np.abs(swings - swings.mean()).max() > 0.01 * figures[1]
        seen = repeats(model, cycle)
        rows.append((column.name, places, *figures, *errors, seen, is_modulated, *texts))
    names = ["input", "constituents", *FIGURES, *(f"{name}_error" for name in FIGURES), "repeats"]
    table = pd.DataFrame(rows, columns=[*names, "modulated", "period_text", "peak_text"])
    return table.sort_values("amplitude", ascending=False, kind="stable", ignore_index=True)


def _by_period(model: Model) -> list[list[Cycle]]:
    found: list[list[Cycle]] = []
    for cycle in true_cycles(model.formula, model.columns):
        for waves in found:
            drift = abs(repeats(model, cycle) - repeats(model, waves[0]))
            if cycle.input == waves[0].input and drift < SAME_PERIOD * min(
                repeats(model, cycle), 1
            ):
                waves.append(cycle)
                break
        else:
            found.append([cycle])
    return found


def series_inputs(sample: Sample) -> list[int]:
    """The inputs that the rows are a series in: timestamps, and others with cycles or memory."""
    model = sample.model
    cycles = true_cycles(model.formula, model.columns)
    found = [model.order, *(cycle.input for cycle in cycles if repeats(model, cycle) >= 2)]
    found += [index for index, column in enumerate(model.columns) if column.origin is not None]
    return [i for i in dict.fromkeys(found) if i is not None and is_series(sample, i)]


def is_series(sample: Sample, index: int) -> bool:
    """Whether the rows follow each other along an input: one to a value, or a few at each tick of
    a clock. The repeated settings of an experiment and the dates of a few field trips do neither.
    """
    if not has_spectrum(sample, index) or sample.has_softmax:
        return False
    column, positions = sample.axis(index)
    gaps = np.diff(np.unique(positions))
    if len(gaps) >= LEAST_DISTINCT * len(positions):
        return True
    has_clock = column.origin is not None or index == sample.model.order
    is_regular = (np.abs(gaps / np.median(gaps) - 1) < 0.1).mean() > 0.9
    return bool(has_clock and is_regular and np.median(gaps) * len(gaps) > np.ptp(positions) / 2)


def has_spectrum(sample: Sample, index: int) -> bool:
    column, positions = sample.axis(index)
    if column.kind == "category" or not np.isfinite(positions).all():
        return False
    return len(pd.unique(positions)) >= LEAST_POSITIONS


def spectrum(sample: Sample, index: int) -> pd.DataFrame:
    """Amplitudes in the target's units, by period along one input."""
    column, positions = sample.axis(index)
    if not has_spectrum(sample, index):
        raise SrtoolError(
            f"a spectrum needs {LEAST_POSITIONS} distinct values, which {column.name!r} lacks"
        )
    series = {"formula": sample.prediction}
    if sample.y is not None:
        series = {"data": sample.y, **series, "residual": sample.residual}
    periodogram = Periodogram(positions, sample.weights)
    amplitudes = {name: periodogram.amplitudes(values) for name, values in series.items()}
    return pd.DataFrame({"period": tau / periodogram.frequencies, **amplitudes})


def missed_peaks(sample: Sample, fitted: pd.DataFrame) -> pd.DataFrame:
    """The cycles in the residual that are not `fitted`. `share` is their part of its variance, and
    `repeats` how often they come round in the record.
    """
    rows = []
    is_comparable = sample.model.family.estimates_target and not sample.has_softmax
    if sample.y is not None and is_comparable and _has_residual(sample, sample.y):
        series = series_inputs(sample)
        sample = sample if series else sample.at_most(MANY_ROWS)
        # Beside a series, another input would only echo the cycles that it shares with it.
        for index in series or _other_inputs(sample):
            column, positions = sample.axis(index)
            own, span = fitted[fitted["input"] == column.name], np.ptp(positions)
            peaks = Periodogram(positions, sample.weights).peaks(sample.residual)
            for peak in [*(_slow_swing(sample, index) if series else []), *peaks]:
                is_near = np.abs(1 / own["period"] - 1 / peak.period) < 1 / span
                if peak.amplitude >= REMNANT * own["amplitude"][is_near].sum():
                    text = period_text(peak.period, column)
                    figures = (peak.amplitude, peak.share, span / peak.period)
                    rows.append((column.name, peak.period, text, *figures))
    names = ["input", "period", "period_text", "amplitude", "share", "repeats"]
    return pd.DataFrame(rows, columns=names)


def _has_residual(sample: Sample, y: np.ndarray) -> bool:
    return deviation(sample.residual, sample.weights) > NEGLIGIBLE * deviation(y, sample.weights)


def _slow_swing(sample: Sample, index: int) -> list[Peak]:
    """The best sine of too few turns to stand out from its neighbours, if it explains much."""
    some = sample.at_most(FEW_ROWS)
    column, positions = some.axis(index)
    span, periodogram = np.ptp(positions), Periodogram(positions, some.weights)
    turns = np.geomspace(0.7, LEAST_REPEATS - 0.25, 30)
    sines = [periodogram.sine(some.residual, tau * n / span) for n in turns]
    best = max(sines, key=lambda sine: sine.share)
    if column.origin is not None and turns[0] < span / YEAR < turns[-1]:
        yearly = periodogram.sine(some.residual, tau / YEAR)
        best = yearly if yearly.share > 0.9 * best.share else best
    # At either end of the scan it is a trend, or a faster cycle.
    is_inside = best not in (sines[0], sines[-1])
    by_chance = (1 - min(best.share, 1)) ** ((len(some) - 3) / 2) * len(turns)
    return [best] if is_inside and best.share > LEAST_SWING and by_chance < FALSE_ALARMS else []


def _other_inputs(sample: Sample) -> list[int]:
    ranked = dict.fromkeys([*sample.model.formula.inputs, *range(len(sample.model.columns))])
    return [index for index in list(ranked)[:MOST_SCANNED] if is_series(sample, index)]


def _swings(formula: Formula, waves: list[Cycle], sample: Sample) -> tuple[float, np.ndarray]:
    """The waves' sum as the real part of `z·exp(i·rate·input)`: the rate, and z on each row."""
    index, nodes = waves[0].input, [wave.node for wave in waves]
    rates = [steady_slope(formula, node.argument, index) or np.nan for node in nodes]
    swings = np.zeros(len(sample), dtype=complex)
    for node, rate, gain in zip(nodes, rates, slopes(formula, sample.x, nodes).T, strict=True):
        angle = formula.evaluate(sample.x, node.argument) - pi / 2 * (node.function == "sin")
        swings += gain * np.exp(1j * (np.sign(rate) * angle - abs(rates[0]) * sample.x[:, index]))
    return abs(rates[0]), swings


def _describe(
    formula: Formula, waves: list[Cycle], sample: Sample, is_steady: bool, near: float
) -> np.ndarray:
    rate, swings = _swings(formula, waves, sample)
    mean = np.average(swings if is_steady else np.abs(swings), weights=sample.counts)
    peak = near - np.angle(mean * np.exp(1j * rate * near)) / rate
    return np.array([tau / rate, abs(mean), peak])


def _peak_text(peak: float, period: float, column: Column) -> str | None:
    if np.isnan(peak):
        return None
    if column.origin is None:
        unit = f" {printable(column.unit)}" if column.unit else ""
        digits = int(np.clip(np.log10(abs(peak) / period + 1) + 4, 4, 12))
        return f"{peak:.{digits}g}{unit}"
    origin = pd.Timestamp(column.origin)
    zone = f" UTC{origin:%z}" if origin.tz else ""
    daily = round(24 / period)
    if 1 <= daily <= 24 and (abs(daily * period - 24) < 0.02 or column.kind == "time_of_day"):
        hours = np.sort((peak + period * np.arange(daily)) % 24)
        times = [f"{(origin + pd.Timedelta(hours=h)).round('min'):%H:%M}" for h in hours]
        return (", ".join(times) if daily <= 3 else f"{times[0]}, {times[1]}, …") + zone
    if column.kind == "time_of_day" or abs(peak) > 2e6:
        return f"hour {peak:.4g}"
    stamp = origin + pd.Timedelta(hours=peak)
    if abs(period - 168) < 0.2:
        return f"{stamp.round('min'):%A %H:%M}{zone}"
    if abs(period - YEAR) < 120:
        return f"{stamp.day} {stamp:%B}"
    if period > 30 * 24:
        return f"{stamp:%Y-%m-%d}"
    return f"{stamp:%Y-%m-%d %H:%M}{f':{stamp:%S}' if period < 1 else ''}{zone}"
