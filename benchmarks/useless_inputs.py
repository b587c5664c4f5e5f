"""How often a formula keeps an input that does nothing.

    python benchmarks/useless_inputs.py

Each table has 250 rows, and only its first three inputs matter. Noise is a share of the signal's
standard deviation.
"""

from itertools import product

import numpy as np
import pandas as pd

from srtool import SymbolicRegressor

ROWS, DRAWS = 250, 5
SIGNALS = (
    lambda a, b, c: 2 * a - b + 1.5 * c,
    lambda a, b, c: 2 * a + 2 * np.sin(2 * b) + c**2,
    lambda a, b, c: a * b + np.tanh(2 * c),
)


def trials():
    settings = product(SIGNALS, (10, 30, 100), (0.15, 0.8), range(DRAWS))
    for seed, (signal_of, inputs, noise, _) in enumerate(settings):
        rng = np.random.default_rng(seed)
        x = rng.uniform(-2, 2, (ROWS, inputs))
        signal = signal_of(*x[:, :3].T)
        y = signal + rng.normal(0, noise * signal.std(), ROWS)
        used = set(SymbolicRegressor().fit(x, y).model_.entry.formula.inputs)
        yield {
            "noise": noise,
            "keeps a useless input": bool(used - {0, 1, 2}),
            "misses a useful one": bool({0, 1, 2} - used),
        }


if __name__ == "__main__":
    print(pd.DataFrame(trials()).groupby("noise").mean().round(2))
