"""A risk's survival curve, its ratios and its clinical figures, for the terminal and the report."""

import numpy as np

from srtool.formula.printing.digits import number_text, rounded_text
from srtool.likelihoods.survival import Hazards, LogLogistic, LogNormal
from srtool.model.effect import Interval
from srtool.model.estimate_lines import Table
from srtool.model.estimates import LEVEL
from srtool.model.events import round_times
from srtool.model.model import Model
from srtool.model.records import Clinical

_INTERVAL = f"{LEVEL:.0%} interval"


def survival_lines(model: Model) -> list[str]:
    """How to get from the risk to the chance of no event."""
    family, risk = model.family, model.value_name
    if isinstance(family, LogNormal):
        slope = rounded_text(np.exp(family.shape[0]), 4)
        function = "logistic" if isinstance(family, LogLogistic) else "normcdf"
        median = f"the median is exp(-{risk})"
        return [f"survival(t) = {function}(-{slope}*({risk} + log(t))), and {median}"]
    if not isinstance(family, Hazards) or model.events is None:
        return []
    end = 1.5 * np.exp(family.knots[-1]) if family.knots[1:] else np.inf
    times = round_times(model.events.first, min(end, model.events.last), 8)
    pairs = zip(times, -family.log_survival(times, (0.0, *family.shape)), strict=True)
    values = ", ".join(f"H({number_text(t)}) = {rounded_text(hazard, 3)}" for t, hazard in pairs)
    return [f"survival(t) = exp(-H(t)*exp({risk}))", f"  {values}"]


def ratio_table(model: Model) -> list[Table]:
    if not (ratios := model.entry.ratios):
        return []
    time = ratios[0].at
    header = ["", "", "odds ratio" if model.levels else "hazard ratio", _INTERVAL]
    notes = ["Each holds the other inputs at their typical values."]
    if time is not None:
        header += ["time ratio", _INTERVAL]
        notes += [f"Under accelerated time, hazard ratios drift. These are at time {time:g}."]
    if model.is_searched or model.settings.get("extend"):
        notes += ["They come from a refit without shrinkage, and do not allow for the search."]
    rows = (
        (model.columns[r.input].name, r.change, *_ratio(r.factor), *_ratio(r.time)) for r in ratios
    )
    title = "Odds ratios, for a higher level" if model.levels else "Hazard ratios"
    return [Table(title, tuple(header), tuple(rows), tuple(notes))]


def clinical_table(clinical: Clinical | None, rows: str = "held-out rows") -> list[Table]:
    if clinical is None:
        return []
    until = "" if clinical.time is None else f" by time {clinical.time:g}"
    until += f", from {clinical.start:g}," * bool(clinical.start)
    remarks = {
        "calibration slope": "1 is ideal; below it, risks are too extreme",
        "calibration intercept": "0 is ideal; above it, risks are too low",
        "sensitivity": f"calling a risk{until} of {clinical.threshold:g} or more positive",
    }
    cells = (
        (name, f"{e.value:z.3f}", f"{e.lower:z.3f} to {e.upper:z.3f}", remarks.get(name, ""))
        for name, e in clinical.figures.items()
    )
    return [Table(f"Discrimination and calibration, on {rows}", ("", "", _INTERVAL, ""), (*cells,))]


def _ratio(ratio: Interval | None) -> tuple[str, ...]:
    if ratio is None:
        return ()
    if not ratio.upper < 1e8 * ratio.lower:
        return "-", "not determined"
    return ratio.cells if ratio.lower < ratio.upper else (ratio.cells[0], "fixed by the formula")
