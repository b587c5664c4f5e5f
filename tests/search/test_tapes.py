"""The kernels that edit, tidy, price and sift a search's tapes."""

from math import comb, log
from random import Random

import numpy as np
import pytest

from srtool.columns import Column
from srtool.fitting.backend import Schedule
from srtool.fitting.cpu import CpuBackend
from srtool.fitting.problem import Problem
from srtool.fitting.tape import Batch
from srtool.formula.parse import parse_definitions
from srtool.search.guided.dictionary import dictionary_of
from srtool.search.guided.edits import Edits
from srtool.search.guided.lines import EDITS
from srtool.search.guided.parent import Parent
from srtool.search.scoring.candidate import Proposal
from srtool.search.scoring.judge import Judge
from srtool.search.settings import Settings
from srtool.search.space.rescaling import in_user_units
from srtool.search.space.structure import Apply, Term, applications
from srtool.search.space.workspace import Workspace
from srtool.search.tapes.siblings import appraised
from srtool.search.tuning import TUNING

AS_GIVEN, FITTED = Schedule(0, "gd"), Schedule(30, tolerance=1e-10)
X = np.random.default_rng(0).uniform(-1, 1, (200, 3))


def workspace_for(y=None, x=X, **settings):
    y = np.sin(3 * x[:, 0] * x[:, 1]) + np.exp(x[:, 2]) if y is None else y
    return Workspace(Problem(tuple(map(Column, "abc")), x, y), Settings(**settings))


def fitted(workspace, *sums, schedule=AS_GIVEN):
    return Judge(workspace, CpuBackend()).fit([Proposal(s, "start") for s in sums], schedule)


def random_sum(random, features, depth):
    def factor():
        if not depth or random.random() < 0.5:
            return random.choice(features)
        function = random.choice(["linear", "linear", "sin", "tanh", "hinge"])
        return Apply(function, random_sum(random, features, depth - 1))

    counts = [random.randint(1, 3), *(random.randint(0, 2) for _ in range(random.randint(0, 2)))]
    return tuple(Term(random.uniform(-1, 1), tuple(factor() for _ in range(n))) for n in counts)


def shuffled(random, terms):
    """The same structure, with other constants and its factors in another order."""

    def factor(old):
        return old._replace(terms=shuffled(random, old.terms)) if isinstance(old, Apply) else old

    return tuple(
        t._replace(
            coefficient=random.uniform(1, 2),
            factors=tuple(random.sample([*map(factor, t.factors)], len(t.factors))),
        )
        for t in random.sample(terms, len(terms))
    )


def tidy(workspace, terms):
    return appraised(Batch.of([workspace.whole_code(terms)]).nodes, workspace.grammar)


@pytest.mark.parametrize("seed", range(40))
def test_tidying_keeps_the_values_and_leaves_nothing_redundant(seed):
    workspace, random = workspace_for(), Random(seed)
    terms = random_sum(random, workspace.plain, 2)
    tape, parts = tidy(workspace, terms)
    assert workspace.trace(tape)[-1] == pytest.approx(workspace.values_of(terms))

    read = workspace.terms(tape[:-1])
    for factor in applications(read):
        is_scale_free = factor.function in ("linear", "hinge")
        assert sum(term.frozen for term in factor.terms) == is_scale_free
        assert len(factor.terms) > (factor.function == "linear")
    for terms in (read, *(factor.terms for factor in applications(read))):
        assert sum(not term.factors and not term.frozen for term in terms) <= 1
        assert all(
            getattr(t.factors[0], "function", "") != "linear" for t in terms if len(t.factors) == 1
        )

    other, other_parts = tidy(workspace, shuffled(random, read))
    assert len(other) == len(tape)
    assert other_parts[-1]["key"] == parts[-1]["key"]
    assert other_parts[-1]["price"] == pytest.approx(parts[-1]["price"])


def test_a_structure_is_fitted_once_unless_it_starts_as_another_variant():
    workspace = workspace_for()
    (a, b, c), judge = workspace.plain, Judge(workspace, CpuBackend())
    inside = Term(1.0, (a,)), Term(1.0, (b,))
    sums = [
        (Term(1.0, (a, b)), Term(1.0, (c,))),
        (Term(1.0, (a,)), Term(1.0, (b, c))),
        (Term(1.0, (a, b, c)),),
        (Term(1.0, (a, a)), Term(1.0, (c,))),
        (Term(1.0, (Apply("sin", inside),)),),
        (Term(1.0, (Apply("tanh", inside),)),),
        (Term(1.0, (Apply("sin", inside[:1]),)), inside[1]),
    ]
    assert len(judge.fit([Proposal(terms, "start") for terms in sums], AS_GIVEN)) == len(sums)
    again = [Proposal(shuffled(Random(0), terms), "start") for terms in sums]
    assert not judge.fit(again, AS_GIVEN)
    assert len(judge.fit([p._replace(variant=1) for p in again], AS_GIVEN)) == len(sums)


