"""From a fit to the record of its estimates that a model keeps."""

from dataclasses import replace

import numpy as np
from scipy.special import chdtrc

from srtool.columns import LARGEST
from srtool.errors import SrtoolError
from srtool.formula.expression import Input, Node, Ref
from srtool.formula.formula import Formula
from srtool.given.fit import linear_constants
from srtool.given.result import CandidateFit
from srtool.given.steps import step_limits, thresholds
from srtool.given.variation import p_value
from srtool.inference.arrow import diagonals
from srtool.inference.covariance import root_of
from srtool.inference.intervals import central_estimate, estimates
from srtool.model.estimates import ChiSquared, Curve, Estimate, Estimates, Groups, Variation

_SCATTER_KNOTS = 8


def describe(
    fit: CandidateFit, has_error_bars: bool = False, per_denominator: bool = False
) -> Estimates:
    """The problem's `sigma` are the user's error bars, or stand for exposures or trials."""
    problem, roots = fit.rows.problem, root_of(fit.errors.roots @ fit.errors.roots.mT)
    # The constants of the likelihood's shape come last, though the form does not refer to them.
    form = Formula(fit.form.expression, tuple(fit.rows.constants)).with_values(fit.constants)
    named = [(str(c.name), Ref(i)) for i, c in enumerate(form.constants)]
    quantities: list[tuple[str, Node]] = [*named, *fit.candidate.derived.items()]
    # A form that a search made up has no name, and its errors are only a guide.
    table = estimates(fit, quantities, profiled=dict(quantities) if fit.candidate.name else ())
    _check_range(fit, table)
    for index in thresholds(fit.form):
        table[index] = _with_step_limits(fit, index, table[index])
    curves = [
        _curve([column[group] for column in table], roots[group], rows=int(rows))
        for group, rows in enumerate(fit.rows.sizes)
    ]
    common, groups = curves[0], None
    if fit.by is not None:
        common, groups = _grouped(fit, quantities, curves)
    back, chi_squared = fit.candidate.back, None
    if has_error_bars and fit.residual_df > 0:
        chance = float(chdtrc(fit.residual_df, fit.pearson))
        chi_squared = ChiSquared(fit.pearson, fit.residual_df, chance, bool(fit.given_dispersion))
    is_wide = problem.family.is_tallied(problem.outcome) and fit.dispersion > 1
    return Estimates(
        form=form,
        common=common,
        degrees_of_freedom=float(fit.errors.df),
        scatter=_scatter(fit, per_denominator),
        family=fit.likelihood,
        back=Formula(back.of(Input(0))) if back else None,
        name=fit.candidate.title,
        groups=groups,
        aic=fit.aic,
        overdispersion=fit.dispersion if is_wide else None,
        chi_squared=chi_squared,
        rivals=_rivals(fit, common),
    )


def _check_range(fit: CandidateFit, table: list[list[Estimate]]) -> None:
    """In `A*exp(k*year)`, A leaves the range of the arithmetic, and the descent stops short."""
    for index in linear_constants(fit.form, fit.form.expression) if fit.candidate.name else ():
        for e in table[index]:
            if e.status == "undetermined" and e.value and not 1 / LARGEST < abs(e.value) < LARGEST:
                raise SrtoolError(
                    f"{e.name} reaches {e.value:.0e}, which is too extreme to fit; count the input"
                    ' from near its first value, as in "exp(k*(year - 2000))"'
                )


def _with_step_limits(fit: CandidateFit, index: int, found: list[Estimate]) -> list[Estimate]:
    if not any(each.status == "undetermined" for each in found):
        return found
    if fit.by is not None and not fit.varies[index]:
        return [Estimate(each.name, each.value) for each in found]
    return [
        Estimate(each.name, each.value, None, *step_limits(fit, group, index))
        for group, each in enumerate(found)
    ]


def _curve(found: list[Estimate], root: np.ndarray, rows: int) -> Curve:
    constants, derived = found[: len(root)], found[len(root) :]
    return Curve(tuple(constants), tuple(derived), _plain(root), rows=rows)


def _plain(matrix: np.ndarray) -> tuple[tuple[float, ...], ...]:
    return tuple(map(tuple, matrix.tolist()))


def _grouped(
    fit: CandidateFit, quantities: list[tuple[str, Node]], curves: list[Curve]
) -> tuple[Curve, Groups]:
    assert fit.by is not None
    varies, between = fit.varies, fit.between_groups
    logs = fit.mixed.population.logs if fit.mixed else np.zeros(len(varies), dtype=bool)
    scales = np.where(logs, fit.constants, 1.0)
    first = zip(quantities, (*curves[0].constants, *curves[0].derived), strict=True)
    central = [central_estimate(fit, *quantity) or shared for quantity, shared in first]
    common = _curve(central, root_of(fit.covariance), int(fit.rows.sizes.sum()))
    levels = fit.rows.problem.columns[fit.by].levels
    variation = (
        Variation(quantities[index][0], float(np.sqrt(between[index, index])), p_value(fit, index))
        for index in np.flatnonzero(varies).tolist()
    )
    return common, Groups(
        fit.by,
        tuple(replace(c, level=levels[code]) for c, code in zip(curves, fit.codes, strict=True)),
        tuple(variation),
        fit.mixed is not None,
        _plain(root_of(between + fit.covariance) / scales[:, None]),
        tuple(logs.tolist()),
    )


def _scatter(fit: CandidateFit, per_denominator: bool) -> tuple[tuple[float, ...], ...]:
    """A new row is taken to have the error bar of the rows whose mean is like its own."""
    sigma = fit.rows.problem.sigma
    if not np.isfinite(fit.dispersion):
        return ()
    if sigma is None or per_denominator:
        return ((0.0, fit.dispersion),)
    mean = fit.rows.mean(fit.values)
    parts = np.array_split(np.argsort(mean), min(_SCATTER_KNOTS, len(mean)))
    return tuple(
        (float(mean[p].mean()), fit.dispersion * float(np.mean(sigma[p] ** 2))) for p in parts
    )


def _rivals(fit: CandidateFit, common: Curve) -> tuple[dict[str, float], ...]:
    """Those that the intervals do not already allow for."""
    if not fit.rivals or any(e.status == "undetermined" for e in common.constants):
        return ()

    def is_allowed(e: Estimate, value: float) -> bool:
        is_inside = e.low is not None and e.high is not None and e.low <= value <= e.high
        return (is_inside and fit.by is None) or bool(
            np.isclose(abs(value), abs(e.value), rtol=1e-3, atol=0)
        )

    # A constant that is zero but for rounding takes many values.
    weights = diagonals(fit.information).mean(axis=0)
    apart = (r for r in fit.rivals if weights @ (r - fit.constants) ** 2 > 1e6 * fit.rows.rounding)
    rivals = [list(zip(common.constants, rival.tolist(), strict=True)) for rival in apart]
    return tuple(
        {e.name: value for e, value in rival if not np.isclose(value, e.value, rtol=1e-4, atol=0)}
        for rival in rivals
        if not all(is_allowed(*pair) for pair in rival)
    )


def with_errors(formula: Formula, found: Estimates) -> Formula:
    """The formula with the standard errors of its named constants."""
    known = {e.name: e.standard_error for e in found.common.constants}
    for curve in found.groups.curves if found.groups else ():
        known |= {f"{e.name}[{curve.level}]": e.standard_error for e in curve.constants}
    constants = (replace(c, standard_error=known.get(str(c.name))) for c in formula.constants)
    return replace(formula, constants=tuple(constants))
