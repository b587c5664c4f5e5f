"""Constants by group: recovery of shared laws, coverage of intervals, and cost.

    python benchmarks/groups.py laws FOLDER [--noise 0 0.01] [--seeds 0 1]
    python benchmarks/groups.py real FOLDER
    python benchmarks/groups.py coverage [--draws 150]
    python benchmarks/groups.py cost

FOLDER holds `class_sr/ClassEquations.csv`, the eight laws of Class SR (Tenachi et al. 2024), and a
folder for each real family, with one file a group. A law has ten groups of 100 rows, and noise is
a share of each group's root mean square. It is *recovered* if the form that was found, refitted,
matches ten fresh groups without noise to six digits, and has at most one constant more than the
law has constants and numbers.
"""

import argparse
import re
import time
import warnings
from collections import defaultdict
from collections.abc import Iterator
from itertools import takewhile
from pathlib import Path

import numpy as np
import pandas as pd

from srtool import SymbolicRegressor
from srtool.columns import Column, encode
from srtool.fitting.problem import Problem
from srtool.formula.parse import parse_formula
from srtool.formula.printing.text import formula_lines
from srtool.given.candidates import fit_candidate
from srtool.given.plan import Candidate, Plan
from srtool.inference import Bounds
from srtool.model.model import Model

GROUPS, ROWS = 10, 100


def fitted(table: pd.DataFrame, **options: object) -> Model:
    regressor = SymbolicRegressor(n_jobs=1, **options)
    return regressor.fit(table.drop(columns="y"), table["y"]).model_


def form_text(model: Model) -> str:
    lines = takewhile(bool, formula_lines(model.formula, model.columns, "y"))
    return " ".join(line.strip() for line in lines)


def law_rows(law: pd.Series, noise: float, random: np.random.Generator) -> pd.DataFrame:
    """Symbols of the type `var` change from row to row, and the others from group to group."""
    table = pd.DataFrame({"group": np.repeat(np.arange(GROUPS), ROWS)})
    inputs = []
    for k in range(1, 5):
        if isinstance(name := law[f"v{k}_name"], str):
            is_input = law[f"v{k}_type"] == "var"
            size = len(table) if is_input else GROUPS
            drawn = random.uniform(law[f"v{k}_low"], law[f"v{k}_high"], size)
            table[name] = drawn if is_input else drawn[table["group"]]
            inputs += [name] * is_input
    formula = parse_formula(law["Formula"], [Column(name) for name in table])
    y = formula.evaluate(table.to_numpy()).reshape(GROUPS, ROWS)
    y += noise * np.sqrt((y**2).mean(axis=1, keepdims=True)) * random.normal(size=y.shape)
    return table[["group", *inputs]].assign(y=y.ravel())


def is_recovered(model: Model, law: pd.Series, fresh: pd.DataFrame) -> bool:
    form, groups = model.estimates.form, model.estimates.groups
    numbers = re.findall(r"(?<![*\w.])\d[\d.]*|(?<=[^*]\*)\d[\d.]*", law["Formula"])
    if groups is None or form.size > law["# spe"] + len(numbers) + 1:
        return False
    problem = Problem(model.columns, encode(fresh, model.columns), fresh["y"].to_numpy())
    varying = {variation.name for variation in groups.variation}
    shared = {i for i, constant in enumerate(form.constants) if constant.name not in varying}
    candidate = Candidate("", form, Bounds.none(form.size), shared=shared)
    seeds = [np.array([e.value for e in curve.constants]) for curve in groups.curves]
    again = fit_candidate(candidate, Plan((), groups.column, "none"), problem, seeds)
    return bool(np.std(again.formula.evaluate(problem.x) - problem.y) < 1e-6 * problem.y.std())


def laws(folder: Path, noises: list[float], seeds: list[int], only: list[int]) -> None:
    listed = pd.read_csv(folder / "class_sr/ClassEquations.csv", sep=";")
    print("| Law | Noise | Seed | Recovered | Form | CPU s |\n|---|---|---|---|---|---|")
    for noise in noises:
        hits = []
        for _, law in listed[listed["Number"].isin(only)].iterrows():
            for seed in seeds:
                random, began = np.random.default_rng([seed, law["Number"]]), time.process_time()
                model = fitted(law_rows(law, noise, random), by="group", random_state=seed)
                seconds = time.process_time() - began
                hits.append(is_recovered(model, law, law_rows(law, 0, random)))
                cells = law["Formula"], noise, seed, hits[-1], form_text(model), f"{seconds:.1f}"
                print("|", " | ".join(map(str, cells)), "|", flush=True)
        print(f"| All | {noise} | | {sum(hits)} of {len(hits)} | | |")


