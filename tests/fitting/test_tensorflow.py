import gc
import re
import weakref
from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace

import numpy as np
import pytest

from srtool.fitting.backend import Data, Schedule
from srtool.fitting.cpu import CpuBackend
from srtool.fitting.opening import open_backend
from srtool.fitting.refit import jacobian, refit
from srtool.fitting.tape import FROZEN, Batch, FormulaTape
from srtool.formula.expression import Call, Clamp, Input, Level, Number, Power, Product, Ref, Sum
from srtool.formula.formula import Constant, Formula
from srtool.formula.functions import FUNCTIONS

X, Z = Input(0), Input(1)
ROWS = 300  # A whole chunk and a padded one.
PRECISIONS = pytest.mark.parametrize(("precise", "rtol"), [(True, 1e-9), (False, 2e-4)])
OPTIMISERS = pytest.mark.parametrize("optimiser", ["lm", "adam", "gd"])


@pytest.fixture(scope="module")
def backend():
    return open_backend("tensorflow")


def with_constants(expression, *values):
    return Formula(expression, tuple(map(Constant, values)))


def random_formula(rng):
    """Every kind of node, with shared and frozen constants, and a value on every row."""
    constants = []

    def constant():
        if constants and rng.random() < 0.15:
            return Ref(int(rng.integers(len(constants))))
        constants.append(Constant(rng.uniform(0.4, 1.2), frozen=bool(rng.random() < 0.15)))
        return Ref(len(constants) - 1)

    def positive(depth):
        return Sum((Product((constant(), Power(node(depth), Number(2)))), Number(0.5)))

    def node(depth):
        match rng.integers(6) if depth else None:
            case 0:
                return Sum(tuple(node(depth - 1) for _ in range(rng.integers(1, 4))))
            case 1:
                return Product((node(depth - 1), node(depth - 1)))
            case 2:
                return Power(positive(depth - 1), constant())
            case 3:
                return Clamp(node(depth - 1), -0.5, 0.6)
            case 4 | 5:
                # A penalty draws a step's argument to 0, where rounding decides its value.
                name = str(rng.choice([name for name in FUNCTIONS if name != "step"]))
                if FUNCTIONS[name].domain[1] < np.inf:
                    return Call(name, Product((Number(0.9), Call("tanh", node(depth - 1)))))
                if name in ("log", "sqrt", "inverse"):
                    return Call(name, positive(depth - 1))
                return Call(name, Sum((node(depth - 1), constant())))
        return Product((constant(), [X, Z, Level(2, 1)][rng.integers(3)]))

    terms = [Product((constant(), node(2))) for _ in range(rng.integers(1, 4))]
    return Formula(Sum((constant(), *terms)), tuple(constants))


def table(rows=ROWS):
    rng = np.random.default_rng(0)
    x = np.column_stack([rng.uniform(-1, 1, (rows, 2)), rng.integers(0, 2, rows)])
    y = np.sin(2 * x[:, 0]) + x[:, 1] * x[:, 2] + rng.normal(0, 0.3, rows)
    return x, y, rng.integers(0, 4, rows) / 1.5


def fit(backend, formulas, x, y, weights, schedule, penalty=0.0):
    leaves = {}
    tapes = [FormulaTape(formula, leaves) for formula in formulas]
    batch = Batch.of([tape.code for tape in tapes])
    batch.nodes["penalty"] = penalty
    before = batch.nodes.copy()
    losses = backend.fit(batch, Data(tapes[0].columns(x), y, np.sqrt(weights)), schedule)
    frozen = before["tie"] == FROZEN
    assert (batch.nodes[frozen] == before[frozen]).all()
    return [tape.fitted(batch[k]) for k, tape in enumerate(tapes)], losses, batch


def loss_of(formula, x, y, weights):
    return weights @ (y - formula.evaluate(x)) ** 2


FORMULAS = [random_formula(np.random.default_rng(seed)) for seed in range(80)]


@PRECISIONS
def test_values_agree_with_numpy(backend, precise, rtol):
    rows = table()
    _, losses, _ = fit(backend, FORMULAS, *rows, Schedule(0, "gd", precise=precise))
    np.testing.assert_allclose(losses, [loss_of(f, *rows) for f in FORMULAS], rtol=rtol / 10)


