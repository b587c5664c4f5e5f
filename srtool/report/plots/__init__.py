"""The report's plots. Each takes an `Explanation` and returns a `Plot`."""

from srtool.report.plots.adjusted import adjusted_effect
from srtool.report.plots.centiles import centile_charts, z_scores
from srtool.report.plots.classes import calibration, roc
from srtool.report.plots.cycles import folded, spectrum
from srtool.report.plots.effects import effects, response, slopes, spreads
from srtool.report.plots.fit import by_group, curve, observed, record, record_detail, residuals
from srtool.report.plots.levels import level_chances
from srtool.report.plots.search import by_constituents, by_contribution, front, lineage
from srtool.report.plots.survival import calibration_in_time, risk_groups

__all__ = [
    "adjusted_effect",
    "by_constituents",
    "by_contribution",
    "by_group",
    "calibration",
    "calibration_in_time",
    "centile_charts",
    "curve",
    "effects",
    "folded",
    "front",
    "level_chances",
    "lineage",
    "observed",
    "record",
    "record_detail",
    "residuals",
    "response",
    "risk_groups",
    "roc",
    "slopes",
    "spectrum",
    "spreads",
    "z_scores",
]
