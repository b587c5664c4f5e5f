"""The report's plots. Each takes an `Explanation` and returns a matplotlib figure."""

from srtool.report.plots.cycles import folded, spectrum
from srtool.report.plots.effects import effects, response, slopes, spreads
from srtool.report.plots.fit import observed, record, record_detail, residuals
from srtool.report.plots.search import by_constituents, by_contribution, front, lineage

__all__ = [
    "by_constituents",
    "by_contribution",
    "effects",
    "folded",
    "front",
    "lineage",
    "observed",
    "record",
    "record_detail",
    "residuals",
    "response",
    "slopes",
    "spectrum",
    "spreads",
]