def real(folder: Path) -> None:
    print("| Family | Groups | Form | Training R² | CPU s |\n|---|---|---|---|---|")
    for family in sorted({path.parent for path in folder.glob("*/data_*.csv")}):
        views = [pd.read_csv(path) for path in sorted(family.glob("data_*.csv"))]
        named = (v.iloc[:, [0, -1]].set_axis(["x", "y"], axis=1) for v in views)
        table = pd.concat([v.assign(group=k) for k, v in enumerate(named)], ignore_index=True)
        began = time.process_time()
        model = fitted(table, by="group")
        scores = f"{model.entry.train_r2:.3f} | {time.process_time() - began:.1f}"
        print(f"| {family.name} | {len(views)} | `{form_text(model)}` | {scores} |", flush=True)


def decays(groups: int, rows: int, random: np.random.Generator) -> tuple[pd.DataFrame, dict]:
    """Exponential decays with log-normal constants, and their true values by name."""
    size, rate = 10 * random.lognormal(0, 0.2, groups), 0.5 * random.lognormal(0, 0.3, groups)
    group, t = np.repeat(np.arange(groups), rows), np.tile(np.linspace(0, 6, rows), groups)
    y = size[group] * np.exp(-rate[group] * t) + random.normal(0, 0.5, len(t))
    truth = {"A": size, "k": rate, "half_life": np.log(2) / rate}
    return pd.DataFrame({"group": group, "t": t, "y": y}), truth


def covered(random: np.random.Generator) -> Iterator[tuple[str, bool]]:
    """For one draw of each experiment, whether each 95% interval holds the truth.

    Starting values only save time.
    """
    for groups, rows in ((3, 8), (6, 5), (20, 4)):
        name = f"{groups} groups of {rows}" + ", pooled" * (groups > 3)
        table, truth = decays(groups, rows, random)
        model = fitted(table, model="exponential", by="group", start={"k": 1})
        for curve in model.estimates.groups.curves:
            for kind, estimates in (("constants", curve.constants), ("derived", curve.derived)):
                for e in estimates:
                    yield f"{name}: {kind}", e.low <= truth[e.name][int(curve.level)] <= e.high
        new = decays(10, 2, random)[0].assign(group="new", t=np.tile([0.0, 6.0], 10))
        lower, upper = model.predict_interval(new, 0.95)
        for hit in (lower <= new["y"]) & (new["y"] <= upper):
            yield f"{name}: rows of a new group", hit

    def signal(conc: np.ndarray) -> np.ndarray:
        return 0.05 + 2.5 / (1 + (30 / conc) ** 1.1)

    standards, unknowns = np.repeat(np.geomspace(1, 1000, 8), 2), np.geomspace(5, 200, 6)
    for family, noise in (("normal", lambda y: 0.04), ("relative", lambda y: 0.04 * y)):
        plate, read = (random.normal(y, noise(y)) for y in map(signal, (standards, unknowns)))
        model = fitted(
            pd.DataFrame({"conc": standards, "y": plate}),
            model="4pl",
            family=family,
            start={"ec50": 10, "hill": 1},
        )
        solved = model.solve(pd.DataFrame({"y": read}), "conc", 0.95)
        for hit in (solved["lower"] <= unknowns) & (unknowns <= solved["upper"]):
            yield f"16 standards, {family} errors: solved unknowns", hit
        lower, upper = model.confidence_interval(pd.DataFrame({"conc": unknowns}), 0.95)
        for hit in (lower <= signal(unknowns)) & (signal(unknowns) <= upper):
            yield f"16 standards, {family} errors: the curve", hit


def coverage(draws: int) -> None:
    hits = defaultdict(list)
    for seed in range(draws):
        for name, hit in covered(np.random.default_rng(seed)):
            hits[name].append(hit)
    print("| 95% intervals for | Intervals | Cover |\n|---|---|---|")
    for name, each in hits.items():
        print(f"| {name} | {len(each):,} | {np.mean(each):.1%} |")


def cost() -> None:
    print("| Groups of 8 rows | CPU s |\n|---|---|")
    for groups in (10, 100, 1000):
        table, began = decays(groups, 8, np.random.default_rng(0))[0], time.process_time()
        fitted(table, model="exponential", by="group")
        if groups > 10:  # The first fit loads the kernels.
            print(f"| {groups:,} | {time.process_time() - began:.2f} |")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("what", choices=["laws", "real", "coverage", "cost"])
    parser.add_argument("folder", type=Path, nargs="?")
    parser.add_argument("--noise", type=float, nargs="+", default=[0, 0.01])
    parser.add_argument("--seeds", type=int, nargs="+", default=[0, 1])
    parser.add_argument("--laws", type=int, nargs="+", default=list(range(1, 9)))
    parser.add_argument("--draws", type=int, default=150)
    given = parser.parse_args()
    warnings.simplefilter("ignore")
    match given.what:
        case "laws":
            laws(given.folder, given.noise, given.seeds, given.laws)
        case "real":
            real(given.folder)
        case "coverage":
            coverage(given.draws)
        case "cost":
            cost()


if __name__ == "__main__":
    main()
