"""The QLattice's score by epoch, to find how long it must run for a fair comparison.

    python benchmarks/qlattice_epochs.py run PMLB_FOLDER RECORDS [--sets 16] [--epochs 50]
    python benchmarks/qlattice_epochs.py summary PMLB_FOLDER RECORDS

PMLB_FOLDER is laid out as NAME/NAME.tsv.gz. A record is saved after every epoch, and a repeated
run passes over the sets that are complete. The summary is a Markdown table of the complete sets.
It counts first places against the paper's best model of each other family, fitted to the same rows.
"""

import argparse
import json
import time
from pathlib import Path

import numpy as np
import pandas as pd
import yaml
from sklearn.metrics import r2_score

from srtool.atomic import write_text
from srtool.study import paper
from srtool.study.contestants import scikit_learn
from srtool.study.digests import CHECKOUT

TUNING_SPLIT = 10
TRAINING_ROWS = 250
VALIDATION_ROWS = 20_000
SHOWN_EPOCHS = (1, 5, 10, 15, 20, 25, 30, 40, 50, 75, 100)


def samples(table: Path) -> tuple[pd.DataFrame, pd.DataFrame]:
    frame = pd.read_csv(table, sep="\t", dtype=np.float64).dropna()
    frame.columns = [name if name == "target" else f"x{at}" for at, name in enumerate(frame)]
    order = np.random.RandomState(TUNING_SPLIT).permutation(len(frame))
    return frame.iloc[order[:TRAINING_ROWS]], frame.iloc[order[TRAINING_ROWS:][:VALIDATION_ROWS]]


def best_rival(table: Path) -> float:
    (x, y), (new_x, new_y) = (
        (rows.drop(columns="target").to_numpy(), rows["target"]) for rows in samples(table)
    )
    models = yaml.safe_load((CHECKOUT / "config/config.yaml").read_bytes())["models"]
    scores = []
    for name in paper.BEST_OF_FAMILY.keys() - {"qlattice-bic"}:
        rival = scikit_learn.Adapter(models[name]["settings"], [], TUNING_SPLIT, threads=1)
        rival.prepare()
        rival.fit(x, y)
        scores.append(r2_score(new_y, rival.predict(new_x)))
    return max(scores)


def trace(table: Path, record: Path, epochs: int, criterion: str) -> None:
    import feyn

    training, validation = samples(table)
    scores: list[dict[str, float]] = []
    start = time.process_time()

    def r2(model: feyn.Model, rows: pd.DataFrame) -> float:
        predicted = model.predict(rows)
        return r2_score(rows["target"], predicted) if np.isfinite(predicted).all() else -np.inf

    class Traced(feyn.QLattice):
        def update(self, models: list[feyn.Model]) -> None:
            """auto_run ends each epoch here, with the model that it would return first."""
            super().update(models)
            scores.append(
                {
                    "epoch": len(scores) + 1,
                    "train_r2": r2(models[0], training),
                    "validation_r2": r2(models[0], validation),
                    "cpu_s": time.process_time() - start,
                }
            )
            write_text(record, json.dumps({"epochs": epochs, "scores": scores}))

    Traced(TUNING_SPLIT).auto_run(
        training,
        "target",
        kind="regression",
        stypes=feyn.tools.infer_stypes(training, "target") | {"target": "f"},
        n_epochs=epochs,
        threads=1,
        max_complexity=11,
        criterion=criterion,
    )


def complete_records(records: Path) -> dict[str, pd.DataFrame]:
    saved = {path.stem: json.loads(path.read_bytes()) for path in sorted(records.glob("*.json"))}
    return {
        name: pd.DataFrame(record["scores"]).set_index("epoch")
        for name, record in saved.items()
        if len(record["scores"]) == record["epochs"]
    }


def run(folder: Path, records: Path, sets: int, epochs: int, criterion: str) -> None:
    tables = sorted(folder.glob("*/*.tsv.gz"))
    for index in np.random.default_rng(0).permutation(len(tables))[:sets]:
        name = tables[index].parent.name
        if len(complete_records(records).get(name, ())) < epochs:
            trace(tables[index], records / f"{name}.json", epochs, criterion)


def summarise(folder: Path, records: Path) -> None:
    complete = complete_records(records)
    if not complete:
        raise SystemExit(f"no set is complete in {records}")
    scores = pd.concat(complete, names=["set"])
    # As in the study's tables, a negative score counts as 0.
    validation = scores["validation_r2"].clip(lower=0).unstack("set").dropna()
    means = scores.groupby("epoch").mean()
    rivals = pd.Series({name: best_rival(folder / name / f"{name}.tsv.gz") for name in complete})
    print(f"{len(complete)} complete sets: {', '.join(complete)}\n")
    print("| Epochs | Training R² | Validation R² | Still to gain 0.01 | First | CPU s a fit |")
    print("|---|---|---|---|---|---|")
    for epoch in validation.index.intersection(SHOWN_EPOCHS):
        gaining = (validation.iloc[-1] - validation.loc[epoch] > 0.01).sum()
        first = (validation.loc[epoch] - rivals > 0).sum()
        print(
            f"| {epoch} | {means['train_r2'][epoch]:.3f} | {validation.loc[epoch].mean():.3f} "
            f"| {gaining} | {first} | {means['cpu_s'][epoch]:.0f} |"
        )


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    commands = parser.add_subparsers(dest="command", required=True)
    running = commands.add_parser("run")
    running.add_argument("folder", type=Path)
    running.add_argument("records", type=Path)
    running.add_argument("--sets", type=int, default=16)
    running.add_argument("--epochs", type=int, default=50)
    running.add_argument("--criterion", choices=["bic", "aic"], default="bic")
    summary = commands.add_parser("summary")
    summary.add_argument("folder", type=Path)
    summary.add_argument("records", type=Path)
    arguments = vars(parser.parse_args())
    {"run": run, "summary": summarise}[arguments.pop("command")](**arguments)


if __name__ == "__main__":
    main()
