"""Rediscover known laws from generated rows.

    python benchmarks/laws.py FOLDER [--suites feynman srsd ...] [--halves odd even]

FOLDER holds FeynmanEquations.csv, feynman/BonusEquations.csv, feynman/units.csv,
srsd/expressions.yaml (FastSRB's list) and first_principles/ (PMLB's tables).

Each law gets 1,000 rows. Noise is a share of the target's root mean square, as in SRBench, or of
each value for every other pair of textbook laws. Laws are split by their row in their list, alike
in every suite: only odd rows were used in tuning. A run adds to the records, and skips the laws
that they hold.

A law is recovered *symbolically*, as in SRBench, if SymPy reduces the formula's ratio to it, or its
difference from it, to a constant, once the numbers in both are rounded. It is recovered
*numerically* if that ratio or difference is constant to six digits on new rows from wider ranges.

The laws of textbook_laws.txt have constants inside, which noise moves. So with noise the formula's
form is judged: it may have no more constants than the law, and they are first refitted without
noise.
"""

import argparse
import json
import signal
import time
import warnings
from dataclasses import dataclass, replace
from pathlib import Path

import numpy as np
import pandas as pd
import sympy
import yaml

from srtool import SymbolicRegressor
from srtool.columns import Column
from srtool.fitting.refit import refit
from srtool.formula.expression import without_guards
from srtool.formula.formula import Formula
from srtool.formula.parse import parse_formula
from srtool.formula.symbolic import to_sympy
from srtool.search.compiling import warm_up
from srtool.search.tuning import TUNING

ROWS = 1000
TOLERANCE = 1e-6
# A formula with more free constants may be a close approximation rather than the law.
MOST_CONSTANTS = 6
DIGITS = 3
SYMPY_SECONDS = 2
SUITES = ("feynman", "noisy", "bonus", "units", "srsd", "useless", "textbook", "textbook-noisy")
TEXTBOOK = Path(__file__).with_name("textbook_laws.txt")


@dataclass(frozen=True)
class Variable:
    name: str
    low: float
    high: float
    spacing: str = "uni"
    signed: bool = False

    def draw(self, generator, rows, widen):
        low, high = (self.low, self.high) if self.low < 0 else (self.low / widen, self.high * widen)
        if self.spacing == "int":
            return generator.integers(self.low, self.high, rows, endpoint=True).astype(float)
        if self.spacing == "log":
            sizes = np.exp(generator.uniform(np.log(low), np.log(high), rows))
            return sizes * generator.choice([-1, 1], rows) if self.signed else sizes
        return generator.uniform(low, high, rows)


@dataclass(frozen=True)
class Law:
    name: str
    number: int
    group: str
    text: str
    variables: tuple[Variable, ...]
    output: str = "y"
    noise: float = 0.0
    units: dict | None = None
    constants: dict | None = None

    @property
    def columns(self):
        return [Column(variable.name) for variable in self.variables]

    @property
    def formula(self):
        formula = parse_formula(self.text.replace("arcsin", "asin"), self.columns, self.constants)
        assert len(formula.free) == len(self.constants or ()), self.text
        return formula

    def rows(self, generator, count, widen=1.0):
        """Only rows on which the law has a value."""
        x = np.column_stack([v.draw(generator, 20 * count, widen) for v in self.variables])
        y = self.formula.evaluate(x)
        kept = np.flatnonzero(np.isfinite(y))[:count]
        return x[kept], y[kept]


def listed(path, group):
    table = pd.read_csv(path, encoding="utf-8-sig").dropna(subset="Formula")
    for number, (_, row) in enumerate(table.iterrows(), start=1):
        variables = tuple(
            Variable(row[f"v{k}_name"], row[f"v{k}_low"], row[f"v{k}_high"])
            for k in range(1, 11)
            if isinstance(row[f"v{k}_name"], str)
        )
        name = f"B{number}" if group == "bonus" else row.Filename
        yield Law(name, number, group, row.Formula, variables, row.Output)


def textbook_laws():
    lines = (line for line in TEXTBOOK.read_text().splitlines() if not line.startswith("#"))
    for number, line in enumerate(lines, start=1):
        field, name, text, values, ranges = line.split(" | ")
        variables = tuple(
            Variable(symbol, float(low), float(high), *spacing)
            for symbol, low, high, *spacing in map(str.split, ranges.split(", "))
        )
        constants = {k: float(v) for k, v in (pair.split("=") for pair in values.split())}
        group = field if field == "laboratory" else "laws"
        yield Law(name, number, group, text, variables, constants=constants)


