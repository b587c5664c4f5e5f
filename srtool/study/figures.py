"""The study's figures. A family has a marker as well as a colour, so they survive grey print."""

import textwrap
from math import ceil
from pathlib import Path
from typing import Any

import pandas as pd
from matplotlib import rc_context
from matplotlib.figure import Figure
from matplotlib.ticker import EngFormatter

from srtool.atomic import replacing
from srtool.study.ranking import (
    LEAST_DATASETS,
    accuracy,
    best_of_families,
    models_on_every_dataset,
    r2_grid,
    shared_cases,
)
from srtool.study.scores import GROUPS, by_group, score_name

# Okabe and Ito's colours, without their yellow, and two darker ones.
COLOURS = [
    *("#D55E00", "#CC79A7", "#0072B2", "#009E73", "#E69F00"),
    *("#000000", "#777777", "#56B4E9", "#332288"),
]
MARKERS = "DPosX^v<>h"
DOTS = {"marker": "o", "color": "#0072B2", "alpha": 0.75, "linewidths": 0}
GROUP_STYLES: dict[str, dict[str, Any]] = {
    "friedman": {"marker": "s", "facecolors": "none", "edgecolors": "#D55E00"},
    "simulated": {"marker": "^", "facecolors": "none", "edgecolors": "#009E73"},
    "real": DOTS,
}
KINDS = {"friedman": "Friedman sets", "simulated": "Simulated sets", "real": "Real sets"}
STYLE: dict[Any, Any] = {
    "font.size": 9,
    "axes.spines.top": False,
    "axes.spines.right": False,
    "text.parse_math": False,
}
WIDTH_INCHES = 7.5


def draw_figures(scores: pd.DataFrame, coverage: str, folder: Path) -> None:
    shared = shared_cases(scores, list(scores["model"].unique()))
    if shared["dataset"].nunique() < min(LEAST_DATASETS, scores["dataset"].nunique()):
        shared = shared_cases(scores, models_on_every_dataset(scores))
    cases = f"Medians over the {len(r2_grid(shared))} cases that these models all ran."
    with rc_context(STYLE):
        figures = {
            "datasets": (dataset_sizes(scores), "A number counts the sets at one point."),
            "generalisation": (
                generalisation(scores, best_of_families(shared)),
                "Each point is a dataset's mean over splits, and the dashed line is equality. "
                "A point below zero is drawn on the edge as a cross.",
            ),
            "accuracy_size": (trade_off(shared, "median_size", "Fitted constants"), cases),
            "accuracy_time": (trade_off(shared, "median_cpu_s", "CPU seconds a fit"), cases),
        }
        for name, (figure, note) in figures.items():
            caption = textwrap.fill(f"{note} {coverage}", 125, break_on_hyphens=False)
            figure.text(0.01, -0.01, caption, va="top", fontsize=8)
            with replacing(folder / f"{name}.png") as scratch:
                figure.savefig(scratch, dpi=150, bbox_inches="tight")


def dataset_sizes(scores: pd.DataFrame) -> Figure:
    figure = Figure((WIDTH_INCHES, 4), layout="constrained")
    axes = figure.subplots()
    datasets = scores.drop_duplicates("dataset")
    for group, part in _apart(datasets).items():
        size = 60 if group == "friedman" else 28
        label = f"{KINDS[group]} ({len(part)})"
        axes.scatter(part["rows"], part["inputs"], s=size, label=label, **GROUP_STYLES[group])
    for point, count in datasets.value_counts(["rows", "inputs"]).items():
        if count > 1:
            axes.annotate(str(count), point, (7, 0), textcoords="offset points", va="center")
    axes.set(xscale="log", yscale="log", xlabel="Rows", ylabel="Inputs")
    axes.set_xlim(datasets["rows"].min() / 1.6, datasets["rows"].max() * 1.6)
    axes.set_ylim(datasets["inputs"].min() / 1.6, datasets["inputs"].max() * 1.6)
    _plain_ticks(axes.xaxis)
    _plain_ticks(axes.yaxis)
    figure.legend(loc="outside upper center", ncols=3, frameon=False)
    return figure


