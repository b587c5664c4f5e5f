"""The evolutionary search on the CPU back end. test_search_pairs.py runs it on TensorFlow."""

from random import Random

import numpy as np
import pandas as pd
import pytest

from srtool import SymbolicRegressor
from srtool.columns import describe_columns
from srtool.fitting.backend import Schedule
from srtool.fitting.cpu import CpuBackend
from srtool.fitting.problem import Problem
from srtool.formula.cycles import cycles
from srtool.formula.expression import Call, walk
from srtool.search.evolution.breeding import Breeder
from srtool.search.evolution.generations import evolve
from srtool.search.guided.starts import constant_start
from srtool.search.scoring.candidate import Proposal
from srtool.search.scoring.judge import Judge
from srtool.search.settings import Control, Evolution, Settings
from srtool.search.space.structure import Apply, Term
from srtool.search.space.workspace import Workspace


def table(rows=150):
    rng = np.random.default_rng(0)
    frame = pd.DataFrame(rng.uniform(-2, 2, (rows, 3)), columns=["x", "z", "w"])
    return frame, 3 * np.sin(2 * frame["x"] + 1) + np.exp(frame["z"]) + rng.normal(0, 0.05, rows)


def workspace_for(frame, y, **settings):
    x = frame.to_numpy()
    problem = Problem(tuple(describe_columns(frame, list(frame))), x, y.to_numpy())
    return Workspace(problem, Settings(search="evolution", **settings))


def evolved(frame, y, **options):
    return SymbolicRegressor(search="evolution", effort="quick", **options).fit(frame, y)


def constituents(terms):
    return [term for term in terms if term.factors]


class Recorder(CpuBackend):
    def __init__(self):
        self.calls = []

    def fit(self, batch, data, schedule):
        self.calls.append((len(batch), schedule))
        return super().fit(batch, data, schedule)


def test_each_generation_is_one_batch_fitted_as_the_settings_say():
    options, backend = Evolution(20, 6, optimiser="gd", learning_rate=0.02), Recorder()
    evolve(workspace_for(*table(), evolution=options), backend, Control())
    sizes, schedules = zip(*backend.calls[1:], strict=True)
    assert len(sizes) == 6
    assert all(12 <= size <= 20 for size in sizes)
    assert {(s.optimiser, s.learning_rate) for s in schedules} == {("gd", 0.02)}


def test_the_first_generation_has_one_constituent_each_with_composites_among_them():
    workspace = workspace_for(*table(), evolution=Evolution(200, 1, share_kept=1.0))
    _, *first = evolve(workspace, CpuBackend(), Control()).kept
    assert {len(constituents(candidate.terms)) for candidate in first} == {1}
    functions = [f for c in first for f in c.terms[-1].factors if isinstance(f, Apply)]
    inner = [factor for f in functions for term in f.terms for factor in term.factors]
    assert any(isinstance(factor, Apply) for factor in inner)


def test_only_the_kept_share_breeds():
    def breeders(share):
        workspace = workspace_for(*table(), evolution=Evolution(40, 2, share_kept=share))
        kept = evolve(workspace, CpuBackend(), Control()).kept
        return {parent for c in kept for parent in c.parents if parent.parents}

    assert len(breeders(0.05)) <= 2 < len(breeders(1.0))


def test_a_child_adds_its_parents_merges_duplicates_and_drops_the_weakest_above_the_cap():
    frame, _ = table()
    workspace = workspace_for(frame, frame @ [3.0, 2.0, 0.1])
    judge, (x, z, w) = Judge(workspace, CpuBackend()), workspace.plain

    def line(*features):
        terms = (Term(0.0), *(Term(1.0, (feature,)) for feature in features))
        return judge.fit([Proposal(terms, "add")], Schedule(5))[0]

    (root,) = judge.fit(constant_start(workspace), Schedule(5))
    parents = line(x, w), line(x, z)

    def inherited(cap):
        breeder = Breeder(judge, root, cap, Random(0))
        children = filter(None, (breeder.child(*parents) for _ in range(60)))
        return {tuple(sorted(t.factors[0].input for t in c.terms[1:-1])) for c in children}

    assert inherited(cap=4) == {(0,), (0, 1), (0, 1, 2)}
    assert inherited(cap=3) == {(0,), (0, 1)}


def test_a_fast_sine_starts_from_the_periodogram():
    frame, _ = table()
    model = evolved(frame, np.sin(31 * frame["x"]) + frame["z"]).model_
    (cycle,) = cycles(model.entry.formula)
    assert 2 * np.pi / cycle.period == pytest.approx(31)


@pytest.mark.parametrize("optimiser", ["adam", "gd", "lm"])
def test_every_optimiser_ends_at_the_exact_constants(optimiser):
    frame, _ = table()
    y = 1.7 * np.sin(2.3 * frame["x"] + 0.4) - 0.61 * frame["z"]
    regressor = evolved(frame[:100], y[:100], optimiser=optimiser)
    np.testing.assert_allclose(regressor.predict(frame[100:]), y[100:], atol=0.02)
    assert regressor.model_.entry.train_r2 > 1 - 1e-9


def test_one_seed_gives_one_formula_and_the_lineage_has_crossovers():
    first, second = (evolved(*table(), random_state=1).model_ for _ in range(2))
    assert first.front == second.front != evolved(*table(), random_state=2).model_.front
    crossovers = [s for e in first.front for s in e.lineage if s.move == "crossover"]
    assert crossovers
    assert all(len(step.parents) == 2 for step in crossovers)


def test_the_users_constraints_hold():
    frame, y = table()
    model = evolved(frame, y, require="w", decreasing="z", functions=["sin"], max_terms=2).model_
    grid = pd.DataFrame({"x": 0.3, "z": np.linspace(-1.9, 1.9, 30), "w": 0.2})
    assert (np.diff(model.predict(grid)) <= 1e-12).all()
    for entry in model.front:
        assert 2 in entry.formula.inputs
        calls = {node.function for node in walk(entry.formula.expression) if isinstance(node, Call)}
        assert calls <= {"sin", "cos"}
    assert model.entry.train_r2 > 0.4


def test_a_users_formula_is_extended():
    assert evolved(*table(), formula="a*exp(b*z)", extend=True).model_.entry.train_r2 > 0.999


def test_categories_alone_and_a_handful_of_rows_are_fitted():
    frame = pd.DataFrame({"kind": list("abc") * 4})
    y = frame["kind"].map({"a": 1.0, "b": 5.0, "c": 2.0})
    np.testing.assert_allclose(evolved(frame, y).predict(frame), y, atol=1e-6)


def test_an_interrupted_search_breeds_no_more():
    backend, control = Recorder(), Control()
    control.report = lambda *_: control.interrupted.set()
    judge = evolve(workspace_for(*table()), backend, control)
    assert len(backend.calls) == 2
    assert judge.best.error < 0.9