def with_units(law, path):
    table = pd.read_csv(path, encoding="utf-8-sig").set_index("Variable")
    spellings = {"m": "m", "s": "s", "kg": "kg", "T": "K", "V": "V"}

    def unit(name):
        powers = table.loc[[name]].iloc[0]
        return "*".join(f"{u}^{powers[k]:g}" for k, u in spellings.items() if powers[k]) or "1"

    units = {variable.name: unit(variable.name) for variable in law.variables}
    return replace(law, group="all", units={**units, "y_": unit(law.output)})


def realistic(law, entry):
    variables = tuple(
        Variable(
            name,
            *map(float, v["sample_range"][:2]),
            v["sample_type"][0],
            "neg" in v["sample_type"][1],
        )
        for name, v in entry["vars"].items()
        if name != "v0"
    )
    text = entry["prepared"].replace("neg(", "(-1)*(").replace("3.1415926535897", "pi")
    return Law(law.name, law.number, entry["difficulty"], text, variables)


def with_useless_inputs(law):
    """As in SRSD: each spans two decades of some size, may change sign, and stands anywhere."""
    generator, variables = np.random.default_rng(law.number), list(law.variables)
    for name in ("d1", "d2"):
        size = 10.0 ** generator.integers(-32, 33)
        extra = Variable(name, size / 10, size * 10, "log", bool(generator.integers(2)))
        variables.insert(generator.integers(len(variables) + 1), extra)
    return replace(law, variables=tuple(variables))


def suite(name, folder):
    if name.startswith("textbook"):
        return [replace(law, noise=0.01 * (name != "textbook")) for law in textbook_laws()]
    feynman = list(listed(folder / "FeynmanEquations.csv", "feynman"))
    bonus = list(listed(folder / "feynman/BonusEquations.csv", "bonus"))
    if name in ("srsd", "useless"):
        entries = yaml.safe_load((folder / "srsd/expressions.yaml").read_text())
        laws = [realistic(law, entries[law.name]) for law in feynman + bonus]
        return laws if name == "srsd" else list(map(with_useless_inputs, laws))
    if name == "units":
        return [with_units(law, folder / "feynman/units.csv") for law in feynman + bonus]
    if name == "noisy":
        return [replace(law, noise=0.01) for law in feynman]
    return feynman if name == "feynman" else bonus


def is_numerically_equal(formula, law, generator):
    x, true = law.rows(generator, 300, widen=1.15)
    with np.errstate(all="ignore"):
        found = formula.evaluate(x)
        difference, ratio = found - true, (found / true)[true != 0]
        sizes = np.maximum(np.abs(true), 1e-300)
        misses = (
            np.abs(difference - np.median(difference)) / sizes,
            np.abs(ratio / np.median(ratio) - 1),
        )
        return any(np.quantile(miss, 0.9) < TOLERANCE for miss in misses)


def is_symbolically_equal(formula, law):
    signs = {
        sympy.Symbol(v.name): sympy.Symbol(
            v.name, real=True, positive=(v.low >= 0 and not v.signed) or None
        )
        for v in law.variables
    }
    found, true = (to_sympy(f, law.columns).doit().xreplace(signs) for f in (formula, law.formula))
    x, y = law.rows(np.random.default_rng(0), 300)
    with np.errstate(all="ignore"):
        # SymPy is asked only about formulas that are near enough to have a chance.
        if not np.nanmedian(np.abs(formula.evaluate(x) / y - 1)) < 0.05:
            return False

    def give_up(*_):
        raise TimeoutError

    def rounded(expression):
        expression = expression.evalf()
        return expression.xreplace(
            {n: sympy.Rational(f"{float(n):.{DIGITS}g}") for n in expression.atoms(sympy.Float)}
        )

    def inside(expression):
        """Rounded only in exponents and in the arguments of functions."""
        expression = expression.evalf().replace(
            sympy.Pow, lambda base, power: base ** rounded(power)
        )
        return expression.replace(
            lambda part: part.is_Function and len(part.args) == 1,
            lambda call: call.func(rounded(call.args[0].expand())),
        )

    signal.signal(signal.SIGVTALRM, give_up)
    signal.setitimer(signal.ITIMER_VIRTUAL, SYMPY_SECONDS)
    try:
        if rounded(found) == rounded(true) or is_proportional(
            inside(found) ** 2 / inside(true) ** 2
        ):
            return True
        tests = (rounded(found) / rounded(true), rounded(found) - rounded(true))
        return any(not sympy.simplify(test).free_symbols for test in tests)
    except (TimeoutError, sympy.polys.polyerrors.BasePolynomialError):
        return False
    finally:
        signal.setitimer(signal.ITIMER_VIRTUAL, 0)