def generalisation(scores: pd.DataFrame, models: list[str]) -> Figure:
    """Training against validation R², a panel for each of `models`."""
    models = [model for model in scores["model"].unique() if model in models]
    columns = min(3, len(models))
    rows = ceil(len(models) / columns)
    figure = Figure((WIDTH_INCHES, 2.75 * rows + 0.5), layout="constrained")
    for index, model in enumerate(models):
        axes = figure.add_subplot(rows, columns, index + 1)
        fits = scores[scores["model"] == model]
        axes.plot([0, 1], [0, 1], "--", color="0.5", linewidth=0.8)
        for group, part in _apart(fits).items():
            r2 = part.set_index("dataset")[["train_r2", "validation_r2"]]
            means = r2.fillna(-float("inf")).groupby("dataset").agg(lambda x: x.to_numpy().mean())
            inside = means.min(axis=1) >= 0
            style = GROUP_STYLES[group]
            x, y = means.clip(lower=0).to_numpy().T
            axes.scatter(x[inside], y[inside], s=18, label=KINDS[group], **style)
            colour = style.get("color", style.get("edgecolors"))
            axes.scatter(x[~inside], y[~inside], s=24, marker="x", c=colour)
        splits = fits["split"].nunique()
        title = f"{fits['family'].iloc[0]}\n{model}, {splits} split{'s' * (splits > 1)}"
        axes.set_title(title, fontsize=9)
        axes.set(xlim=(-0.04, 1.04), ylim=(-0.04, 1.04), aspect="equal")
        axes.set(xticks=[0, 0.5, 1], yticks=[0, 0.5, 1])
        axes.set_xlabel(f"Training {score_name(scores)}" if index + columns >= len(models) else "")
        axes.set_ylabel("" if index % columns else f"Validation {score_name(scores)}")
    handles, labels = figure.axes[0].get_legend_handles_labels()
    figure.legend(handles, labels, loc="outside upper center", ncols=3, frameon=False)
    return figure


def trade_off(shared: pd.DataFrame, cost: str, cost_label: str) -> Figure:
    """Median validation R² against a cost. A line joins the configurations of one family."""
    figure = Figure((WIDTH_INCHES, 4), layout="constrained")
    groups = by_group(shared)
    groups = (
        {group: part for group, part in groups.items() if group != "all"}
        if "other" in groups
        else groups
    )
    families = shared.groupby("family", sort=False)["model"].unique()
    panels = figure.subplots(1, len(groups), sharex=True, squeeze=False)[0]
    for axes, (group, part) in zip(panels, groups.items(), strict=True):
        summary = accuracy(part).set_index("model")
        for index, (family, models) in enumerate(families.items()):
            points = summary.loc[list(models)].sort_values(cost)
            r2 = points["median_r2"].clip(lower=0)
            axes.plot(
                points[cost],
                r2,
                marker=MARKERS[index % len(MARKERS)],
                color=COLOURS[index % len(COLOURS)],
                label=family,
                lw=0.8,
                mew=0.4,
                mec="w",
                ms=7,
                zorder=3 + len(families) - index,
            )
        axes.set(xscale="log", xlabel=cost_label, title=GROUPS[group].capitalize())
        axes.grid(color="0.92")
        _plain_ticks(axes.xaxis)
    panels[0].set_ylabel(f"Median validation {score_name(shared)}, negatives as 0")
    handles, labels = panels[0].get_legend_handles_labels()
    figure.legend(handles, labels, loc="outside upper center", ncols=5, frameon=False, fontsize=8)
    return figure


def _apart(scores: pd.DataFrame) -> dict[str, pd.DataFrame]:
    """Each dataset under one of `KINDS`."""
    kind = scores["simulated"].map({True: "simulated", False: "real"})
    kind = kind.mask(scores["group"] == "friedman", "friedman")
    return {str(name): part for name, part in scores.groupby(kind)}


def _plain_ticks(axis: Any) -> None:
    """Label a logarithmic axis in plain numbers, between the decades too if it spans few."""
    low, high = axis.get_view_interval()
    axis.get_major_locator().set_params(subs=(1, 2, 5) if high / low < 300 else (1,))
    axis.set_major_formatter(lambda v, _: f"{v:g}" if v < 1000 else EngFormatter(sep="")(v))
    axis.set_minor_formatter("")
