"""The formulas that a line of search starts from. Each opening takes the workspace and a root."""

import numpy as np

from srtool.search.scoring.candidate import Candidate, Proposal
from srtool.search.space.ridge import likeliest_ridge, pruned_line
from srtool.search.space.structure import Term, Terms, cycle, monomial
from srtool.search.space.workspace import Workspace
from srtool.search.tuning import LARGEST_POOL, TUNING

_MOST_POWERS = 12
_LARGEST_SIMPLE_POWER = 6
_MOST_LEFT_BY_A_LINE = 0.05
_LEAST_POOL = 6
_LEAST_POOL_EVIDENCE = 3.0


def constant_start(workspace: Workspace) -> list[Proposal]:
    """The bias, with the cycles and inputs that the user asked for."""
    constraints, required = workspace.settings.constraints, []
    for index, period in constraints.periods:
        for feature in workspace.features:
            if feature.input == index and feature.kind == "plain":
                required.append(Term(0.1, (cycle(feature, period),), TUNING.stiffness))
    for index in set(constraints.required) - {index for index, _ in constraints.periods}:
        own = [feature for feature in workspace.features if feature.input == index]
        factors = [cycle(f, f.period) if f.is_circular else f for f in own[:1]]
        required += [Term(0.0, (factor,), TUNING.stiffness) for factor in factors]
    return [Proposal((Term(workspace.mean), *required), "start", tuple(required))]


def earlier_starts(workspace: Workspace, root: Candidate) -> list[Proposal]:
    """The formulas of an earlier model."""
    sums = [tuple(Term(0.0, (feature,)) for feature in own) for own in workspace.earlier]
    return [Proposal((*root.terms, *terms), "add", terms, (root,)) for terms in sums]


def pooled_starts(workspace: Workspace, root: Candidate) -> list[Proposal]:
    """Straight lines through many inputs at once, shrunk together as in ridge regression: through
    all inputs, and through fewer and fewer of the best.

    Many weak inputs can add up to much, though none would pay its own price.
    """
    features = workspace.poolable
    if workspace.is_sparse or len(features) < 3:
        return []
    z, y = workspace.pool_rows
    proposals, chosen = [], np.arange(len(features))
    while True:
        coefficients, stiffness, evidence = likeliest_ridge(z[chosen], y)
        # Only the pool of all inputs is a fair test: the best few of many always look good.
        if len(chosen) == len(features) and evidence < _LEAST_POOL_EVIDENCE:
            return []
        # A straight line through the stand-in misjudges how large the effects under a link are.
        for variant, share in enumerate(
            (1,) if workspace.family.link == "identity" else (0.3, 1, 3)
        ):
            pool = tuple(
                Term(c, (features[k],), share * stiffness, pooled=True)
                for c, k in zip(coefficients.tolist(), chosen, strict=True)
            )
            if len(pool) <= LARGEST_POOL:
                proposals.append(Proposal((*root.terms, *pool), "add", pool, (root,), variant))
        if len(chosen) <= _LEAST_POOL:
            return proposals
        chosen = np.sort(chosen[np.argsort(-np.abs(coefficients))[: len(chosen) * 2 // 3]])


def linear_starts(workspace: Workspace, root: Candidate) -> list[Proposal]:
    """The straight line that is left when the idle inputs are dropped from one through them all.

    Inputs that tell much only together, as the parts of a total do, are out of reach one by one.
    """
    features = workspace.plain
    if workspace.family.link != "identity" or not 2 < len(features) < workspace.rows / 3:
        return []
    z, y = workspace.centred(features), workspace.working(workspace.problem)
    chosen, coefficients = pruned_line(z, y)
    if len(chosen) < 2 or np.var(y - coefficients @ z[chosen]) > _MOST_LEFT_BY_A_LINE * y.var():
        return []
    terms = tuple(
        Term(c, (features[k],), TUNING.stiffness) for c, k in zip(coefficients, chosen, strict=True)
    )
    return [Proposal((*root.terms, *terms), "add", terms, (root,))]


def monomial_starts(workspace: Workspace, root: Candidate) -> list[Proposal]:
    """A product of powers of the positive inputs, found by regression on logarithms."""
    logs, size = (
        workspace.logs,
        np.abs(workspace.response.outcome.y + workspace.offset / workspace.unit),
    )
    rows = size > 0
    if workspace.family.link != "identity" or workspace.companions or workspace.family.shape:
        return []
    if not logs or "power" not in workspace.functions or rows.sum() <= len(logs) + 1:
        return []
    z = workspace.columns[[feature.row for feature in logs]][:, rows]
    design = np.column_stack([z.T, np.ones(rows.sum())])
    # Noise swamps the logarithm of a small value, so small rows count for less.
    weights = np.minimum(size[rows] / np.median(size[rows]), 1)
    slopes = np.linalg.lstsq(design * weights[:, None], np.log(size[rows]) * weights)[0][:-1]
    slopes[np.argsort(-np.abs(slopes))[_MOST_POWERS:]] = 0
    exponents = slopes / [feature.scale for feature in logs]
    proposals = []
    for variant, powers in enumerate((exponents, np.rint(exponents))):
        if powers.any() and not (variant and np.abs(powers).max() > _LARGEST_SIMPLE_POWER):
            factor = monomial(logs, powers, frozen=bool(variant))
            new = Term(workspace.mean or 1.0, (factor,))
            starts: list[Terms] = [(*root.terms, new)]
            starts += [] if workspace.offset else [(*root.terms[1:], new)]
            proposals += [Proposal(terms, "add", (new,), (root,), variant) for terms in starts]
    return proposals
