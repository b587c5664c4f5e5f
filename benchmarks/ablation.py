"""Switch each of the search's heuristics off in turn, and see what it was worth.

    python benchmarks/ablation.py PMLB_FOLDER [--only NAME ...] [--effort quick]

It uses tuning data alone: split 10 of the PMLB sets, and the tuning draw of `targets.py` but for
its long tables. A price is set to 0, and an opening or a move is skipped. `--only A+B` switches two
off together. Scores are kept in `--records`, so a stopped run resumes. `laws.py --without` does the
same for the tuning laws.
"""

import argparse
import json
import time
import warnings
from dataclasses import asdict
from pathlib import Path

import numpy as np
import pandas as pd
import targets

from srtool import SymbolicRegressor
from srtool.search.compiling import warm_up
from srtool.search.guided.lines import EDITS, LEAPS, OPENINGS
from srtool.search.guided.parent import GROWTH
from srtool.search.tapes.grammar import PRICES
from srtool.search.tuning import TUNING, Tuning

SPLIT = 10
STEPS = [*GROWTH, *(name for name, most in EDITS._asdict().items() if most)]
STEPS += [step.__name__ for step in (*OPENINGS, *LEAPS)]
STEPS += ["offsets", "labels", "outliers"]


def without(names):
    if unknown := set(names) - {"nothing", *PRICES, *STEPS}:
        raise SystemExit(f"no such heuristic: {', '.join(unknown)}")
    return {name: 0.0 for name in names if name in PRICES} | {"skipped": set(names)}


def tables(folder):
    for path in sorted(folder.glob("*/*.tsv.gz")):
        frame = pd.read_csv(path, sep="\t")
        frame = frame.iloc[np.random.RandomState(SPLIT).permutation(len(frame))]
        suite = "Friedman" if "fri" in path.name else "other PMLB"
        yield suite, "numeric", targets.split(frame, "target", "numeric")
    drawn = pd.read_csv(targets.DRAW, sep="\t", keep_default_na=False)
    for case in drawn[(drawn.role == "tuning") & (drawn.kind != "long")].itertuples():
        frame = targets.load(case.package, case.table)
        yield case.kind, case.kind, targets.split(frame, case.target, case.kind)


def scored(cases, change, effort):
    vars(TUNING).update(asdict(Tuning()) | change)
    for suite, kind, (inputs, y, train, test) in cases:
        start = time.process_time()
        regressor = SymbolicRegressor(effort=effort).fit(inputs.iloc[train], y[train])
        seconds = time.process_time() - start
        score = targets.score(kind, y[test], regressor.predict(inputs.iloc[test]))
        yield suite, max(score, 0), regressor.model_.n_constants, seconds


def main():
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("folder", type=Path)
    parser.add_argument("--only", nargs="+")
    parser.add_argument("--effort", default="normal")
    parser.add_argument("--records", type=Path, default=Path("results/ablation"))
    arguments = parser.parse_args()
    warnings.simplefilter("ignore")
    cases, whole = list(tables(arguments.folder)), None
    arguments.records.mkdir(parents=True, exist_ok=True)
    warm_up()
    for name in ["nothing", *(arguments.only or [*PRICES, *STEPS])]:
        record = arguments.records / f"{name}-{arguments.effort}.json"
        if not record.exists():
            change = without(name.split("+"))
            record.write_text(json.dumps(list(scored(cases, change, arguments.effort))))
        results = pd.DataFrame(
            json.loads(record.read_text()), columns=["suite", "score", "size", "cpu"]
        )
        whole = results if whole is None else whole
        gains = results.score - whole.score
        suites = ", ".join(
            f"{s} {gain:+.3f}" for s, gain in gains.groupby(results.suite).mean().items()
        )
        print(
            f"without {name:21} {gains.mean():+.4f} ± {gains.sem():.4f} ({suites}), "
            f"mean size {results['size'].mean():.1f}, CPU {results.cpu.mean():.2f} s",
            flush=True,
        )


if __name__ == "__main__":
    main()
