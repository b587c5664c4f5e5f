"""Candidate fits per second and peak memory: both back ends, and one eager model at a time.

    python benchmarks/backends.py                # add --device gpu to insist on a GPU

A fit is 20 steps of Adam on a seeded random sum of 1 to 6 constituents. Each cell runs in its own
process, so that its memory is its own, and is timed after a first call that compiles.
"""

import argparse
import json
import resource
import subprocess
import sys
import time
from collections.abc import Callable

import numpy as np

from srtool.fitting.backend import Data, Schedule
from srtool.fitting.opening import open_backend
from srtool.fitting.tape import Batch, FormulaTape
from srtool.formula.expression import Call, Input, Node, Product, Ref, Sum
from srtool.formula.formula import Constant, Formula

PATHS = ("naive", "tensorflow", "cpu")
SCHEDULE = Schedule(20, "adam")
INPUTS = 5
COMPARED = 12
LEAST_SECONDS = 2.0
Fitter = Callable[[], np.ndarray]


def random_formula(seed: int) -> Formula:
    """Seeds that follow each other have 1, 2, ... 6 constituents, so any six have the mean size."""
    rng, terms = np.random.default_rng(seed), [Ref(0)]
    for k in range(1, 3 * (seed % 6 + 1), 3):
        line = Sum((Product((Ref(k), Input(int(rng.integers(INPUTS))))), Ref(k + 1)))
        function = str(rng.choice(["sin", "tanh", "exp", "gauss", "hinge"]))
        terms.append(Product((Ref(k + 2), Call(function, line))))
    return Formula(Sum(tuple(terms)), tuple(map(Constant, rng.normal(0, 0.5, 3 * len(terms) - 2))))


def batched(path: str, device: str, formulas: list[Formula], data: Data) -> tuple[Fitter, str]:
    backend = open_backend(path, device if path == "tensorflow" else "cpu")
    leaves = {Input(k): k for k in range(INPUTS)}
    tapes = [FormulaTape(formula, leaves).code for formula in formulas]
    backend.fit(Batch.of(tapes), data, Schedule(0, "adam"))
    return lambda: backend.fit(Batch.of(tapes), data, SCHEDULE), backend.device


def naive(device: str, formulas: list[Formula], data: Data) -> tuple[Fitter, str]:
    """The plain way to write it: a variable, a gradient tape and Adam, for each model in turn."""
    name = open_backend("tensorflow", device).device
    import tensorflow as tf

    placement = "/GPU:0" if name.startswith("TensorFlow on GPU") else "/CPU:0"
    with tf.device(placement):
        x = [tf.constant(column, tf.float32) for column in data.columns]
        y = tf.constant(data.response, tf.float32)
    functions = {"sin": tf.sin, "tanh": tf.tanh, "exp": tf.exp, "hinge": tf.nn.relu}
    functions["gauss"] = lambda u: tf.exp(-tf.square(u))

    def evaluate(node: Node, values: list) -> tf.Tensor:
        match node:
            case Ref(index):
                return values[index]
            case Input(index):
                return x[index]
            case Sum((first, *rest)):
                return sum((evaluate(term, values) for term in rest), evaluate(first, values))
            case Product((left, right)):
                return evaluate(left, values) * evaluate(right, values)
        return functions[node.function](evaluate(node.argument, values))

    def fit(formula: Formula) -> float:
        values = tf.Variable(formula.values, dtype=tf.float32)
        mean, variance, least = 0.0, 0.0, np.inf
        for age in range(1, SCHEDULE.steps + 2):
            with tf.GradientTape() as tape:
                loss = tf.reduce_mean(
                    tf.square(y - evaluate(formula.expression, tf.unstack(values)))
                )
            slope, least = tape.gradient(loss, values), min(least, float(loss))
            mean, variance = 0.9 * mean + 0.1 * slope, 0.999 * variance + 0.001 * slope**2
            size = tf.sqrt(variance / (1 - 0.999**age)) + 1e-8
            values.assign_sub(SCHEDULE.learning_rate / (1 - 0.9**age) * mean / size)
        return least * len(data.response)

    def fit_all(models: list[Formula] = formulas) -> np.ndarray:
        with tf.device(placement):
            return np.array([fit(formula) for formula in models])

    fit_all(formulas[:1])
    return fit_all, name


def measure(path: str, device: str, rows: int, population: int) -> dict:
    x = np.random.default_rng(0).normal(size=(INPUTS, rows))
    data = Data(x, np.sin(2 * x[0]) + x[1] * x[2], np.ones(rows))
    # Paths that take one formula at a time need only enough of them to time.
    count = population if path == "tensorflow" else COMPARED
    formulas = [random_formula(seed) for seed in range(count)]
    if path == "naive":
        fit, name = naive(device, formulas, data)
    else:
        fit, name = batched(path, device, formulas, data)
    fits, wall, processor = 0, time.perf_counter(), time.process_time()
    while time.process_time() - processor < LEAST_SECONDS and time.perf_counter() - wall < 10:
        losses = fit()
        fits += len(losses)
    # A GPU's work does not show in the processor's time, and other jobs show in the wall clock's.
    on_gpu = name.startswith("TensorFlow on GPU")
    seconds = time.perf_counter() - wall if on_gpu else time.process_time() - processor
    peak = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss
    memory = f"{peak / (2**20 if sys.platform == 'darwin' else 2**10):,.0f} MiB"
    if on_gpu:
        used = sys.modules["tensorflow"].config.experimental.get_memory_info("GPU:0")["peak"]
        memory += f" + {used / 2**20:,.0f} MiB of GPU"
    return {
        "rate": fits / seconds,
        "memory": memory,
        "device": name,
        "loss": losses[:COMPARED].mean(),
    }


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("--device", choices=["auto", "cpu", "gpu"], default="auto")
    parser.add_argument("--rows", type=int, nargs="+", default=[250, 10_000, 1_000_000])
    parser.add_argument("--population", type=int, default=256, help="formulas in a batch")
    parser.add_argument("--cell", choices=PATHS, help=argparse.SUPPRESS)
    options = parser.parse_args()
    if options.cell:
        print(
            json.dumps(measure(options.cell, options.device, options.rows[0], options.population))
        )
        return
    print("| Rows | Path | Device | Fits a second | Against naive | Peak memory | Mean error |")
    print("|---:|---|---|---:|---:|---:|---:|")
    for rows in options.rows:
        cells = {}
        for path in PATHS:
            command = [sys.executable, __file__, f"--cell={path}", f"--rows={rows}"]
            command += [f"--device={options.device}", f"--population={options.population}"]
            cell = cells[path] = json.loads(subprocess.check_output(command))
            print(
                f"| {rows:,} | {path} | {cell['device']} | {cell['rate']:,.1f} "
                f"| {cell['rate'] / cells['naive']['rate']:,.1f}× | {cell['memory']} "
                f"| {cell['loss'] / rows:.4f} |",
                flush=True,
            )


if __name__ == "__main__":
    main()
