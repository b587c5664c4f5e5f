"""Forecasts from rolling origins: their scores, and the intervals that their errors give."""

from collections.abc import Mapping, Sequence
from dataclasses import replace

import numpy as np
from scipy.optimize import isotonic_regression

from srtool.formula.expression import Input
from srtool.formula.formula import Formula
from srtool.model.forecasting.model import SCALES, ForecastModel, RollingScores
from srtool.model.forecasting.panel import Panel
from srtool.model.records import Spread

Array = np.ndarray

MOST_ORIGINS = 3000
_QUANTILES = 201
# The fit saw the errors that size the intervals. This gives M3's series the coverage asked for.
_OPTIMISM = 1.2


def origins_after(panel: Panel, ages: Array) -> Array:
    """Origins from each series' age on, at which the latest value is no gap."""
    places = np.flatnonzero((panel.ages >= ages[panel.series]) & np.isfinite(np.roll(panel.y, 1)))
    if len(places) > MOST_ORIGINS:
        places = np.sort(np.random.default_rng(0).choice(places, MOST_ORIGINS, replace=False))
    return places


def outcomes(panel: Panel, origins: Array, horizon: int) -> Array:
    """What came, as origins by steps: NaN for a gap or beyond the end."""
    places = origins[:, None] + np.arange(horizon)
    is_own = np.pad(panel.series, (0, horizon), constant_values=-1)[places]
    return np.where(
        is_own == panel.series[origins, None], panel.y.take(places, mode="clip"), np.nan
    )


def rolling_scores(
    models: Mapping[str, ForecastModel], panel: Panel, labels: Sequence[str], fitted: Array
) -> RollingScores:
    """On the values after the first `fitted` of each series. Several series share one scale."""
    origins, any_model = origins_after(panel, fitted), next(iter(models.values()))
    actual = outcomes(panel, origins, any_model.horizon)
    period = any_model.season or 1
    changes = np.abs(panel.y - np.roll(panel.y, period))
    counts = np.isfinite(changes) & (panel.ages >= period) & (panel.ages < fitted[panel.series])
    sums = np.bincount(panel.series, np.where(counts, changes, 0))
    is_scaled = len(labels) > 1 and sums.any()
    units: Array = np.ones(len(labels))
    if is_scaled:
        units = np.where(sums > 0, sums / np.maximum(np.bincount(panel.series, counts), 1), np.nan)
    errors = {}
    for name, model in models.items():
        misses = np.abs(actual - model.from_origins(panel, labels, origins)[0])
        errors[name] = tuple(_by_step(misses / units[panel.series[origins], None]).tolist())
    return RollingScores("MASE" if is_scaled else "MAE", len(origins), errors)


def with_intervals(model: ForecastModel, panel: Panel, labels: Sequence[str]) -> ForecastModel:
    """From the errors at each step, over the size of the one-step errors before their origin."""
    origins, there = origins_after(panel, np.maximum(panel.lengths // 3, 2)), SCALES[model.scale][0]
    forecasts, sizes = model.from_origins(panel, labels, origins)
    misses = np.abs(there(outcomes(panel, origins, model.horizon)) - there(forecasts))
    misses /= np.where(sizes > 0, sizes, np.nan)
    steps, counts = np.arange(1, model.horizon + 1), np.isfinite(misses).sum(axis=0)
    if not (has_errors := counts > 0).any():  # the formula is exact
        misses, has_errors, counts = np.zeros((100, model.horizon)), steps > 0, steps
    widths = np.nanquantile(misses[:, has_errors], 0.9, axis=0)
    widths = isotonic_regression(widths, weights=(counts / steps)[has_errors]).x
    widths = np.maximum(np.interp(steps, steps[has_errors], widths), 1e-12)
    quantiles = np.nanquantile(misses / widths, np.linspace(0, 1, _QUANTILES))
    # Errors from neighbouring origins overlap, so a series has about length/step independent ones.
    widths *= 1 + _OPTIMISM * (steps + model.n_constants) / np.median(panel.lengths)
    spread = Spread(Formula(Input(0)), tuple(quantiles.tolist()), max(int(counts.sum()), 100))
    entry = replace(model.entry, spread=spread)
    return replace(model, widths=tuple(widths.tolist()), front=(entry,))


def _by_step(errors: Array) -> Array:
    counts = np.isfinite(errors).sum(axis=0)
    return np.nansum(errors, axis=0) / np.where(counts, counts, np.nan)
