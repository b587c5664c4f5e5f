"""Two cores against one, beside the most that this machine's two cores can give.

    python benchmarks/cores.py PMLB_FOLDER

Run it on an idle machine. That ceiling comes from two copies of each fit, run at once in separate
processes. All processes have started before any clock does.
"""

import argparse
import tempfile
import time
import warnings
from concurrent.futures import ProcessPoolExecutor
from multiprocessing import get_context
from pathlib import Path

import numpy as np
import pandas as pd
from sklearn.datasets import make_friedman1

from srtool import SymbolicRegressor
from srtool.study.splits import load_splits, split_table

TRAINING_ROWS = 250


def timed(table, validate, jobs=1):
    warnings.simplefilter("ignore")
    start = time.perf_counter()
    model = SymbolicRegressor(validate=validate, n_jobs=jobs).fit(*table).model_
    return time.perf_counter() - start, model


def training_rows(path):
    with tempfile.TemporaryDirectory() as folder:
        stored = Path(folder) / "split.npz"
        split_table(path, stored, TRAINING_ROWS, [0])
        dataset = load_splits(stored)
    rows = dataset.training_rows[0]
    return pd.DataFrame(dataset.inputs[rows], columns=dataset.names), dataset.target[rows]


def compare(label, tables, validate, pair):
    seconds, same = np.zeros(3), 0
    for table in tables:
        one, first = timed(table, validate)
        two, second = timed(table, validate, jobs=2)
        copies = [copy for copy, _ in pair.map(timed, [table] * 2, [validate] * 2)]
        seconds += one, two, np.mean(copies) / 2
        same += first == second
    gain, ceiling = seconds[0] / seconds[1:]
    print(f"| {label} | {gain:.2f} | {ceiling:.2f} | {same} of {len(tables)} |", flush=True)


def main():
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("folder", type=Path)
    given = parser.parse_args()
    small = [training_rows(path) for path in sorted(given.folder.glob("*/*.tsv.gz"))]
    long = [make_friedman1(10_000, 20, noise=1.0, random_state=0)]
    print("| Tables | Times as fast | Ceiling | Same model |\n|---|--:|--:|--:|")
    with ProcessPoolExecutor(2, get_context("spawn")) as pair:
        list(pair.map(timed, small[:2], [True] * 2))
        timed(small[0], True, jobs=2)
        compare("Every fifth of the study's sets, split 0", small[::5], False, pair)
        compare("The same, with validation", small[::5], True, pair)
        compare("10,000 rows", long, False, pair)
        compare("10,000 rows, with validation", long, True, pair)


if __name__ == "__main__":
    main()
