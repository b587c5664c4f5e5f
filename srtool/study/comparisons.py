"""Which models are compared with which, and the results of each comparison."""

from collections.abc import Mapping
from dataclasses import dataclass

import pandas as pd

from srtool.study import paper
from srtool.study.ranking import (
    accuracy,
    best_of_families,
    complete_models,
    models_on_every_dataset,
    shared_cases,
    standings,
)
from srtool.study.scores import by_group

SCOPES = {
    "configurations": "all configurations",
    "best_of_family": "the best of each family",
    "interpretable": "the best of each interpretable family",
}
PAPER_RESULTS: dict[str, Mapping[str, tuple[int, int | None]]] = {
    "configurations": paper.CONFIGURATIONS,
    "best_of_family": paper.BEST_OF_FAMILY,
    "interpretable": paper.INTERPRETABLE,
}


@dataclass(frozen=True)
class Comparison:
    """Some models' scores on the cases that they all ran."""

    name: str
    title: str
    shared: pd.DataFrame
    repeats_paper: bool

    def rankings(self) -> pd.DataFrame:
        best = self.shared[self.shared["model"].isin(best_of_families(self.shared))]
        fields = dict(zip(SCOPES, [self.shared, best, best[best["interpretable"]]], strict=True))
        parts = []
        for scope, field in fields.items():
            for group, part in by_group(field).items():
                table = standings(part)
                if group == "all":
                    table = table.merge(self._paper(scope), on="model", how="left")
                parts.append(self._labelled(table, scope=scope, group=group))
        return pd.concat(parts, ignore_index=True)

    def accuracy(self) -> pd.DataFrame:
        groups = by_group(self.shared).items()
        return pd.concat(self._labelled(accuracy(part), group=group) for group, part in groups)

    def _paper(self, scope: str) -> pd.DataFrame:
        """The paper's numbers for each model or, where families compete, for its family's best."""
        family = self.shared.groupby("model")["family"].first()
        rows = [
            (model, theirs, *numbers)
            for theirs, numbers in PAPER_RESULTS[scope].items()
            if self.repeats_paper and theirs in family
            for model in family.index
            if model == theirs or (scope != "configurations" and family[model] == family[theirs])
        ]
        columns = ["model", "paper_model", "paper_first_places", "paper_weighted"]
        return pd.DataFrame(rows, columns=columns).drop_duplicates("model")

    def _labelled(self, table: pd.DataFrame, **labels: str) -> pd.DataFrame:
        return table.assign(comparison=self.name, **labels)[["comparison", *labels, *table]]


def choose_comparisons(scores: pd.DataFrame, repeats_paper: bool) -> list[Comparison]:
    """Everyone, and the paper's models alone; then both without those that ran fewer cases."""
    everyone, complete = list(scores["model"].unique()), complete_models(scores)
    theirs = [model for model in everyone if repeats_paper and model in paper.CONFIGURATIONS]
    theirs_complete = [model for model in theirs if model in complete]
    fields = [
        ("everyone", "All contestants", everyone),
        ("everyone_all_splits", "The contestants that ran every case", complete),
        (
            "everyone_all_datasets",
            "The contestants that ran every dataset",
            models_on_every_dataset(scores),
        ),
        ("paper", "The paper's models", theirs),
        ("paper_all_splits", "The paper's models that ran every case", theirs_complete),
    ]
    chosen: dict[frozenset[str], Comparison] = {}
    for name, title, models in fields:
        if len(shared := shared_cases(scores, models)):
            comparison = Comparison(name, title, shared, repeats_paper)
            chosen.setdefault(frozenset(models), comparison)
    return list(chosen.values())
