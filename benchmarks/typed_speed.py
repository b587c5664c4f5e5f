"""A typed fit beside SciPy's `curve_fit`, and `predict --solve --interval` beside `predict`.

    python benchmarks/typed_speed.py [--rows 1000000]

`curve_fit` starts within 20% of the true constants, and srtool has no starting values. srtool's
time is that of `SymbolicRegressor.fit`, with profile intervals and without validation. All times
are CPU seconds.
"""

import argparse
import os
import subprocess
import sys
import tempfile
import time
import warnings
from collections.abc import Callable
from functools import partial
from pathlib import Path

import numpy as np
import pandas as pd
from scipy.optimize import curve_fit

from srtool import SymbolicRegressor

CURVES = {
    "a*x/(k + x)": (lambda x, a, k: a * x / (k + x), [5, 2]),
    "c + a*exp(-k*x)": (lambda x, c, a, k: c + a * np.exp(-k * x), [1, 4, 0.5]),
    "b + (t - b)/(1 + (m/x)^h)": (
        lambda x, b, t, m, h: b + (t - b) / (1 + (m / x) ** h),
        [1, 5, 3, 2],
    ),
}


def seconds(work: Callable[[], object], repeats: int) -> float:
    """The least of several runs."""
    times = []
    for _ in range(repeats):
        began = time.process_time()
        work()
        times.append(time.process_time() - began)
    return min(times)


def fits() -> None:
    print("| Formula | Rows | curve_fit, ms | srtool, ms | Ratio |\n|---|---|---|---|---|")
    for text, (curve, truth) in CURVES.items():
        for rows in (30, 1000, 100_000):
            random = np.random.default_rng(0)
            x = random.uniform(0.1, 10, rows)
            y, start = random.normal(curve(x, *truth), 0.1), 1.2 * np.array(truth)
            theirs = seconds(partial(curve_fit, curve, x, y, start), 5)
            ours = seconds(
                partial(SymbolicRegressor(formula=text).fit, pd.DataFrame({"x": x}), y), 3
            )
            cells = f"{1000 * theirs:.2g} | {1000 * ours:.0f} | {ours / theirs:.0f}"
            print(f"| `{text}` | {rows:,} | {cells} |")


def command_seconds(*arguments: object) -> float:
    before = sum(os.times()[2:4])
    command = [sys.executable, "-m", "srtool", *map(str, arguments)]
    subprocess.run(command, check=True, capture_output=True)
    return sum(os.times()[2:4]) - before


def solving(rows: int, folder: Path) -> None:
    print("\n| Formula | predict, s | --solve --interval, s | Ratio |\n|---|---|---|---|")
    random, (plain, (curve, truth)) = np.random.default_rng(0), list(CURVES.items())[-1]
    for text, slope in ((plain, 0), (f"{plain} + s*z", 0.1)):
        x, z = random.uniform(0.1, 10, (2, rows))
        table = pd.DataFrame(
            {"x": x, "z": z, "y": random.normal(curve(x, *truth) + slope * z, 0.1)}
        )
        model, new = folder / "model.json", folder / "new.csv"
        SymbolicRegressor(formula=text).fit(table[["x", "z"]][:50], table["y"][:50]).model_.save(
            model
        )
        table.to_csv(new, index=False, float_format="%.7g")
        predict = partial(command_seconds, "predict", model, new)
        alone, solved = predict(), predict("--solve", "x", "--interval", 0.95)
        print(f"| `{text}` | {alone:.1f} | {solved:.1f} | {solved / alone:.1f} |")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("--rows", type=int, default=1_000_000, help="to solve for; 0 for none")
    rows = parser.parse_args().rows
    fits()
    with tempfile.TemporaryDirectory() as folder:
        if rows:
            solving(rows, Path(folder))


if __name__ == "__main__":
    warnings.simplefilter("ignore")
    main()