@PRECISIONS
def test_gradients_agree_with_the_cpu_kernels(backend, precise, rtol):
    x, y, weights = table()
    schedule = Schedule(1, "gd", learning_rate=1e-4, precise=precise)
    stepped, _, _ = fit(backend, FORMULAS, x, y, weights, schedule)
    for start, end in zip(FORMULAS, stepped, strict=True):
        downhill = 2 * (weights * (y - start.evaluate(x))) @ jacobian(start, x) / ROWS
        moved = (end.values - start.values)[start.free] / 1e-4
        np.testing.assert_allclose(moved, downhill, atol=rtol * max(1, *np.abs(downhill)))


@PRECISIONS
@OPTIMISERS
def test_fitted_losses_agree_with_the_cpu_back_end(backend, optimiser, precise, rtol):
    schedule = Schedule(3 if optimiser == "lm" else 30, optimiser, 0.0, 0.01, precise)
    _, losses, _ = fit(backend, FORMULAS, *table(), schedule, penalty=0.5)
    _, expected, _ = fit(CpuBackend(), FORMULAS, *table(), schedule, penalty=0.5)
    # Rounding can turn a long step at a kink, so a rare Levenberg–Marquardt path forks.
    forked = ~np.isclose(losses, expected, rtol=rtol, atol=0)
    assert forked.sum() <= (2 if optimiser == "lm" else 0)


@OPTIMISERS
def test_the_loss_is_that_of_the_values_returned_and_never_rises(backend, optimiser):
    rows = table()
    wild = Schedule(8, optimiser, learning_rate=30.0, precise=True)
    fitted, losses, _ = fit(backend, FORMULAS, *rows, wild)
    np.testing.assert_allclose(losses, [loss_of(f, *rows) for f in fitted], rtol=1e-6)
    assert (losses <= np.array([loss_of(f, *rows) for f in FORMULAS]) * (1 + 1e-12)).all()


@PRECISIONS
def test_functions_and_powers_agree_with_numpy_far_from_zero(backend, precise, rtol):
    formulas = [Formula(Call(name, X)) for name in FUNCTIONS]
    formulas += [Formula(Power(X, Number(p))) for p in (-3, -2, -0.5, 0, 1, 1.5, 2, 3)]
    formulas += [Formula(Call("hinge", Call("log", X))), Formula(Clamp(Call("log", X), 0, 1))]
    for point in (-9000.5, -7, -0.25, 0, 1e-3, 1, 40, 9000.5):
        x = np.array([[point]], dtype=float)
        schedule = Schedule(0, "gd", precise=precise)
        _, losses, _ = fit(backend, formulas, x, np.full(1, -2.0), np.ones(1), schedule)
        expected = np.array([(f.evaluate(x)[0] + 2) ** 2 for f in formulas])
        np.testing.assert_allclose(losses, np.where(expected < np.inf, expected, np.inf), rtol=rtol)


@OPTIMISERS
def test_a_formula_without_a_value_does_not_spoil_its_batch(backend, optimiser):
    broken = [
        with_constants(Call("log", Product((Ref(0), X))), -0.1),
        with_constants(Call("exp", Call("exp", Product((Ref(0), X)))), 30.1),
    ]
    schedule = Schedule(10, optimiser)
    fitted, losses, _ = fit(backend, broken + FORMULAS[:9], *table(), schedule)
    assert fitted[:2] == broken
    assert (losses[:2] == np.inf).all()
    alone, expected, _ = fit(backend, FORMULAS[:9], *table(), schedule)
    assert (fitted[2:], list(losses[2:])) == (alone, list(expected))


def test_a_kink_on_one_row_leaves_the_others_their_say(backend):
    x = np.arange(20.0)[:, None]
    start = with_constants(Call("sqrt", Product((Ref(0), X))), 1)
    assert refit(start, x, np.sqrt(3 * x[:, 0]), backend=backend)[0].values == pytest.approx([3])


