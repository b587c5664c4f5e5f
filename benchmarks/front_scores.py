"""Whether each formula on the front scores on fresh rows as its validation says it will.

    python benchmarks/front_scores.py [--problems 100] [--first 0] [--effort quick] [--log FILE]

A problem is a random sum of shapes in some of its inputs, with noise that leaves a true R² between
0.3 and 0.95. With `--log`, each finished problem is added to FILE, and a later run skips it.
"""

import argparse
import json
import warnings
from pathlib import Path

import numpy as np
import pandas as pd

from srtool import SrtoolWarning, SymbolicRegressor

ROWS, FRESH_ROWS = 1000, 20_000
LEVEL, CLOSE = 0.9, 0.07
SHAPES = (
    lambda u, v, k: u,
    lambda u, v, k: u * u,
    lambda u, v, k: u * v,
    lambda u, v, k: np.sin(2 * k * u + k),
    lambda u, v, k: np.tanh(2 * k * u),
    lambda u, v, k: np.exp(-k * u * u),
    lambda u, v, k: np.abs(u - k / 3),
    lambda u, v, k: u / (1 + k * v * v),
)


def draw(seed, rows):
    rng = np.random.default_rng(seed)
    size = rows + FRESH_ROWS, rng.integers(2, 9)
    x = rng.uniform(-2, 2, size) if seed % 2 else rng.normal(size=size)
    signal = np.zeros(len(x))
    for _ in range(rng.integers(1, 5)):
        u, v = x[:, rng.choice(x.shape[1], 2, replace=False)].T
        shape = SHAPES[rng.integers(len(SHAPES))](u, v, rng.uniform(0.5, 2))
        signal += rng.uniform(0.3, 1) * shape / shape.std()
    r2 = rng.uniform(0.3, 0.95)
    return x, signal + signal.std() * np.sqrt(1 / r2 - 1) * rng.normal(size=len(x))


def measure(seed, rows=ROWS, **options):
    """For each entry: its size, its score as shown and on fresh rows, and its coverage of those."""
    x, y = draw(seed, rows)
    with warnings.catch_warnings(action="ignore", category=SrtoolWarning):
        model = SymbolicRegressor(validate=True, **options).fit(x[:rows], y[:rows]).model_
    x, y = x[rows:], y[rows:]
    found = []
    for entry in model.front:
        sized = model.with_size(entry.formula.size)
        lower, upper = sized.predict_interval(x, LEVEL)
        found.append(
            {
                "seed": seed,
                "size": entry.formula.size,
                "chosen": entry is model.entry,
                "shown": entry.validation_r2,
                "fresh": 1 - np.mean((y - sized.predict(x)) ** 2) / y.var(),
                "coverage": np.mean((lower <= y) & (y <= upper)),
            }
        )
    return found


def print_table(entries):
    entries = entries.assign(excess=entries["shown"] - entries["fresh"])
    sizes = entries.groupby(entries["size"].clip(upper=13))
    parts = {
        "all": entries,
        "chosen": entries[entries["chosen"]],
        **{f"size {size}" + " and up" * (size == 13): part for size, part in sizes},
    }
    print(f"| Entries | Count | Within {CLOSE} | Mean bias | Coverage |\n|---|---|---|---|---|")
    for name, part in parts.items():
        close, bias = (part["excess"].abs() <= CLOSE).mean(), part["excess"].mean()
        print(f"| {name} | {len(part)} | {close:.1%} | {bias:+.3f} | {part.coverage.mean():.1%} |")


def main():
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("--problems", type=int, default=100)
    parser.add_argument("--first", type=int, default=0, help="tune from 1000 up")
    parser.add_argument("--rows", type=int, default=ROWS)
    parser.add_argument("--effort", default="quick")
    parser.add_argument("--log", type=Path)
    given = parser.parse_args()
    lines = given.log.read_text().splitlines() if given.log and given.log.exists() else []
    done = {entries[0]["seed"]: entries for entries in map(json.loads, lines)}
    seeds = range(given.first, given.first + given.problems)
    for seed in (seed for seed in seeds if seed not in done):
        done[seed] = measure(seed, given.rows, effort=given.effort, n_jobs=1)
        if given.log:
            with given.log.open("a") as log:
                print(json.dumps(done[seed]), file=log)
    print_table(pd.DataFrame([entry for seed in seeds for entry in done[seed]]))


if __name__ == "__main__":
    main()
