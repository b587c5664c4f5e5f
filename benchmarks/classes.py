"""srtool's classifier beside the usual ones, on tables that it was never tuned on.

    python benchmarks/classes.py FOLDER [--suites two several] [--label srtool]

FOLDER holds `pmlbmini/*.csv`, PMLBmini's 44 tables of two classes, and `pmlb/*.tsv.gz`, of which
those with three or more classes are used. Each has a column `target`. The score is AUC for two
classes and log loss for several, as a mean over three stratified folds. Results are kept in
`--records` under `--label`, so a stopped run resumes and two versions can be compared.
"""

import argparse
import json
import time
import warnings
from pathlib import Path

import numpy as np
import pandas as pd
from sklearn import ensemble, linear_model, metrics
from sklearn.base import clone
from sklearn.impute import SimpleImputer
from sklearn.model_selection import GridSearchCV, StratifiedKFold
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler

from srtool import SymbolicClassifier
from srtool.search.compiling import warm_up

SUITES = {"two": "pmlbmini/*.csv", "several": "pmlb/*.tsv.gz"}
LOGISTIC = linear_model.LogisticRegression(max_iter=500)
TUNED = GridSearchCV(
    LOGISTIC,
    {"C": [0.01, 0.1, 1, 10, 100]},
    cv=3,
    scoring=lambda model, x, y: -log_loss(model, x, y),
)
PEERS = {
    "logistic": make_pipeline(SimpleImputer(), StandardScaler(), LOGISTIC),
    "tuned logistic": make_pipeline(SimpleImputer(), StandardScaler(), TUNED),
    "forest": ensemble.RandomForestClassifier(200, random_state=0),
}


def log_loss(model, x, y):
    """A class that training lacked, or that is ruled out, gets one chance in a million."""
    chances = (model.predict_proba(x) * (model.classes_ == y[:, None])).sum(axis=1)
    return -np.log(np.maximum(chances, 1e-6)).mean()


def auc(model, x, y):
    return metrics.roc_auc_score(y, model.predict_proba(x)[:, 1])


def cross_validated(model, table, score):
    x, y = table.drop(columns="target").to_numpy(dtype=float), table["target"].to_numpy()
    folds = []
    for train, test in StratifiedKFold(3, shuffle=True, random_state=0).split(x, y):
        start = time.process_time()
        fitted = clone(model).fit(x[train], y[train])
        seconds = time.process_time() - start
        size = fitted.model_.n_constants if isinstance(fitted, SymbolicClassifier) else 0
        folds.append((score(fitted, x[test], y[test]), size, seconds))
    return dict(zip(("score", "size", "cpu"), np.mean(folds, axis=0).tolist(), strict=True))


def recorded(path, model, table, score):
    if not path.exists():
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_text(json.dumps(cross_validated(model, table, score)))
    return json.loads(path.read_text())


def run_suite(suite, folder, records, label):
    score, results = auc if suite == "two" else log_loss, {}
    for path in sorted(folder.glob(SUITES[suite])):
        table = pd.read_csv(path, sep="," if suite == "two" else "\t")
        if "target" not in table or (table["target"].nunique() > 2) != (suite == "several"):
            continue
        name = path.name.partition(".")[0]
        own = recorded(records / suite / label / f"{name}.json", SymbolicClassifier(), table, score)
        results[name] = {"srtool": own.pop("score")} | own
        for peer, model in PEERS.items():
            record = records / suite / peer / f"{name}.json"
            results[name][peer] = recorded(record, model, table, score)["score"]
    return pd.DataFrame.from_dict(results, orient="index")[["srtool", *PEERS, "size", "cpu"]]


def main():
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("folder", type=Path)
    parser.add_argument("--suites", choices=SUITES, nargs="+", default=list(SUITES))
    parser.add_argument("--label", default="srtool")
    parser.add_argument("--records", type=Path, default=Path("results/classes"))
    arguments = parser.parse_args()
    warnings.simplefilter("ignore")
    warm_up()
    for suite in arguments.suites:
        results = run_suite(suite, arguments.folder, arguments.records, arguments.label)
        sign, measure = (1, "AUC") if suite == "two" else (-1, "Log loss")
        summary = pd.DataFrame({"mean": results.mean(), "median": results.median()}).T
        print(f"{measure}\n{pd.concat([results, summary]).round(3).to_string()}")
        for peer in PEERS:
            wins = (sign * (results["srtool"] - results[peer]) > 0).sum()
            print(f"srtool is better than {peer} on {wins} of {len(results)}")


if __name__ == "__main__":
    main()