@pytest.mark.parametrize("rows", [7, 256, 5000, 9000])
def test_shared_and_frozen_constants_are_recovered_in_float64(backend, rows):
    decay = Call("exp", Product((Ref(1), X)))
    expression = Sum((Product((Ref(0), decay)), Product((Ref(1), Z)), Ref(2)))
    truth = Formula(expression, (Constant(3.0), Constant(-0.7), Constant(5.0, frozen=True)))
    x = np.random.default_rng(1).uniform(0, 3, (rows, 2))
    fitted, loss = refit(truth.with_values([1, -0.1, 5]), x, truth.evaluate(x), backend=backend)
    np.testing.assert_allclose(fitted.values, truth.values, rtol=1e-9)
    assert loss < 1e-18


def test_lone_constants_lone_inputs_and_empty_batches_are_fitted(backend):
    x, y, weights = table()
    lone = [with_constants(Ref(0), 9.0), Formula(X), with_constants(Product((Ref(0), X)), 9.0)]
    fitted, losses, _ = fit(backend, lone, x, y, weights, Schedule(9, tolerance=0, precise=True))
    assert fitted[0].values == pytest.approx([np.average(y, weights=weights)])
    assert losses[1] == pytest.approx(loss_of(lone[1], x, y, weights))
    assert fitted[2].values == pytest.approx([(weights * y) @ x[:, 0] / (weights @ x[:, 0] ** 2)])
    assert len(backend.fit(Batch.of([]), Data(x.T.copy(), y, weights), Schedule(9))) == 0


def test_a_gpus_fixed_graph_agrees_on_a_batch_that_outgrows_the_least_sizes(backend):
    from srtool.fitting.tensorflow.backend import TensorFlowBackend
    from srtool.fitting.tensorflow.program import GPU_LAYOUT

    long = with_constants(
        Sum(tuple(Call("tanh", Product((Ref(k), X))) for k in range(40))),
        *np.linspace(-0.1, 0.1, 40),
    )
    # Two lanes need two blocks to load the columns.
    fixed = TensorFlowBackend("", "/CPU:0", replace(GPU_LAYOUT, tapes=8, lanes=2, rows=256))
    arguments = [long, *FORMULAS[:20]], *table(), Schedule(2, precise=True)
    expected = fit(backend, *arguments, 0.5)[1]
    np.testing.assert_allclose(fit(fixed, *arguments, 0.5)[1], expected, rtol=1e-7)

    # The host waits at a branch, and at a loop's bound that is data: only pages and steps may be.
    (graph,) = fixed._graphs.values()
    functions = graph.graph.as_graph_def().library.function
    operations = [{node.op: node for node in function.node_def} for function in functions]
    assert not [op for nodes in operations for op in nodes if re.search("(If|Case)$", op)]
    bounds = [nodes["Less"].input[1] for nodes in operations if "Less" in nodes and len(nodes) < 9]
    assert len(bounds) > 7
    assert len([bound for bound in bounds if "Less/y" not in bound]) == 2


def test_new_structures_schedules_and_tables_are_not_traced_again(backend):
    from srtool.fitting.tensorflow.backend import fit_pages

    fit(backend, FORMULAS[:1], *table(), Schedule(1, "adam"))
    traces = fit_pages.experimental_get_tracing_count()
    for count, rows, optimiser in [(3, 10, "gd"), (80, 250, "adam"), (41, 3000, "gd")]:
        fit(
            backend, FORMULAS[-count:], *table(rows), Schedule(count // 9, optimiser, 0.1, 1 / rows)
        )
    assert fit_pages.experimental_get_tracing_count() == traces


def test_threads_get_the_results_that_they_would_alone(backend):
    def losses(first):
        return fit(backend, FORMULAS[first : first + 20], *table(), Schedule(5))[1].tolist()

    with ThreadPoolExecutor(4) as pool:
        assert list(pool.map(losses, range(8))) == [losses(first) for first in range(8)]


def test_the_back_end_does_not_keep_rows_alive(backend):
    tape = FormulaTape(with_constants(Product((Ref(0), X)), 1))
    data = Data(np.ones((1, 5)), np.ones(5), np.ones(5))
    backend.fit(Batch.of([tape.code]), data, Schedule(1))
    reference = weakref.ref(data)
    del data
    gc.collect()
    assert reference() is None
