"""What choosing the size by validation costs on fresh rows, against the search's own choice.

    python benchmarks/size_choice.py [--role reporting] [--kinds numeric count] [--log FILE]

The tables and their splits are those of `targets.py`. Scores below 0 count as 0. With `--log`, each
finished table is added to FILE, and a later run skips it.
"""

import argparse
import json
import warnings
from pathlib import Path

import pandas as pd
from targets import DRAW, KINDS, ROLES, load, score, split

from srtool import SymbolicRegressor

CLEARLY = 0.03


def measure(table):
    x, y, train, test = split(load(table.package, table.table), table.target, table.kind)
    searched, model = (
        SymbolicRegressor(validate=validate).fit(x[train], y[train]).model_
        for validate in (False, True)
    )
    sized = (model.with_size(entry.formula.size) for entry in model.front)
    fresh = [max(score(table.kind, y[test], each.predict(x[test])), 0) for each in sized]
    found = {"table": table.Index, "kind": table.kind}
    for name, chooser in (("search", searched), ("validation", model)):
        chosen = chooser.chosen
        found[f"score, {name}"], found[f"size, {name}"] = fresh[chosen], chooser.n_constants
        found[f"beaten, {name}"] = int(max(fresh[: chosen + 1]) > fresh[chosen] + CLEARLY)
    return found


def main():
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("--role", choices=ROLES, default="reporting")
    parser.add_argument("--kinds", nargs="+", choices=KINDS, default=["numeric", "yes/no", "count"])
    parser.add_argument("--log", type=Path)
    given = parser.parse_args()
    warnings.simplefilter("ignore")
    lines = given.log.read_text().splitlines() if given.log and given.log.exists() else []
    done = {found["table"]: found for found in map(json.loads, lines)}
    tables = pd.read_csv(DRAW, sep="\t").query("role == @given.role and kind in @given.kinds")
    for table in tables.drop(done, errors="ignore").itertuples():
        done[table.Index] = measure(table)
        if given.log:
            with given.log.open("a") as log:
                print(json.dumps(done[table.Index]), file=log)
    results = pd.DataFrame([done[index] for index in tables.index]).drop(columns="table")
    both = pd.concat([results, results.assign(kind="all")])
    print(both.groupby("kind", sort=False).mean().sort_index(axis=1).round(3).to_string())
    change = results["score, validation"] - results["score, search"]
    print(f"Change: {change.mean():+.4f} ± {change.sem():.4f}, and {change.min():+.3f} at worst")


if __name__ == "__main__":
    main()
