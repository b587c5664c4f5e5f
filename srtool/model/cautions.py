"""What a user should know about the rows that a model is asked to predict."""

from collections import Counter, defaultdict

import numpy as np
import pandas as pd

from srtool.columns import level_name
from srtool.model.model import Model
from srtool.table.names import counted, listed

MOST_LEVELS = 1000


class Cautions:
    """Summed over any number of batches, for the command and the estimators alike."""

    def __init__(self, model: Model) -> None:
        self.model = model
        self.rows = self.unpredicted = self.outside = 0
        self.gaps: Counter[str] = Counter()
        self.new_groups: Counter[str] = Counter()
        self.lacks_denominator = False
        self.unseen: defaultdict[str, set[str]] = defaultdict(set)

    def add(self, rows: pd.DataFrame) -> None:
        model, rows = self.model, rows.rename(columns=str)
        self.rows += len(rows)
        means = model.expected(rows).reshape(len(rows), -1 if len(rows) else 1)[:, 0]
        lost = np.isnan(means * model.denominators(rows))
        self.unpredicted += int(lost.sum())
        self.lacks_denominator = model.denominator not in (None, *rows.columns)
        # A gap where training had some is nothing new.
        fresh = {c.reads for c in model.columns if c.fill is None and not c.derived}
        for_offsets = set(model.used_inputs) - set(model.required_inputs)
        outside = np.zeros(len(rows), dtype=bool)
        for (problem, name), marked in model.row_flags(rows).items():
            if problem == "out of range":
                outside |= marked
            elif problem == "new level":
                levels = sorted(set(map(level_name, rows[name][marked])))
                self.unseen[name].update(levels[: max(0, MOST_LEVELS - len(self.unseen[name]))])
            elif problem == "new group" or name in for_offsets:
                self.new_groups[name] += int(marked.sum())
            elif name in fresh:
                self.gaps[name] += int((marked & ~lost).sum())
        self.outside += int(outside.sum())

    def notices(self) -> list[str]:
        rows, notices = counted(self.rows, "row"), []
        if self.lacks_denominator:
            notices.append(f"There is no column {self.model.denominator!r}, so it is taken as 1.")
        if self.unpredicted:
            notices.append(
                f"No prediction for {self.unpredicted:,} of {rows}: an input is missing."
            )
        notices += (
            f"{name!r} is missing in {count:,} of {rows}, which get a typical value for it."
            for name, count in (+self.gaps).items()
        )
        notices += (
            f"{name!r} is new or blank in {count:,} of {rows}, which get no offset for it."
            for name, count in self.new_groups.items()
        )
        if self.outside:
            notices.append(f"Outside the training range: {self.outside:,} of {rows}.")
        for name, levels in self.unseen.items():
            is_group = name == self.model.settings.get("by")
            value = "the common curve" if is_group else "the levels' average"
            notices.append(
                f"Unseen levels in {name!r}, which get {value}: {listed(sorted(levels))}."
            )
        return notices
