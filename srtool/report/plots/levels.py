"""The chances of ordered levels along the score, beside the shares that the rows show."""

import numpy as np

from srtool.interpret.explanation import Explanation
from srtool.likelihoods.ordinal import Ordinal
from srtool.model.levels import SCORE
from srtool.report.names import Names
from srtool.report.plots.canvas import COLOURS, Plot, extent

ROWS_A_BIN, MOST_BINS = 25, 8


def level_chances(explanation: Explanation, at_least: bool = False) -> Plot:
    """Of each level, or of `at_least` that one, which is where proportional odds can be judged."""
    family, sample, labels = (
        explanation.model.family,
        explanation.sample,
        Names(explanation.model).classes,
    )
    assert isinstance(family, Ordinal)
    low, high = np.quantile(sample.prediction, [0.005, 0.995])
    scores = np.linspace(low - 0.2, high + 0.2, 80)
    chances = family.chances(scores)
    plot = Plot(SCORE, "probability of a level or higher" if at_least else "probability")
    plot.y.limits = (0, 1)
    if at_least:
        chances = chances[:, ::-1].cumsum(axis=1)[:, ::-1]
    count = int(np.clip(sample.counts.sum() // ROWS_A_BIN, 1, MOST_BINS))
    edges = np.quantile(sample.prediction, np.arange(1, count) / count)
    bins = np.unique(np.searchsorted(edges, sample.prediction), return_inverse=True)[1]

    def means(values: np.ndarray) -> np.ndarray:
        return np.bincount(bins, sample.counts * values) / np.bincount(bins, sample.counts)

    for level in range(at_least, family.levels):
        colour = COLOURS[level % len(COLOURS)]
        plot.line(scores, chances[:, level], colour, label=labels[level])
        if at_least and sample.y is not None:
            plot.dots(means(sample.prediction), means(sample.y >= level), colour)
    plot.summary = f"The rows' scores run {extent(sample.prediction)}."
    return plot
