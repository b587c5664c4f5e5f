"""How often 95% intervals of an adjusted effect hold the truth, when the confounding is curved.

    python benchmarks/effects.py [REPEATS [FIRST_SEED]] [CASE ...]

Each table has 500 rows and 6 inputs beside the exposure. The peer adjusts for straight lines, with
statsmodels, and for a difference takes HC3 errors. Ratios are judged on the log scale.
"""

import sys
import warnings

import numpy as np
import pandas as pd
import statsmodels.api as sm
from scipy.special import expit

from srtool import SymbolicRegressor

ROWS, INPUTS, TRUTH = 500, 6, 0.5
CASES = ("square", "rough", "dose", "yes/no", "count")


def table(case: str, rng: np.random.Generator) -> tuple[pd.DataFrame, np.ndarray]:
    x = rng.normal(size=(INPUTS, ROWS))
    a, b, c, d, *_ = x
    # Each has a part in common with the other, and a part of its own.
    selection = 0.7 * (a**2 - 1) + 0.5 * b + 0.4 * c
    risk = 0.8 * (a**2 - 1) + np.sin(1.5 * b) + 0.5 * d
    if case == "rough":
        selection = 1.5 * (np.abs(a) - 0.8) + 0.6 * b * c + 0.7 * (d > 0.5) + 0.15 * x.sum(axis=0)
        risk = 2 * np.sqrt(np.abs(a)) + np.tanh(b * c) + (d > 0.3) + 0.1 * x.sum(axis=0)
    exposure = 1.0 * (rng.random(ROWS) < expit(selection))
    if case == "dose":
        exposure = selection + rng.normal(size=ROWS)
    linked = TRUTH * exposure + risk
    if case == "yes/no":
        y = 1.0 * (rng.random(ROWS) < expit(linked))
    elif case == "count":
        y = rng.poisson(np.exp(TRUTH * exposure + np.tanh(risk)))
    else:
        y = linked + rng.normal(size=ROWS) * (0.7 + 0.5 * (b > 0))
    return pd.DataFrame(x.T).add_prefix("x").assign(exposure=exposure), y


def intervals(case: str, seed: int) -> list[list[float]]:
    x, y = table(case, np.random.default_rng(seed))
    family = {"yes/no": "binary", "count": "count"}.get(case, "auto")
    effect = SymbolicRegressor(effect="exposure", family=family).fit(x, y).model_.effect
    ours = [effect.value, effect.lower, effect.upper]
    if family == "auto":
        peer = sm.OLS(y, sm.add_constant(x)).fit(cov_type="HC3")
    else:
        kind = sm.families.Binomial() if family == "binary" else sm.families.Poisson()
        peer, ours = sm.GLM(y, sm.add_constant(x), kind).fit(), np.log(ours).tolist()
    return [ours, [peer.params["exposure"], *peer.conf_int().loc["exposure"]]]


if __name__ == "__main__":
    warnings.simplefilter("ignore")
    repeats, first, *_ = *(int(word) for word in sys.argv[1:] if word.isdigit()), 0, 0
    print(f"{'':8}{'srtool':>24}{'linear adjustment':>24}\n{'':8}{'    held    bias   width' * 2}")
    for case in [word for word in sys.argv[1:] if word in CASES] or CASES:
        seeds = range(first, first + (repeats or 100))
        value, lower, upper = np.array([intervals(case, seed) for seed in seeds]).T
        figures = (lower <= TRUTH) & (upper >= TRUTH), value - TRUTH, upper - lower
        cells = zip(*(each.mean(axis=1) for each in figures), strict=True)
        print(f"{case:8}", *(f"{h:8.1%}{b:+8.3f}{w:8.3f}" for h, b, w in cells), sep="", flush=True)