def is_proportional(ratio):
    """Whether top and bottom multiply out to the same terms, in one proportion to three digits."""
    top, bottom = (
        sympy.expand(side).as_coefficients_dict() for side in sympy.fraction(sympy.together(ratio))
    )
    if top.keys() != bottom.keys():
        return False
    shares = np.array([float(top[term] / bottom[term]) for term in top])
    return bool(np.abs(shares / shares[0] - 1).max() < 5 * 10.0**-DIGITS)


def judged(formula, law, generator):
    formula = Formula(without_guards(formula.expression), formula.constants)
    is_form = bool(law.constants and law.noise)
    most = len(law.constants) if is_form else max(MOST_CONSTANTS, len(law.constants or ()))
    is_short = bool(formula.inputs) and len(formula.free) <= most
    if is_short and is_form:
        x, y = law.rows(np.random.default_rng([0, law.number]), ROWS)
        formula = refit(formula, x, y, 1 / (y**2 + 1e-4 * np.mean(y**2)), steps=500)[0]
        is_short = is_numerically_equal(formula, law, generator)
    return {
        "numeric": bool(is_short and is_numerically_equal(formula, law, generator)),
        "symbolic": bool(is_short and is_symbolically_equal(formula, law)),
    }


def attempt(law, effort, seed):
    generator = np.random.default_rng([seed, law.number])
    x, y = law.rows(generator, ROWS)
    sizes = y if law.constants and law.number % 4 > 1 else np.sqrt(np.mean(y**2))
    y = y + law.noise * sizes * generator.standard_normal(len(y))
    regressor = SymbolicRegressor(effort=effort, random_state=seed, n_jobs=1, units=law.units)
    start = time.process_time()
    regressor.fit(pd.DataFrame(x, columns=[v.name for v in law.variables]), pd.Series(y, name="y_"))
    cpu, model = time.process_time() - start, regressor.model_
    return {
        "cpu": cpu,
        **judged(model.entry.formula, law, generator),
        "formula": model.formula_text,
    }


def measured_tables(folder, effort, seed):
    """PMLB's `first_principles` tables are few, and are judged by reading their formulas."""
    for path in sorted((folder / "first_principles").glob("*.tsv.gz")):
        table = pd.read_csv(path, sep="\t")
        regressor = SymbolicRegressor(effort=effort, random_state=seed, n_jobs=1)
        model = regressor.fit(table.drop(columns="target"), table.target).model_
        name = path.name.removeprefix("first_principles_").removesuffix(".tsv.gz")
        print(f"{name:14} R² {model.entry.train_r2:.5f}  {model.formula_text}", flush=True)


def main():
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("folder", type=Path)
    parser.add_argument(
        "--suites", nargs="+", choices=[*SUITES, "first_principles"], default=SUITES
    )
    parser.add_argument("--halves", nargs="+", choices=["odd", "even"], default=["odd"])
    parser.add_argument("--only", nargs="+", help="the laws to run, by name")
    parser.add_argument("--every", type=int, default=1, help="run every so many laws of a half")
    parser.add_argument("--groups", nargs="+", help="the groups to run, such as hard")
    parser.add_argument("--effort", default="normal")
    parser.add_argument("--seed", type=int, default=0)
    parser.add_argument("--records", type=Path, default=Path("results/laws.jsonl"))
    parser.add_argument("--without", nargs="+", default=(), help="moves of the search to skip")
    arguments = parser.parse_args()
    TUNING.skipped = frozenset(arguments.without)
    warnings.simplefilter("ignore")
    warm_up()
    arguments.records.touch()
    records = [json.loads(line) for line in arguments.records.read_text().splitlines()]
    done = {(record["suite"], record["law"]) for record in records}
    for name in arguments.suites:
        if name == "first_principles":
            measured_tables(arguments.folder, arguments.effort, arguments.seed)
            continue
        for law in suite(name, arguments.folder):
            half = "odd" if law.number % 2 else "even"
            is_wanted = half in arguments.halves and law.name in (arguments.only or [law.name])
            is_wanted &= law.group in (arguments.groups or [law.group])
            is_wanted &= (law.number - 1) // 2 % arguments.every == 0
            if is_wanted and (name, law.name) not in done:
                record = {"suite": name, "group": law.group, "half": half, "law": law.name}
                records.append(record | attempt(law, arguments.effort, arguments.seed))
                with arguments.records.open("a") as file:
                    print(json.dumps(records[-1]), file=file)
    if records:
        groups = pd.DataFrame(records).groupby(["suite", "group", "half"])
        summary = groups.agg(
            laws=("law", "size"),
            symbolic=("symbolic", "sum"),
            numeric=("numeric", "sum"),
            cpu=("cpu", "mean"),
        )
        print(summary.round(1).to_string())


if __name__ == "__main__":
    main()
