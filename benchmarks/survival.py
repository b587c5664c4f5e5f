"""Held-out concordance and integrated Brier score, beside Cox regression on the same folds.

    python benchmarks/survival.py FOLDER RESULTS.tsv [--part tuning|report] [--repeats N] [--speed]

FOLDER has the tables and folds of Burk and others (arXiv 2406.04098), and SurvSet's tables, which
get three shuffled folds. The tuning part is SurvSet's and every other one of Burk's. A run goes on
from the rows that RESULTS.tsv has.
"""

import argparse
import time
import warnings
from pathlib import Path

import numpy as np
import pandas as pd

from srtool import SymbolicRegressor, SymbolicSurvival
from srtool.likelihoods import Outcome
from srtool.likelihoods.concordance import concordance
from srtool.likelihoods.risk_sets import RiskSets, cox_regression, kaplan_meier
from srtool.search.compiling import warm_up

LEAKING = ["grace", "wa_churn"]


def brier_times(test: Outcome) -> np.ndarray:
    """As mlr3proba's with p_max = 0.8."""
    times = np.unique(test.y)
    gone = np.searchsorted(np.sort(test.y), times) / len(test.y)
    return times[: np.argmax(gone > 0.8) + 1] if gone.max() > 0.8 else times


def brier_score(train: Outcome, test: Outcome, times: np.ndarray, survival: np.ndarray) -> float:
    leaving = Outcome(train.y, censored=1 - train.censored)
    until_time, until_event = (
        kaplan_meier(leaving, np.ones(len(train.y)), at)[0].clip(1e-3) for at in (times, test.y)
    )
    failed = survival**2 * ((test.censored == 0) / until_event)[:, None]
    errors = np.where(test.y[:, None] > times, (1 - survival) ** 2 / until_time, failed)
    return float(np.trapezoid(errors.mean(axis=0), times) / np.ptp(times))


def cox(inputs: pd.DataFrame, held: np.ndarray, train: Outcome, times: np.ndarray) -> tuple:
    """Its risks, and Breslow's survival curves."""
    x = pd.get_dummies(inputs, drop_first=True).astype(float)
    x = x.fillna(x[~held].median())
    x = ((x - x[~held].mean()) / x[~held].std().replace(0, np.inf)).to_numpy()
    risk = x @ cox_regression(x[~held], train, counts := np.ones(len(train.y)))
    sets = RiskSets(train, counts)
    hazard = np.append(0, np.cumsum(sets.events / sets.sums(np.exp(risk[~held]))))
    hazard = hazard[np.searchsorted(sets.times, times, "right")]
    return risk[held], np.exp(-np.outer(np.exp(risk[held]), hazard))


def run_fold(table: pd.DataFrame, held: np.ndarray) -> dict:
    inputs, y = table.drop(columns=["time", "event"]), table[["event", "time"]]
    train, test = (
        Outcome(y["time"].to_numpy(float)[rows], censored=1 - y["event"].to_numpy(int)[rows])
        for rows in (~held, held)
    )
    times, start = brier_times(test), time.process_time()
    model = SymbolicSurvival().fit(inputs[~held], y[~held])
    found = {"seconds": time.process_time() - start, "constants": model.model_.n_constants}
    own = model.predict(inputs[held]), model.predict_survival(inputs[held], times)
    for name, (risk, survival) in {"": own, "cox_": cox(inputs, held, train, times)}.items():
        found[f"{name}concordance"] = concordance(test, risk, np.ones(len(risk)), False)[0]
        found[f"{name}brier"] = brier_score(train, test, times, survival)
    return found | {"family": model.model_.family.name, "formula": model.model_.formula_text}


def time_ratios(folder: Path, names: list[str]) -> pd.Series:
    """On 1,000 rows, a survival fit's CPU time over that of a numeric fit of the log time."""
    ratios = {}
    for name in names:
        if len(table := pd.read_csv(folder / f"{name}.csv.gz")) >= 1000:
            table, seconds = table.sample(1000, random_state=0), []
            inputs = table.drop(columns=["time", "event"])
            for kind, y in (
                (SymbolicSurvival, table[["event", "time"]]),
                (SymbolicRegressor, np.log1p(table["time"])),
            ):
                start = time.process_time()
                kind().fit(inputs, y)
                seconds.append(time.process_time() - start)
            ratios[name] = seconds[0] / seconds[1]
    return pd.Series(ratios)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path)
    parser.add_argument("results", type=Path)
    parser.add_argument("--part", choices=["tuning", "report", "all"], default="all")
    parser.add_argument("--repeats", type=int, default=1)
    parser.add_argument("--speed", action="store_true", help="also time it against numeric fits")
    asked = parser.parse_args()
    warnings.simplefilter("ignore")
    warm_up(lambda: None)
    names, burk = (
        sorted((p.name.removesuffix(".csv.gz") for p in folder.glob("*.csv.gz")), key=str.lower)
        for folder in (asked.folder, asked.folder / "folds")
    )
    parts = {"all": burk, "report": burk[1::2], "tuning": sorted({*names} - {*burk[1::2]})}
    rows = pd.read_csv(asked.results, sep="\t").to_dict("records") if asked.results.exists() else []
    done = {(row["table"], row["repeat"]) for row in rows}
    for name in parts[asked.part]:
        table = pd.read_csv(asked.folder / f"{name}.csv.gz")
        folds = np.random.default_rng(0).permutation(len(table))[None] % 3
        if name in burk:
            folds = pd.read_csv(asked.folder / "folds" / f"{name}.csv.gz").to_numpy().T
        for repeat, fold in enumerate(folds[: asked.repeats]):
            for k in range(3 * ((name, repeat) not in done)):
                rows.append({"table": name, "repeat": repeat, **run_fold(table, fold == k)})
            pd.DataFrame(rows).to_csv(asked.results, sep="\t", index=False)

    scores = pd.DataFrame(rows).drop(columns="repeat").groupby("table").mean(numeric_only=True)
    scores = scores.loc[parts[asked.part]]
    print(scores.round(3).to_string(), "\n")
    subsets = {
        "all": scores,
        "without the leaking": scores.drop(LEAKING, errors="ignore"),
        "not tuned on": scores[scores.index.isin(parts["report"])],
    }
    means = pd.DataFrame({name: part.mean() for name, part in subsets.items()}).T
    means["constants"] = [part["constants"].median() for part in subsets.values()]
    print(means.round(4).to_string())
    if asked.speed:
        ratios = time_ratios(asked.folder, parts[asked.part])
        print(f"\n{ratios.round(2).to_string()}\nmedian {ratios.median():.2f}")


if __name__ == "__main__":
    main()
