"""Choose a family from the evidence: the target's values, and how the errors of a fit scatter.

The normal family is searched first. If its errors grow with the prediction as another family's
would, that one is searched too, and so on. The likeliest fit wins, by the extended
quasi-likelihood (Nelder and Pregibon, 1987): `rows · log(mean deviance) + Σ log V(y)`.
"""

from collections.abc import Callable

import numpy as np

from srtool.fitting.problem import Problem
from srtool.likelihoods import NORMAL, Likelihood, Outcome, family_named
from srtool.search.outliers import gross_errors
from srtool.search.scoring.judge import Judge
from srtool.search.tuning import LEAVING_ONE_OUT

BINARY, COUNT, RELATIVE = family_named("binary"), family_named("count"), family_named("relative")
# Twice the log-likelihood by which another family must beat the normal one.
_LEAST_EVIDENCE = 10.0
_EXACT, _DECADE = 1e-9, 10.0
# In a noisier fit, relative errors would give the large values too little weight for their means.
_MOST_ERROR_FOR_RELATIVE = 0.12
# Whole numbers are amounts, such as prices, if none is small or most are large.
_SMALL_COUNT, _LARGE_COUNT = 20, 1000


def search_families(
    search: Callable[[Likelihood], Judge], problem: Problem, may_link: bool
) -> Judge:
    """The search under the best family. Only yes or no has a link unless `may_link`."""
    y = problem.y
    if not problem.family.estimates_target:
        return _among_rivals(search, problem.family, may_link)
    if not BINARY.objection(y):
        return search(BINARY)
    if y.min() < 0 or _has_a_ceiling(y) or not may_link:
        return search(NORMAL)
    if _are_counts(y) and np.mean(y == 0) > 0.2 and y.std() > y.mean() and not _is_a_sum(problem):
        return search(COUNT)
    judges = dict[Likelihood, Judge]()
    family: Likelihood = NORMAL
    while family not in judges:
        judges[family] = judge = search(family)
        if not judge.front or judge.best.error < _EXACT:
            return judge if judge.front else judges[NORMAL]
        family = _suggested(judge)
    normal = judges.pop(NORMAL)
    rival = min(judges.values(), key=_unlikeliness, default=normal)
    is_likelier = _unlikeliness(rival) < _unlikeliness(normal) - _LEAST_EVIDENCE
    return rival if is_likelier and not _misses_the_means(rival, normal) else normal


def _among_rivals(
    search: Callable[[Likelihood], Judge], family: Likelihood, may_link: bool
) -> Judge:
    """Of families with an exact likelihood. One that wins may have rivals of its own."""
    best = search(family)
    while best.front:
        response, linked = best.response, best.workspace.trace(best.best.nodes)[-1]
        outcome = best.workspace.problem.outcome
        rivals = response.family.rivals(outcome, response.weights, linked)
        judges = [search(rival) for rival in rivals if may_link or rival.link == "identity"]
        likeliest = min([best, *(judge for judge in judges if judge.front)], key=_penalised)
        if likeliest is best:
            break
        best = likeliest
    return best


def _penalised(judge: Judge) -> float:
    problem, family, best = judge.workspace.problem, judge.family, judge.best
    deviance = problem.weights @ family.losses(problem.outcome, judge.predictions(best))
    return float(deviance + best.price + LEAVING_ONE_OUT * (best.size + len(family.shape)))


def _has_a_ceiling(y: np.ndarray) -> bool:
    """Values that pile up at the top of a scale do not grow as an exponential does."""
    return y.max() > _SMALL_COUNT and np.sum(y == y.max()) > 2 + 0.02 * len(y)


def _is_a_sum(problem: Problem) -> bool:
    """Whether a straight line leaves far less than counts scatter by nature."""
    rows = problem.sample(2000)
    z = rows.x - rows.x.mean(axis=0)
    design = np.column_stack([np.ones(len(z)), z / np.maximum(np.abs(z).max(axis=0), 1e-300)])
    errors = rows.y - design @ np.linalg.lstsq(design, rows.y)[0]
    return len(z) > 2 * design.shape[1] and errors.var() < 0.1 * rows.y.mean()


