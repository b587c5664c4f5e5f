"""The sentences that open the study's page: what was found, and on what data."""

from collections.abc import Iterator
from typing import Any

import pandas as pd

from srtool.study.ranking import LEAST_DATASETS, accuracy, complete_models, shared_cases
from srtool.study.scores import GROUPS, by_group, score_name
from srtool.study.tables import FORMATS


def findings(scores: pd.DataFrame, wins: pd.DataFrame | None) -> Iterator[str]:
    """`wins` holds the paired wins of the model that the study is about, if it ran."""
    family = scores.groupby("model")["family"].first()
    own = [] if wins is None else [wins["model"].iloc[0]]
    complete = complete_models(scores)
    groups = by_group(shared_cases(scores, complete))
    leaders = {group: _leaders(part, family, own) for group, part in groups.items()}
    means = {
        group: ", ".join(f"{model} {mean:.3f}" for model, mean in rows["mean_r2_floored"].items())
        for group, rows in leaders.items()
    }
    who = (
        "every model"
        if len(complete) == len(family)
        else f"{len(complete)} of the {len(family)} models"
    )
    yield (
        f"On the {leaders['all']['cases'].iloc[0]} cases that {who} ran, the leading "
        f"families' mean validation {score_name(scores)}, with negatives as 0, is: {means['all']}."
    )
    for group, opening in {
        "other": "Without the Friedman sets",
        "real": "On the real sets",
    }.items():
        if group in means:
            yield f"{opening}, it is: {means[group]}."
    costs = [
        f"{model} {FORMATS['count'](row.median_size)} constants "
        f"in {FORMATS['number'](row.median_cpu_s)} s"
        for model, row in leaders["all"].dropna(subset="median_size").iterrows()
    ]
    if costs:
        yield f"The median size and CPU time of their fits: {'; '.join(costs)}."
    if wins is None:
        return
    for group in ("all", "real"):
        judged = wins[(wins["group"] == group) & (wins["datasets"] >= LEAST_DATASETS)]
        if len(judged):
            yield _verdicts(judged[~judged["rival"].map(family).duplicated()], own[0], group)


def gaps(scores: pd.DataFrame, plan: dict[str, Any]) -> Iterator[str]:
    """The contestants that ran fewer cases than the rest, or none."""
    ran = scores.groupby("model", sort=False)["dataset"].agg(["size", "nunique"])
    if fewer := [
        f"{model} {cases} (datasets: {datasets})"
        for model, cases, datasets in ran.itertuples()
        if cases < ran["size"].max()
    ]:
        yield f"Some models ran fewer than the {ran['size'].max()} cases: {', '.join(fewer)}."
    if absent := [model for model in plan["models"] if model not in ran.index]:
        yield f"Not run, and so not compared: {', '.join(absent)}."


def _leaders(shared: pd.DataFrame, family: pd.Series, own: list[str]) -> pd.DataFrame:
    """The accuracy of the best model of the best three families, and of `own` in any case."""
    ranked = accuracy(shared).sort_values("mean_r2_floored", ascending=False)
    leading = ranked["model"][~ranked["model"].map(family).duplicated()].head(3)
    return ranked[ranked["model"].isin([*leading, *own])].set_index("model")


def _verdicts(wins: pd.DataFrame, model: str, group: str) -> str:
    """A difference is clear if the interval of the share of wins leaves out one half."""
    ahead, behind = wins["share_low"] > 0.5, wins["share_high"] < 0.5
    verdicts = {
        "clearly loses to": behind,
        "is not clearly apart from": ~ahead & ~behind,
        "clearly beats": ahead,
    }
    parts = [
        f"{verdict} {', '.join(wins['rival'][holds])}"
        for verdict, holds in verdicts.items()
        if holds.any()
    ]
    return (
        f"Case by case on {GROUPS[group]}, against its closest rival in each family, "
        f"{model} {'; it '.join(parts)}."
    )


def about_the_data(scores: pd.DataFrame, plan: dict[str, Any]) -> Iterator[str]:
    datasets = {name: plan["datasets"][name] for name in scores["dataset"].unique()}

    def those(trait: str, value: Any = True) -> list[str]:
        return [name for name, dataset in datasets.items() if dataset[trait] == value]

    def counted(names: list[str]) -> str:
        return "all" if len(names) == len(datasets) else str(len(names))

    pmlb = f", {counted(those('pmlb'))} from the Penn Machine Learning Benchmarks (PMLB)"
    yield (
        f"The study has {len(datasets)} dataset{'s' * (len(datasets) > 1)}"
        f"{pmlb if those('pmlb') else ''}. Each model trains on {plan['training_size']} random "
        "rows of a dataset, and is scored on all its other rows."
    )
    friedman = those("group", "friedman")
    if friedman:
        yield (
            f"The Friedman sets ({len(friedman)}) are simulated from one family of short formulas, "
            "which suits a search for formulas. They are reported apart."
        )
    if simulated := [name for name in those("simulated") if name not in friedman]:
        yield f"Simulated{' too' * bool(friedman)}: {', '.join(simulated)}."
    if those("simulated") and (real := those("simulated", False)):
        yield f"That leaves {len(real)} real set{'s' * (len(real) > 1)}, also reported apart."
    if scores["reused"].any():
        yield (
            f"{scores['reused'].sum():,} of the {len(scores):,} fits come from kept records, so "
            "their CPU times may be another machine's."
        )
    if developed := those("developed_on"):
        yield (
            f"srtool was developed on {counted(developed)} of these datasets, on other splits, and "
            "the peers were not. They run with fixed settings, so the comparison favours srtool."
        )
