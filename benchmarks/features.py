"""Wall time of every feature, through the command and through Python, at three sizes.

    python benchmarks/features.py [FEATURE ...] [--rows 30 1000 100000] [--against CHECKOUT]

Run it on an idle machine. A command reads, fits, validates and writes the report on all cores, and
stands beside the same command of another checkout, if that has the feature. In Python, an
estimator's `fit` on one core stands beside a peer's. The peers of the typed, template, grouped and
dynamics features are given the true form, and starts within 20% of the truth.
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
from typing import NamedTuple

import numpy as np
import pandas as pd
from scipy.integrate import odeint
from scipy.optimize import curve_fit
from scipy.special import expit
from sklearn.ensemble import HistGradientBoostingClassifier, HistGradientBoostingRegressor
from statsmodels.duration.hazard_regression import PHReg
from statsmodels.tsa.holtwinters import ExponentialSmoothing
from threadpoolctl import threadpool_limits

import srtool
from srtool.search.compiling import warm_up

ROOT = Path(__file__).resolve().parents[1]
ROWS_A_GROUP, SEASON = 10, 12
SATURATION = "v*a/(k + a)"


class Feature(NamedTuple):
    """`table` takes a generator and the rows. `own` and `peer` fit that table, whose last column
    is `y`, and `flags` are the command's.
    """

    table: Callable
    flags: list[str]
    own: Callable
    peer: Callable


def with_target(draw):
    """Five inputs, and a target that `draw` makes from a curved predictor in three of them."""

    def table(rng, rows):
        x = pd.DataFrame(rng.uniform(0.2, 4, (rows, 5)), columns=list("abcde"))
        return x.assign(y=draw(rng, np.log(x.a) + 0.4 * np.tanh(x.b - 2) * x.c))

    return table


def fit(estimator, table):
    return estimator.fit(table.drop(columns="y"), table.y)


def searched(family, draw, loss="squared_error"):
    own = partial(fit, srtool.SymbolicRegressor(family=family))
    peer = partial(fit, HistGradientBoostingRegressor(loss))
    return Feature(with_target(draw), ["--family", family], own, peer)


def classes(flags, edges, **options):
    table = with_target(lambda rng, eta: np.digitize(2 * eta + rng.logistic(size=len(eta)), edges))
    own = partial(fit, srtool.SymbolicClassifier(**options))
    return Feature(table, flags, own, partial(fit, HistGradientBoostingClassifier()))


def saturating(rng, rows, groups=1, wave=0.0):
    a, b, group = *rng.uniform(0.2, 8, (2, rows)), np.arange(rows) % groups
    top = rng.normal(5, 0.4, groups)[group]
    y = rng.normal(top * a / (2 + a) + wave * np.sin(b), 0.15)
    return pd.DataFrame({"a": a, "b": b, "group": [f"g{k}" for k in group], "y": y})


def saturation_fit(table):
    return curve_fit(lambda a, v, k: v * a / (k + a), table.a.values, table.y.values, (6, 2.4))


def template_fit(table):
    def curve(x, v, k, height, rate, phase):
        return v * x[0] / (k + x[0]) + height * np.sin(rate * x[1] + phase)

    return curve_fit(curve, table[["a", "b"]].values.T, table.y.values, (6, 2.4, 1.2, 1.1, 0))


def lifetimes(rng, rows):
    table = with_target(lambda rng, eta: rng.weibull(1.5, rows) * np.exp(-eta))(rng, rows)
    return table.assign(event=(table.y < 1.5) * 1, y=table.y.clip(upper=1.5))


def series(rng, rows):
    hours = np.arange(rows)
    level = rng.normal(0, 0.1, rows).cumsum() + 3 * np.sin(2 * np.pi * hours / SEASON)
    return pd.DataFrame({"y": rng.normal(level, 0.5)})


def spring(times, stiffness, damping, *start):
    return odeint(lambda s, _: (s[1], -stiffness * np.sin(s[0]) - damping * s[1]), start, times)


def swings(rng, rows):
    times = np.linspace(0, 12, rows)
    states = rng.normal(spring(times, 1.7, 0.2, 2.0, 0.0), 0.02)
    return pd.DataFrame(states, columns=["x", "y"]).assign(time=times)


FEATURES = {
    "normal": searched("normal", lambda rng, eta: rng.normal(eta, 0.4)),
    "count": searched("count", lambda rng, eta: rng.poisson(np.exp(eta)), "poisson"),
    "amount": searched(
        "amount", lambda rng, eta: rng.gamma(rng.poisson(np.exp(eta)), 3), "poisson"
    ),
    "relative": searched("relative", lambda rng, eta: rng.gamma(20, np.exp(eta)), "gamma"),
    "proportion": searched("proportion", lambda rng, eta: rng.beta(20 * expit(eta), 10)),
    "binary": classes([], [1]),
    "classes": classes(["--family", "classes"], [0, 2]),
    "ordinal": classes(["--family", "ordinal"], [0, 1, 2], family="ordinal"),
    "centiles": searched(
        "normal", lambda rng, eta: rng.normal(eta, 0.3 * np.exp(eta / 2))
    )._replace(flags=["--spread"], own=partial(fit, srtool.SymbolicRegressor(spread=True))),
    "survival": Feature(
        lifetimes,
        ["--event", "event"],
        lambda t: srtool.SymbolicSurvival().fit(t[list("abcde")], t[["event", "y"]]),
        lambda t: PHReg(t.y, t[list("abcde")], t.event).fit(),
    ),
    "typed": Feature(
        saturating,
        ["--formula", SATURATION],
        partial(fit, srtool.SymbolicRegressor(formula=SATURATION)),
        saturation_fit,
    ),
    "template": Feature(
        partial(saturating, wave=1.0),
        ["--formula", f"{SATURATION} + ?f(b)"],
        partial(fit, srtool.SymbolicRegressor(formula=f"{SATURATION} + ?f(b)")),
        template_fit,
    ),
    "grouped": Feature(
        lambda rng, rows: saturating(rng, rows, min(rows // ROWS_A_GROUP, 1000)),
        ["--formula", SATURATION, "--by", "group"],
        partial(fit, srtool.SymbolicRegressor(formula=SATURATION, by="group")),
        lambda table: [saturation_fit(rows) for _, rows in table.groupby("group")],
    ),
    "forecast": Feature(
        series,
        ["--horizon", "6"],
        lambda t: srtool.SymbolicForecaster(horizon=6).fit(t.y),
        lambda t: ExponentialSmoothing(t.y, seasonal="add", seasonal_periods=SEASON).fit(),
    ),
    "dynamics": Feature(
        swings,
        ["--states", "x,y"],
        lambda t: srtool.SymbolicDynamics().fit(t[["x", "y"]], t.time),
        lambda t: curve_fit(
            lambda *given: spring(*given).ravel(),
            t.time,
            t[["x", "y"]].values.ravel(),
            (1.9, 0.24, 2.2, 0.1),
        ),
    ),
}
# What is done with a saved model of that feature: the command's words, and the same in Python.
USES = {
    "predict": ("normal", ["predict", "MODEL", "FILE"], lambda m, t: m.predict(t)),
    "intervals": (
        "normal",
        ["predict", "MODEL", "FILE", "--interval", "0.9"],
        lambda m, t: m.predict_interval(t, 0.9),
    ),
    "solve": (
        "typed",
        ["predict", "MODEL", "FILE", "--solve", "a", "--interval", "0.9"],
        lambda m, t: m.solve(t, "a", 0.9),
    ),
    "report": ("normal", ["report", "MODEL", "FILE", "--out", "page"], None),
    "export": ("normal", ["export", "MODEL", "--format", "c"], lambda m, _: m.sympy()),
}


def seconds(work, *arguments):
    """A quick one is run again, so that imports are not counted."""
    for _ in range(2):
        start = time.perf_counter()
        work(*arguments)
        if (taken := time.perf_counter() - start) > 3:
            break
    return taken


def command_seconds(checkout, words):
    """None where another checkout refuses it."""
    start, command = time.perf_counter(), [sys.executable, "-m", "srtool", *words]
    environment = os.environ | {"PYTHONPATH": str(checkout)}
    done = subprocess.run(command, env=environment, capture_output=True, text=True)
    if done.returncode and checkout == ROOT:
        raise SystemExit(done.stderr)
    return None if done.returncode else time.perf_counter() - start


def beside(own, other):
    if own is None:
        return " | "
    return f"{own:.2g} | " + (f"{float(f'{own / other:.2g}'):g}" if other else "")


def measure(name, rows, checkouts):
    of, words, use = USES.get(name, (name, None, None))
    feature, file = FEATURES[of], f"{of}-{rows}.csv"
    table = feature.table(np.random.default_rng(rows), rows)
    table.to_csv(file, index=False, float_format="%.6g")
    if not words:
        # Before the commands, so that these find any further kernels compiled.
        with threadpool_limits(1):
            in_python = seconds(feature.own, table), seconds(feature.peer, table)
    target = ["--target", "y"] * (of != "dynamics")
    folders, commands = [f"{of}-{rows}-{k}" for k in range(len(checkouts))], []
    for checkout, folder in zip(checkouts, folders, strict=True):
        if not (words and Path(folder).exists()):
            taken = command_seconds(
                checkout, ["fit", file, *target, *feature.flags, "--out", folder]
            )
        if words:
            places = {"MODEL": folder, "FILE": file, "page": f"page-{folder}"}
            taken = command_seconds(checkout, [places.get(word, word) for word in words])
        commands.append(taken)
    if words:
        in_python = use and seconds(use, srtool.load(folders[0]), table), None
    cells = beside(*[*commands, None][:2]), beside(*in_python)
    print(f"| {name} | {rows:,} | {' | '.join(cells)} |", flush=True)


def main():
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("features", nargs="*", help=", ".join([*FEATURES, *USES]))
    parser.add_argument("--rows", type=int, nargs="+", default=[30, 1000, 100_000])
    parser.add_argument("--against", type=lambda text: [Path(text).resolve()], default=[])
    given = parser.parse_args()
    warm_up()
    warnings.simplefilter("ignore")
    print("| Feature | Rows | Command, s | Over the other's | Python, s | Over the peer's |")
    print("|---|--:|--:|--:|--:|--:|")
    with tempfile.TemporaryDirectory() as folder:
        os.chdir(folder)
        for name in given.features or [*FEATURES, *USES]:
            for rows in given.rows:
                measure(name, rows, [ROOT, *given.against])


if __name__ == "__main__":
    main()