def _are_counts(y: np.ndarray) -> bool:
    return y.min() <= _SMALL_COUNT and np.median(y) <= _LARGE_COUNT and not np.any(y % 1)


def _suggested(judge: Judge) -> Likelihood:
    """The family whose variance best tells the sizes of this fit's errors."""
    workspace, error = judge.workspace, judge.best.error
    y, weights = workspace.problem.y / workspace.problem.y.max(), workspace.problem.weights
    mean = judge.predictions(judge.best) / workspace.problem.y.max()
    options = [NORMAL, COUNT if _are_counts(workspace.problem.y) else family_named("amount")]
    low, high = np.quantile(y, [0.1, 0.9])
    is_wide = high > _DECADE * low
    if workspace.whole.y.min() > 0 and error < _MOST_ERROR_FOR_RELATIVE * (3 if is_wide else 1):
        options.append(RELATIVE)
    if workspace.whole.y.max() <= 1:
        options.append(family_named("proportion"))
    errors = np.sqrt(weights) * np.abs(y - mean)

    def unlikeliness(family: Likelihood) -> float:
        # Of Laplace errors, so that a few large ones do not decide.
        typical = np.clip(mean, np.quantile(y[y > 0], 0.02), 1.0)
        if family.support[1] == 1:
            typical = np.clip(mean * workspace.problem.y.max(), 0.02, 0.98)
        sizes = np.sqrt(family.variance(typical))
        bonus = _LEAST_EVIDENCE * (family == NORMAL)
        return 2 * (len(y) * np.log(np.mean(errors / sizes)) + np.log(sizes).sum()) - bonus

    best = min(options, key=unlikeliness)
    if best == workspace.family == NORMAL and workspace.tails > 1:
        # A fit that follows only the large values hides how small the others' errors could be. Then
        # even a constant is likelier under a variance that grows.
        level = np.average(workspace.problem.y, weights=weights)
        is_hidden = _misfit(workspace.problem, options[1], level) < _unlikeliness(judge)
        # A slip makes a long tail too, but is set aside before the family is chosen again.
        return options[1] if is_hidden and not gross_errors(errors).any() else NORMAL
    if best == workspace.family != NORMAL and best != RELATIVE and RELATIVE in options and is_wide:
        # Under a milder variance, the misfit of the small values hides their small errors.
        return RELATIVE
    # An enzyme's rate has relative errors, but no exponential around it.
    return family_named("relative", "identity") if best == workspace.family == RELATIVE else best


def _unlikeliness(judge: Judge) -> float:
    workspace, best = judge.workspace, judge.best
    misfit = _misfit(workspace.problem, workspace.family, judge.predictions(best))
    return misfit + best.price + LEAVING_ONE_OUT * best.size


def _misfit(problem: Problem, family: Likelihood, mean: np.ndarray | float) -> float:
    unit = 1.0 if family.support[1] == 1 else problem.y.max()
    y = problem.y / unit
    # A value on a bound stands for those that would be rounded to it.
    margin = np.diff(np.unique(np.append(y, 0)))[0] / 6
    variances = family.variance(np.clip(y, margin, family.support[1] - margin))
    deviance = np.mean(problem.weights * family.losses(Outcome(y), mean / unit))
    return float(len(y) * (np.log(deviance) + np.log(variances).mean() + 2 * np.log(unit)))


def _misses_the_means(rival: Judge, normal: Judge) -> bool:
    """Whether the rival's squared error is clearly larger, and not through a few rows only."""
    problem = normal.workspace.problem
    ours, theirs = (
        problem.weights * ((problem.y - judge.predictions(judge.best)) / problem.y.max()) ** 2
        for judge in (rival, normal)
    )
    excess = ours - theirs
    return bool(excess.sum() > max(0.1 * theirs.sum(), 2.5 * np.linalg.norm(excess)))
