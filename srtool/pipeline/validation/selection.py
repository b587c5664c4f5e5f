"""Correct each formula's held-out predictions for the rows that chose its form.

A formula's *own* predictions come from refitting its constants without the held-out rows. They
belong to that formula, but flatter it, since its form saw every row. The whole search, rerun
without those rows, does not flatter, but finds other formulas: its *peers*. The *gap* between their
losses estimates the flattery, as far as choosing a form can explain it. No formula is credited with
more than it achieves on the rows that it was fitted to. Losses are shares of a constant's.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from math import expm1, inf, log

import numpy as np
from scipy.optimize import brentq

from srtool.fitting.problem import Problem
from srtool.formula.expression import Call, walk
from srtool.formula.formula import Formula
from srtool.likelihoods import Likelihood
from srtool.pipeline.validation.links import to_link, to_mean
from srtool.pipeline.validation.measures import has_classes, r2_of, unexplained

# In units of the noise's variance, the most that luck gives a constant, given one input to choose.
MOST_LUCK = 8.0
# A search is not rerun to correct a loss by less than this share of it.
NEGLIGIBLE = 0.01
EXACT = 1e-20
FAR_LONGER = 1.5
# A refit cannot move a threshold. A row on its wrong side costs about this many rows' variance.
STEP_ROWS = 4.0
# Log odds beyond this differ only in how long a refit of separable classes went on.
SUREST = 8.0
LONGEST_STRETCH = 4096.0
_HUGE = 1e300


@dataclass(frozen=True, eq=False)
class Predictions:
    """For held-out rows, by each formula of the front: as it is `shown`, and refitted."""

    formulas: Sequence[Formula]
    chosen: int
    shown: list[np.ndarray]
    own: list[np.ndarray]


@dataclass(frozen=True, eq=False)
class Peers:
    """The formulas that the rerun searches offer in place of one: a formula from each fold.

    `mean` has their held-out predictions. Their `training` loss and `choices` are averages.
    """

    mean: np.ndarray
    training: float
    choices: float


def as_shown(
    own: np.ndarray, shown: np.ndarray, settled: np.ndarray, family: Likelihood
) -> np.ndarray:
    """A formula's predictions, moved as far as leaving the rows out moves a plain refit's.

    `settled` are from a refit to all rows. They differ from `shown` where the search shrank a term.
    """
    limit = SUREST if family.support[1] == 1 else inf
    moved, still = (to_link(mean, family).clip(-limit, limit) for mean in (own, settled))
    mean = to_mean(to_link(shown, family) + (moved - still), family)
    # The move is no reason to pass all that either formula predicts.
    return mean.clip(min(own.min(), shown.min()), max(own.max(), shown.max()))


def independent_rows(held: Problem, mean: np.ndarray, units: np.ndarray) -> float:
    """How many independent rows the errors are worth, given how alike they are within units."""
    errors = mean[np.arange(len(mean)), held.y.astype(int)] if mean.ndim == 2 else held.y - mean
    errors = np.nan_to_num(errors, posinf=0, neginf=0)
    if not np.ptp(errors):
        return len(errors)
    errors = (errors - errors.mean()) / np.ptp(errors)
    sums = np.bincount(units, errors)
    return len(errors) / max(sums @ sums / (errors @ errors), 1.0)


def luck_matters(held: Problem, predicted: Predictions, rows: float | None) -> bool:
    """Whether the choice of form could flatter a score. `rows` is as for `corrected`."""
    formula = predicted.formulas[predicted.chosen]
    is_exact = unexplained(held, predicted.own[predicted.chosen]) < EXACT
    if rows is not None and is_exact and not _steps(formula) and not has_classes(held):
        return False
    most = max(map(choices, predicted.formulas))
    return rows is None or _most_luck(held, most, rows) > NEGLIGIBLE


def corrected(
    held: Problem,
    kept: np.ndarray,
    predicted: Predictions,
    peers: Sequence[Peers],
    rows: float | None,
) -> list[np.ndarray]:
    """Predictions whose loss on the `kept` rows is what each formula should expect on new ones.

    `rows` is how many independent rows chose the forms. A forecast has None: a form that saw the
    end of the record may owe any gain to that.
    """
    judged, family, results = held.take(kept), held.family, []
    chosen_gap = 0.0
    for position, formula in enumerate(predicted.formulas):
        shown, own, peer = predicted.shown[position], predicted.own[position], peers[position]
        shown_loss, own_loss, peer_loss = (
            unexplained(judged, mean[kept]) for mean in (shown, own, peer.mean)
        )
        is_chosen = position == predicted.chosen
        # Another size's peers may be worse formulas, so only their fall from training counts.
        guess = peer_loss if is_chosen else max(shown_loss + peer_loss - peer.training, own_loss)
        # Far longer formulas had more chances to be misled, and only a part of their gap is due.
        if guess > own_loss and peer.choices > FAR_LONGER * choices(formula):
            share = FAR_LONGER * choices(formula) / peer.choices
            guess = own_loss + share * min(guess - own_loss, _HUGE)
        if position > predicted.chosen:
            guess = max(guess, own_loss + chosen_gap)
        least, most = _bounds(held, formula, own_loss, rows)
        wanted = max(min(guess, most), least, shown_loss)
        if is_chosen:
            chosen_gap = wanted - own_loss

        if wanted == peer_loss and not r2_of(judged, peer.mean[kept]) > r2_of(judged, shown[kept]):
            results.append(peer.mean)
            continue
        # Leaving rows out moved the predictions this way, so less flattery moves them further.
        start = to_link(own, family)
        way = to_link(shown, family) - start
        if wanted > max(own_loss, shown_loss):
            way = np.nan_to_num(to_link(peer.mean, family) - start) - way
        stretch = _stretch(judged, start[kept], way[kept], wanted)
        results.append(to_mean(start + stretch * way, family) if stretch else own)
    return results


def _bounds(held: Problem, formula: Formula, own: float, rows: float | None) -> tuple[float, float]:
    """The least and the most loss that a formula can expect, given its own."""
    if rows is None:
        return own, inf if choices(formula) else own
    # A search shrinks its constants, which can save at most the error of estimating them.
    least, noise = own * (1 - formula.size / rows), own
    if has_classes(held):
        # Where classes are separable, a refit is far too sure, and leaves no sign of the noise.
        least, noise = 0.0, max(own, 1.0)
    luck = noise * _most_luck(held, choices(formula), rows)
    return least, own + luck + STEP_ROWS * _steps(formula) / rows


def _stretch(held: Problem, start: np.ndarray, way: np.ndarray, wanted: float) -> float:
    """How far along the link's scale the loss becomes `wanted`; 0 if it never does."""

    def excess(stretch: float) -> float:
        return min(unexplained(held, to_mean(start + stretch * way, held.family)), _HUGE) - wanted

    first, low, high = excess(0.0), 0.0, 1.0
    while 1e-9 * wanted < abs(first) < inf and high <= LONGEST_STRETCH:
        if excess(high) * np.sign(first) <= 1e-9 * wanted:
            is_past = excess(high) * first < 0
            return brentq(excess, low, high, xtol=1e-6, rtol=1e-4) if is_past else high
        low, high = high, 2 * high
    return 0.0


def choices(formula: Formula) -> int:
    """About how many things the search chose: every constant but a bias, or else each input."""
    return max(formula.size - 1, len(formula.inputs))


def _steps(formula: Formula) -> int:
    return sum(isinstance(n, Call) and n.function == "step" for n in walk(formula.expression))


def _most_luck(held: Problem, count: int, rows: float) -> float:
    """The share by which choosing among many forms can at most lower a loss."""
    each = MOST_LUCK + 2 * log(max(len(held.columns), 1))
    return expm1(min(each * count / max(rows - count, 0.5), 50.0))
