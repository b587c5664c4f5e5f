"""Differential equations on five real experiments, and the time of a fit beside an ordinary one.

    python benchmarks/dynamics.py FOLDER [NAME ...]

FOLDER has the tables that docs/dynamics.md lists.
"""

import sys
import time
import warnings
from pathlib import Path

import numpy as np
import pandas as pd
from scipy.integrate import solve_ivp
from scipy.signal import find_peaks

from srtool import SrtoolWarning, SymbolicDynamics, SymbolicRegressor
from srtool.model.system_lines import system_lines

PINENE = """d(pinene)/d(t) = -(k1 + k2)*pinene; d(dipentene)/d(t) = k1*pinene
d(alloocimene)/d(t) = k2*pinene - (k3 + k4)*alloocimene + k5*dimer
d(pyronene)/d(t) = k3*alloocimene; d(dimer)/d(t) = k4*alloocimene - k5*dimer"""
SIR = "d(S)/d(t) = -b*S*in_bed; d(in_bed)/d(t) = b*S*in_bed - g*in_bed"
# Both tanks overflow at 10 volts, and part of what the upper one spills reaches the lower.
TANKS = """d(upper)/d(t) = k4*pump - k1*sqrt(upper) - k5*max(upper - 10, 0)
d(level)/d(t) = k2*sqrt(upper) - k3*sqrt(level) + k6*max(upper - 10, 0) - 0.5*max(level - 10, 0)"""
# The file, its time, its columns, and the estimator's options.
EXPERIMENTS = {
    "pinene": ("alpha_pinene", "time", slice("pinene", "dimer"), {"formula": PINENE}),
    "influenza": ("school_influenza", "day", ["in_bed"], {"formula": SIR}),
    "lynx": ("lynx_hare", "year", ["hare", "lynx"], {}),
    "pendulum": ("pendulum", "time", ["angle"], {}),
    "tanks": ("cascaded_tanks", "time", ["level", "pump"], {"states": ["level"]}),
    "typed-tanks": ("cascaded_tanks", "time", ["level", "pump"], {"formula": TANKS}),
}


def experiment(folder, file, clock, columns, options):
    table = pd.read_csv(folder / f"{file}.csv")
    train = table[table["split"] == "train"] if "split" in table else table
    dynamics = SymbolicDynamics(**options).fit(train.loc[:, columns], train[clock])
    print(*system_lines(dynamics.model_), sep="\n")
    if "split" in table:
        test = table[table["split"] == "test"]
        level = dynamics.simulate([test["level"].iloc[0]], test[clock], test)[:, 0]
        print(f"Test RMSE: {np.sqrt(np.mean((level - test['level']) ** 2)):.3f}")
    elif not options:
        times = np.linspace(table[clock].min(), table[clock].max(), 5000)
        peaks = find_peaks(dynamics.simulate({}, times)[:, 0])[0]
        print(f"Time between simulated peaks: {np.diff(times[peaks]).mean():.3g}")


def seconds(estimator, *data):
    began = time.process_time()
    estimator.fit(*data)
    return time.process_time() - began


def speed():
    """The ordinary fit explains one state by the time and the other state."""
    times = np.linspace(0, 20, 500)
    systems = {
        "predation": lambda _, y: [y[0] * (1.1 - 0.4 * y[1]), y[1] * (0.1 * y[0] - 0.6)],
        "van der Pol": lambda _, y: [y[1], 2 * (1 - y[0] ** 2) * y[1] - y[0]],
    }
    SymbolicDynamics().fit(np.exp(-times[:30]), times[:30])  # loads the kernels
    for name, rates in systems.items():
        x = solve_ivp(rates, (0, 20), [3, 1.5], t_eval=times, rtol=1e-8).y.T
        x *= np.random.default_rng(0).normal(1, 0.05, x.shape)
        own = seconds(SymbolicDynamics(), x, times)
        ordinary = seconds(SymbolicRegressor(), np.column_stack([times, x[:, 0]]), x[:, 1])
        print(f"{name}: {own:.2f} s, which is {own / ordinary:.2f} times an ordinary fit")


if __name__ == "__main__":
    warnings.simplefilter("ignore", SrtoolWarning)
    for name in sys.argv[2:] or [*EXPERIMENTS, "speed"]:
        print(f"\n== {name}", flush=True)
        speed() if name == "speed" else experiment(Path(sys.argv[1]), *EXPERIMENTS[name])
