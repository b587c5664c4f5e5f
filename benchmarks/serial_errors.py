"""How often a trend's 95% interval holds its true slope, when the errors follow each other.

    python benchmarks/serial_errors.py [--repeats 300]

The errors are autoregressive, with or without as much independent noise again. The width is the
median interval's, over that of an interval that knows the errors' true covariance.
"""

import argparse

import numpy as np

from srtool.columns import Column
from srtool.fitting.problem import Problem
from srtool.formula.parse import parse_formula
from srtool.inference import Spec, fit

COLUMNS = (Column("t"),)
# Rows, the correlation of neighbouring levels, and the share of the variance that is independent.
CASES = [
    (100, 0, 0),
    (100, 0.3, 0),
    (100, 0.8, 0),
    (400, 0.5, 0),
    (400, 0.95, 0),
    (400, 0.95, 0.5),
    (400, 0.995, 0),
]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("--repeats", type=int, default=300)
    repeats, line = parser.parse_args().repeats, parse_formula("a + b*t", COLUMNS)
    print("| Rows | Correlation | Independent share | Textbook interval holds | srtool's | Width |")
    print("|---|---|---|---|---|---|")
    for rows, decay, share in CASES:
        t, random = np.arange(float(rows)), np.random.default_rng(0)
        covariance = (1 - share) * decay ** np.abs(t - t[:, None]) + share * np.eye(rows)
        lever = np.linalg.pinv(np.column_stack([np.ones(rows), t]))[1]
        noises = random.multivariate_normal(np.zeros(rows), covariance, repeats, method="cholesky")
        held = []
        for order in (None, 0):
            fits = (fit(Spec(line, order=order), Problem(COLUMNS, t[:, None], y)) for y in noises)
            low, high = np.array([each.intervals() for each in fits])[:, :, 1].T
            held.append(f"{np.mean((low < 0) & (high > 0)):.0%}")
        width = np.median(high - low) / (2 * 1.96 * np.sqrt(lever @ covariance @ lever))
        print(f"| {rows} | {decay} | {share} | {' | '.join(held)} | {width:.2f} |")


if __name__ == "__main__":
    main()