def test_a_formulas_price_is_the_sum_of_its_parts():
    workspace = workspace_for()
    a, b, _ = workspace.plain
    wave = Apply("sin", (Term(1.0, (a,)), Term(0.5)))
    (candidate,) = fitted(workspace, (Term(0.0), Term(1.0, (wave, b))))
    pieces = 4 * TUNING.constant + 2 * TUNING.term + TUNING.inner + TUNING.product + 3.0
    assert (candidate.size, candidate.price) == (
        4,
        pytest.approx(pieces + TUNING.choice * log(comb(3, 1))),
    )


def test_formulas_beyond_the_limits_are_not_fitted():
    workspace = workspace_for(max_terms=2)
    lines = tuple(Term(1.0, (feature,)) for feature in workspace.plain)
    nested = [lines[:1]]
    for _ in range(4):
        nested.append((Term(1.0, (Apply("tanh", nested[-1]),)),))
    bracketed = (Term(1.0, (Apply("linear", lines),)),)
    assert [len(fitted(workspace, terms)) for terms in (lines[:2], lines, bracketed)] == [1, 0, 0]
    assert [len(fitted(workspace, terms)) for terms in nested[3:]] == [1, 0]


@pytest.mark.parametrize("define", [(), ("bump(u) = 1/(1 + u*u) + u",)])
def test_every_child_is_the_same_function_on_its_tape_and_in_the_users_units(define):
    workspace = workspace_for(x=X + np.array([0, 2, 3]), defined=parse_definitions(define))
    judge, dictionary, random = Judge(workspace, CpuBackend()), dictionary_of(workspace), Random(1)
    (candidate,), moves, functions = fitted(workspace, (Term(0.0),)), set(), set()
    for _ in range(8):
        parent = Parent(candidate, judge, random)
        children = judge.fit([parent.edited(EDITS), parent.grown(dictionary)], Schedule(3))
        for child in children:
            written = in_user_units(child.terms, workspace).evaluate(workspace.problem.x)
            assert written == pytest.approx(judge.predictions(child), rel=1e-5, abs=1e-5)
            moves.add(child.move)
            functions |= {factor.function for factor in applications(child.terms)}
        candidate = children[0]
    assert moves >= {"add", "insert", "multiply", "delete", "drop", "swap"}
    assert ("bump" in functions) == bool(define)


@pytest.mark.parametrize("coefficient", [0.3, -0.3])
def test_a_factor_starts_in_the_right_direction_whatever_its_terms_coefficient(coefficient):
    a, b, c = X.T
    workspace = workspace_for(c + coefficient * a * (1 + 0.2 * b))
    lines = tuple(Term(0.0, (feature,)) for feature in workspace.plain if feature.input != 1)
    (candidate,), judge = fitted(workspace, lines, schedule=FITTED), Judge(workspace, CpuBackend())
    siblings = Parent(candidate, judge, Random(0)).grown(dictionary_of(workspace))
    errors = [child.error for child in judge.fit([siblings], AS_GIVEN) if child.move == "multiply"]
    assert min(errors) < 0.1 * candidate.error


def test_a_function_that_does_not_bend_among_the_rows_gives_way_to_a_line():
    workspace = workspace_for(2 * X[:, 0] + 1)
    judge, knee = Judge(workspace, CpuBackend()), (Term(1.0, (workspace.plain[0],)), Term(5.0))
    (candidate,) = fitted(workspace, (Term(0.3), Term(-0.7, (Apply("hinge", knee),))))
    (child,) = judge.fit(
        [Parent(candidate, judge, Random(0)).edited(Edits(straighten=1))], AS_GIVEN
    )
    assert child.size == 2
    assert judge.predictions(child) == pytest.approx(judge.predictions(candidate))


def test_the_children_that_are_fitted_are_the_best_of_linear_siblings():
    rng = np.random.default_rng(1)
    workspace = workspace_for(X @ [3.0, 0.0, 1.0] + rng.normal(size=200))
    sums = [(Term(0.0), Term(9.0, (f, g))) for f in workspace.plain for g in workspace.plain]
    sums += [(Term(0.0), Term(-9.0, (feature,))) for feature in workspace.plain]
    proposals = [Proposal(terms, "start") for terms in sums]
    few, every = (Judge(workspace, CpuBackend()).fit(proposals, FITTED, most) for most in (2, None))
    assert [candidate.key for candidate in few] == [candidate.key for candidate in every[:2]]
