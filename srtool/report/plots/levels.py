"""The chances of ordered levels along the score, beside the shares that the rows show."""

from functools import partial

import numpy as np

from srtool.interpret.bins import bin_means, calibration_bins
from srtool.interpret.explanation import Explanation
from srtool.likelihoods.ordinal import Ordinal
from srtool.report.names import Names
from srtool.report.plots.canvas import COLOURS, Plot, extent


def level_chances(explanation: Explanation, at_least: bool = False) -> Plot:
    """Of each level, or of `at_least` that one, which is where proportional odds can be judged."""
    family, sample = explanation.model.family, explanation.sample
    labels = Names(explanation.model).classes
    assert isinstance(family, Ordinal)
    low, high = np.quantile(sample.prediction, [0.005, 0.995])
    scores = np.linspace(low - 0.2, high + 0.2, 80)
    chances = family.chances(scores)
    plot = Plot(explanation.model.value_name, "probability" + " of a level or higher" * at_least)
    plot.y.limits = (0, 1)
    if at_least:
        chances = chances[:, ::-1].cumsum(axis=1)[:, ::-1]
    bins = calibration_bins(sample.prediction, sample.counts, sample.counts.sum())
    means = partial(bin_means, counts=sample.counts, bins=bins)
    for level in range(at_least, family.levels):
        colour = COLOURS[level % len(COLOURS)]
        plot.line(scores, chances[:, level], colour, label=labels[level])
        if at_least and sample.y is not None:
            plot.dots(means(sample.prediction), means(sample.y >= level), colour)
    plot.summary = f"The rows' scores run {extent(sample.prediction)}."
    return plot
