"""How much each input matters."""

import numpy as np
import pandas as pd

from srtool.formula.cycles import true_cycles
from srtool.interpret.sample import MANY_ROWS, Sample


def influence(sample: Sample, most: int = MANY_ROWS) -> pd.DataFrame:
    """One row an input of the formula, the strongest first.

    This input alone takes the values of other rows. `effect` is the standard deviation of the
    prediction meanwhile, and `slope` the median of its change over the input's. `direction` is
    "rises" or "falls" if that is so nine times in ten, else "cycles" or "mixed"; a category has
    "levels". Under a softmax, the last two are those of the class that moves most.
    """
    sample = sample.at_most(most)
    formula, rows = sample.model.formula, []
    random = np.random.default_rng(0)
    repeats = min(200, most // len(sample))
    x, counts = np.tile(sample.x, (repeats, 1)), np.tile(sample.counts, repeats)
    before = formula.evaluate(x).reshape(len(x), -1)
    width = np.ptp(before) or 1.0
    cyclic = {cycle.input for cycle in true_cycles(formula, sample.model.columns)}
    for index in formula.inputs:
        own = x[:, index].copy()
        x[:, index] = random.choice(own, len(own), p=counts / counts.sum())
        changes = np.nan_to_num((formula.evaluate(x).reshape(len(x), -1) - before) / width)
        steps, x[:, index] = x[:, index] - own, own
        # Unseen combinations may fall near a pole, which must not decide the ranking.
        variances = np.average(changes.clip(-3, 3) ** 2, axis=0, weights=counts) / 2
        column, effect = sample.model.columns[index], width * np.sqrt(variances.max())
        if column.kind == "category" or index not in formula.term_inputs or not steps.any():
            rows.append((column.name, effect, np.nan, "levels"))
            continue
        slopes = changes[steps != 0, variances.argmax()] / steps[steps != 0]
        rising, falling = (slopes > 0).sum(), (slopes < 0).sum()
        direction = "cycles" if index in cyclic else "mixed"
        if max(rising, falling) > 0.9 * (rising + falling):
            direction = "rises" if rising > falling else "falls"
        rows.append((column.name, effect, width * np.median(slopes), direction))
    table = pd.DataFrame(rows, columns=["input", "effect", "slope", "direction"])
    return table.sort_values("effect", ascending=False, kind="stable").set_index("input")
