"""Fit the constants of a typed system, with no starting values."""

from collections.abc import Collection, Iterator
from dataclasses import replace
from itertools import islice

import numpy as np

from srtool.dynamics.forms import Form, Shooting, Solution, WeakForm, segment_counts
from srtool.dynamics.smoothing import Smoothed, independent_share, noise_by_state
from srtool.errors import SrtoolError
from srtool.formula.expression import children
from srtool.formula.formula import Formula
from srtool.given.starting_values import Starts, constants_of
from srtool.search.settings import Control

Array = np.ndarray

_MOST_ATTEMPTS = 30
_DRAWS_AN_ATTEMPT = 6
# An optimum that this many attempts reach, and none beats, is taken to be the best.
_AGREEING = 4
# Twice the log likelihood, beyond Schwarz's price, that it takes to leave plain least squares.
_DECISIVE = 10.0


def best_optimum(
    rates: Formula,
    started: Collection[int],
    smoothed: Smoothed,
    path: Array,
    control: Control,
) -> Solution:
    """The constants at the positions `started` keep their values in the first attempts.

    `path` has NaN for a hidden state that nothing is known of.
    """
    runs = smoothed.runs
    counts = segment_counts(path[:, runs.measured])
    forms = [Shooting(runs, runs.sizes[runs.state], count, stiff=True) for count in counts]
    weak = WeakForm(smoothed)
    noise = np.mean((smoothed.noise / forms[0].sigma) ** 2)
    found: list[tuple[float, Solution]] = []
    weak_losses: set[str] = set()
    draws = _draws(rates, started, smoothed, path)
    for attempt in range(_MOST_ATTEMPTS):
        if found and control.stop_reason:
            break
        route: list[Form] = [*forms] if attempt % 3 < 2 else [forms[-1]]
        route = [weak, *route] if len(weak.y) and attempt % 2 == 0 else route
        screen = (
            route[0] if route[0] is weak else Shooting(runs, forms[0].sigma, counts[-len(route)])
        )
        own, along = min(islice(draws, _DRAWS_AN_ATTEMPT), key=lambda draw: _loss(screen, *draw))
        for form in route:
            if (solution := form.fit(own, along, steps=40, tolerance=1e-5)) is None:
                break
            own, along = solution.rates, solution.path
            if form is weak:
                if (loss := f"{solution.fit.loss:.2e}") in weak_losses:
                    break
                weak_losses.add(loss)
        else:
            assert solution is not None
            found.append((solution.fit.loss / len(runs.y), solution))
            least = min(loss for loss, _ in found)
            best = [own for loss, own in found if loss <= 1.001 * least + 1e-9]
            if len(best) >= _AGREEING or (
                least < 1.3 * noise and len(weak.y) and len(runs.y) > 100
            ):
                break
    if not found:
        raise SrtoolError(
            "the system cannot be integrated over these times from any values that were tried;"
            " give some with --start"
        )
    # Rates and amounts are positive, unless the data says otherwise.
    return min(best, key=lambda own: np.sum(own.fit.constants < 0))


def _loss(form: Form, rates: Formula, path: Array) -> float:
    predictor = form.predictor(rates, path)
    prediction = predictor.at(np.array([constant.value for constant in predictor.constants]))[0]
    with np.errstate(all="ignore"):
        return float(np.nan_to_num(np.sum(((form.y - prediction) / form.sigma) ** 2), nan=np.inf))


def _draws(
    rates: Formula, started: Collection[int], smoothed: Smoothed, path: Array
) -> Iterator[tuple[Formula, Array]]:
    """Constants that give each state a rate of about the size that the measurements show."""
    runs, random = smoothed.runs, np.random.default_rng(0)
    durations = sum(np.ptp(runs.times[span]) for span in runs.spans)
    travel = np.nansum(np.abs(np.diff(path[:, runs.measured], axis=0)), axis=0)
    pace = np.mean(travel / np.nanmax(np.abs(path[:, runs.measured]), axis=0)) / durations
    typical = np.nanmax(np.abs(path[:, runs.measured]))
    for number in range(_MOST_ATTEMPTS * _DRAWS_AN_ATTEMPT):
        guess = typical * np.exp(random.normal(-0.5, 1.2, runs.states))
        along = np.where(np.isnan(path), guess * random.choice([1, 1, 0.01], runs.states), path)
        x = np.hstack([np.where(np.isnan(path), guess, path), runs.drives])
        own, kept = (
            rates,
            set(started) if number < _MOST_ATTEMPTS * _DRAWS_AN_ATTEMPT / 2 else set(),
        )
        for state in random.permutation(runs.states):
            rate = children(rates.expression)[state]
            size = x[:, state] * pace * np.exp(random.normal(1, 1))
            starts = Starts(replace(own, expression=rate), x, size)
            starts.random = random
            held = kept | (set(range(rates.size)) - constants_of(rate))
            own = own.with_values(starts.draw({k: own.values[k] for k in held}).values)
            kept |= constants_of(rate)
        # The signs are in the equations, as they were typed.
        signs = np.isin(range(rates.size), [*started, *set(range(rates.size)) - set(rates.free)])
        yield (
            own.with_values(np.where(signs | (number % 4 == 3), own.values, abs(own.values))),
            along,
        )


def likeliest_noise(form: Shooting, solution: Solution) -> Array | None:
    """The noise of each measurement, if the residuals leave no doubt that it is not the same."""
    runs = form.runs
    noise = noise_by_state(runs, runs.y - solution.residuals)
    plain = len(noise) * np.log(np.mean(solution.residuals**2 + form.floor**2))
    figures = sum(1 + (np.ptp(noise[runs.state == state]) > 0) for state in runs.measured) - 1
    gain = (plain - 2 * np.log(noise).sum()) * independent_share(solution.residuals / noise)
    gain -= figures * np.log(len(noise))
    return noise if gain > _DECISIVE else None
