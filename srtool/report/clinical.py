"""The clinical figures that a page shows, and the rows that they are of."""

from contextlib import suppress
from typing import NamedTuple

from srtool.errors import SrtoolError
from srtool.interpret.explanation import Explanation
from srtool.model.clinical_lines import clinical_table
from srtool.model.estimate_lines import Table
from srtool.model.model import Model
from srtool.model.records import Clinical
from srtool.pipeline.evaluation import evaluate
from srtool.report.wording import score

_GROUP_NAMES = {1: ["all rows"], 2: ["lower risk", "higher risk"]}
_THREE_GROUPS = ["low risk", "middle risk", "high risk"]


class Judged(NamedTuple):
    clinical: Clinical
    rows: str

    @property
    def group_names(self) -> list[str]:
        return _GROUP_NAMES.get(len(self.clinical.groups), _THREE_GROUPS)

    @property
    def tables(self) -> list[Table]:
        tables = clinical_table(self.clinical, self.rows)
        if not (groups := self.clinical.groups):
            return tables
        times = max((group.observed.x for group in groups), key=len)
        places = range(0, len(times), 10 if len(times) > 35 else 5)
        header = "", "rows", "events", *(f"at risk at {times[k]:g}" for k in places)
        rows = (
            (name, *(f"{n:,}" for n in (own.rows, own.events, *(own.at_risk[k] for k in places))))
            for name, own in zip(self.group_names, groups, strict=True)
        )
        return [*tables, Table("The risk groups", header, tuple(rows))]

    @property
    def finding(self) -> str:
        name, found = next(iter(self.clinical.figures.items()))
        ends = f"{score(found.lower)} to {score(found.upper)}"
        return f"On {self.rows}, its {name} is {score(found.value)} (95% interval {ends})."


def judged(explanation: Explanation) -> Judged | None:
    """Of held-out rows on the table of the fit, and otherwise of the table's own."""
    model, sample = explanation.model, explanation.sample
    held_out = model.validation.clinical if model.validation else None
    if model.events is None and len(model.classes) != 2:
        return None
    if sample.y is not None and not (sample.is_training and held_out):
        with suppress(SrtoolError):
            own = evaluate(model, explanation.frame)[0].clinical
            rows = "the rows of the fit" if sample.is_training else "the rows of this table"
            return Judged(own, rows) if own else None
    return Judged(held_out, "held-out rows") if held_out else None


def chosen_time(model: Model) -> float | None:
    """The time until which the page gives the chance of no event."""
    if model.events is None:
        return None
    clinical = model.front[-1].validation and model.front[-1].validation.clinical
    usual = clinical.time if clinical else float(f"{model.events.last / 2:.1g}")
    return model.settings.get("at") or usual
