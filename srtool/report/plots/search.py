"""What the search tried, and how it came to the formula."""

import numpy as np
import pandas as pd

from srtool.interpret.explanation import Explanation
from srtool.model.records import EXPLAINED
from srtool.report.plots.canvas import DATA, FORMULA, RESIDUAL, Plot, extent

# An exact formula's error is rounding, which would stretch a logarithmic axis for nothing.
LEAST_ERROR = 1e-12
IN_SEARCH = "score during the search"


def front(explanation: Explanation) -> Plot:
    """The error of the best formula of each size."""
    table, model = explanation.front, explanation.model
    scores = [
        entry.validation and entry.validation.measures.get(EXPLAINED) for entry in model.front
    ]
    if any(scores):
        plot = Plot("constants", "unexplained deviance")
        shares = pd.DataFrame({"validation": scores}, dtype=float)
    else:
        plot = Plot("constants", "unexplained variance, 1 − R²")
        shares = pd.DataFrame({"training": table["train_r2"], "validation": table["validation_r2"]})
    errors = (1 - shares).clip(LEAST_ERROR, 3).dropna(axis=1, how="all")
    for label, values in errors.items():
        colour = FORMULA if label == "validation" else DATA
        plot.line(table["size"], values, colour, 1.2, label=label)
        plot.dots(table["size"], values, colour)
    plot.rule(x=model.n_constants, dashed=True, label="chosen")
    plot.x.whole, plot.y.logarithmic = True, errors.max(axis=None) > 30 * errors.min(axis=None)
    plot.y.limits = None if plot.y.logarithmic else 0, None
    plot.summary = f"Over {len(table)} sizes, it runs {extent(errors.iloc[:, -1])}."
    return plot


def lineage(explanation: Explanation) -> Plot:
    """Every ancestor of the formula, joined to its parents."""
    table, plot = explanation.lineage, Plot("steps from the start", IN_SEARCH)
    depths: list[int] = []
    for parents in table["parents"]:
        depths.append(1 + max((depths[parent] for parent in parents), default=-1))
    points = np.column_stack([depths, table["train_r2"].clip(lower=0)])
    edges: dict[str, list[np.ndarray]] = {"main line": [], "other ancestors": [], "crossover": []}
    for step in table.itertuples():
        for rank, parent in enumerate(step.parents):
            kind = "crossover" if rank else "main line" if step.main else "other ancestors"
            edges[kind] += [points[parent], points[step.Index], np.full(2, np.nan)]
    styles = [(FORMULA, 1.6, False), (DATA, 0.7, False), (RESIDUAL, 0.9, True)]
    for (kind, ends), (colour, size, dashed) in zip(edges.items(), styles, strict=True):
        if ends:
            x, y = np.transpose(ends)
            plot.line(x, y, colour, size, dashed=dashed, label=kind)
    plot.dots(points[:, 0], points[:, 1], size=3.5)
    plot.x.whole = True
    plot.summary = f"Over {len(table)} ancestors, it runs {extent(table['train_r2'])}."
    return plot


def by_contribution(explanation: Explanation) -> Plot:
    """Sharif's Figure 1: accuracy against the constituents' average contribution."""
    history = explanation.history
    plot = Plot("average contribution (% of the output)", IN_SEARCH)
    contribution = 100 * history["mean_contribution"].to_numpy(dtype=float)
    plot.dots(contribution, history["train_r2"].to_numpy(dtype=float), FORMULA, opacity=0.6)
    plot.x.suit(contribution)
    plot.summary = f"{len(history)} formulas, with contributions {extent(contribution, '%')}."
    return plot


def by_constituents(explanation: Explanation) -> Plot:
    """Sharif's Figure 2: accuracy against the number of constituents."""
    history, plot = explanation.history, Plot("constituents", IN_SEARCH)
    counts, r2 = history[["constituents", "train_r2"]].to_numpy(dtype=float).T
    plot.dots(counts, r2, FORMULA, opacity=0.6)
    plot.summary = f"{len(history)} formulas, which score {extent(r2)}."
    plot.x.whole = True
    return plot
