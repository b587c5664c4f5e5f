"""Where a small search's time goes, and how near its kernels come to this machine's peak.

    OMP_NUM_THREADS=1 python benchmarks/kernels.py PMLB_FOLDER

Run it on an idle machine. The peak is that of BLAS on large matrices. A kernel is credited only
with its matrix products: the screen's projections, and the normal equations of a formula's
Jacobian. Its time also covers evaluating the formula and all else that it does.
"""

import argparse
import time
import timeit
import warnings
from collections import Counter
from pathlib import Path

import numpy as np
from cores import training_rows

from srtool import SymbolicRegressor
from srtool.fitting import descent
from srtool.fitting.tape import FREE
from srtool.inference.dependence import NO_FILTER
from srtool.search.guided import parent
from srtool.search.guided.screening import screen
from srtool.search.scoring import judge

SECONDS, COUNTS = Counter(), Counter()


def gigaflops(operations, work):
    return operations / min(timeit.repeat(work, number=1, repeat=30)) / 1e9


def peak(dtype):
    matrix = np.ones((1000, 1000), dtype)
    return gigaflops(2 * 1000**3, lambda: matrix @ matrix)


def screening(sites=16, atoms=88, vectors=13, rows=250):
    normal = np.random.default_rng(0).normal
    values = normal(size=(rows, atoms)).astype(np.float32)
    arguments = normal(size=(sites, rows)), values, normal(size=(vectors, rows)), NO_FILTER
    return gigaflops(2 * sites * atoms * vectors * rows, lambda: screen(*arguments))


def watch(module, name, count=lambda *arguments: None):
    kernel = getattr(module, name)

    def timed(*arguments):
        label, start = count(*arguments) or name, time.perf_counter()
        result = kernel(*arguments)
        SECONDS[label] += time.perf_counter() - start
        return result

    setattr(module, name, timed)


def count_fits(nodes, starts, data, steps, *_):
    COUNTS["fitted"] += (len(starts) - 1) * (steps >= 0)


def count_promises(nodes, starts, data, foretells):
    if foretells:
        vectors = np.add.reduceat(nodes["tie"] == FREE, starts[:-1], dtype=int) + 1
        COUNTS.update(tried=len(vectors), operations=data[0].shape[1] * vectors @ (vectors + 1))
        return "foretell"


def main():
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("folder", type=Path)
    tables = [training_rows(path) for path in sorted(parser.parse_args().folder.glob("*/*.tsv.gz"))]
    warnings.simplefilter("ignore")
    SymbolicRegressor().fit(*tables[0])
    single, double, screened = peak(np.float32), peak(np.float64), screening()
    watch(descent, "fit_tapes", count_fits)
    watch(judge, "examine", count_promises)
    for module, name in ((parent, "grow"), (parent, "edit"), (judge, "sift")):
        watch(module, name)
    start = time.perf_counter()
    for table in tables:
        SymbolicRegressor().fit(*table)
    seconds = time.perf_counter() - start
    tried, fitted = (COUNTS[name] / len(tables) for name in ("tried", "fitted"))
    print(f"{seconds / len(tables):.3f} s a table, {tried:.0f} children tried, {fitted:.0f} fits")
    shares = ", ".join(f"{name} {part / seconds:.0%}" for name, part in SECONDS.most_common())
    print(f"In kernels: {SECONDS.total() / seconds:.0%} ({shares})")
    foretold = COUNTS["operations"] / SECONDS["foretell"] / 1e9
    print(f"Screening, float32: {screened:.0f} of {single:.0f} GFLOP/s")
    print(f"Foretelling, float64: {foretold:.1f} of {double:.0f} GFLOP/s")


if __name__ == "__main__":
    main()
