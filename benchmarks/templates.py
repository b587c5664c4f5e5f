"""Templates with a known hole: is it recovered, and are the user's constants?

    python benchmarks/templates.py [--seed 0] [--noise 0.01]

A problem is recovered if the formula's error against the true curve, on fresh rows from a box half
as wide again, is below the noise, and if it has at most one constant more than the truth. Seed 0 is
for reporting, and others are for tuning.
"""

import argparse
import time
import warnings

import numpy as np
import pandas as pd
from numpy import exp, log, sin, sqrt, tanh

from srtool import SymbolicRegressor
from srtool.formula.expression import without_guards

# Each frame, and its value given the hole's. The frames have one or two constants.
FRAMES = {
    "a*exp(-b*t) * ?f({})": (lambda t, hole: 3 * exp(-0.4 * t) * hole, 2),
    "a*t + ?f({})": (lambda t, hole: 1.7 * t + hole, 1),
    "?f({}) * t/(K + t)": (lambda t, hole: hole * t / (1.3 + t), 1),
    "V*t/(t + ?f({}))": (lambda t, hole: 6 * t / (t + hole), 1),
    "c + a*exp(-t*?f({})/10)": (lambda t, hole: 2 + 5 * exp(-t * hole / 10), 2),
}
# Each hole's inputs, its value, and its constants.
HOLES = [
    ("x", lambda x, z: 1.4 * x**1.5, 1),
    ("x", lambda x, z: 1 + 2.2 * log(x), 2),
    ("x", lambda x, z: 3 + 1.6 * sin(2.1 * x), 3),
    ("x, z", lambda x, z: 0.8 * x * sqrt(z), 1),
    ("x, z", lambda x, z: 0.6 * x + 1.9 / z, 2),
    ("x", lambda x, z: 3.1 + 2.2 * tanh(1.3 * (x - 2.4)), 4),
    ("x, z", lambda x, z: 2.7 * x / (x + 1.8 * z), 2),
]


def main():
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("--seed", type=int, default=0)
    parser.add_argument("--noise", type=float, default=0.01)
    arguments = parser.parse_args()
    warnings.simplefilter("ignore")
    random, recovered, start = np.random.default_rng(arguments.seed), 0, time.process_time()
    for number in random.permutation(len(FRAMES) * len(HOLES))[:20]:
        text, (frame, own) = list(FRAMES.items())[number % len(FRAMES)]
        inputs, hole, size = HOLES[number // len(FRAMES)]
        seen, fresh = (
            pd.DataFrame(random.uniform(*ends, (300, 3)), columns=[*"txz"])
            for ends in ((1, 4), (0.8, 5.3))
        )
        y, truth = (frame(rows.t, hole(rows.x, rows.z)) for rows in (seen, fresh))
        noise = arguments.noise * y.std()
        y += random.normal(0, noise, len(y))
        model = SymbolicRegressor(formula=text.format(inputs)).fit(seen, y).model_
        bare = model.formula.evaluate(fresh.to_numpy(), without_guards(model.formula.expression))
        is_right = np.std(bare - truth) < max(noise, 1e-6) and model.n_constants <= own + size + 1
        recovered += is_right
        print("ok  " if is_right else "MISS", text.format(inputs), "->", model.formula_text)
    print(f"{recovered} of 20 recovered, in {time.process_time() - start:.0f} s")


if __name__ == "__main__":
    main()
