"""A candidate that has been fitted: its formula, and the figures by which it is compared."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from srtool.formula.expression import ByLevel, Node, Number, Ref, rewrite
from srtool.formula.formula import Constant, Formula
from srtool.given.plan import Candidate
from srtool.inference import Fit
from srtool.inference.dependence import estimate_noise


@dataclass(frozen=True, eq=False, kw_only=True)
class CandidateFit(Fit):
    """`by` is the input that names the groups. `rivals` are other values that fit as well.

    `stretch` is the summed logarithm of the slope of the formula's left side.
    """

    candidate: Candidate
    by: int | None = None
    rivals: tuple[np.ndarray, ...] = ()
    stretch: float = 0.0

    @property
    def codes(self) -> list[int]:
        """Each group's level."""
        return self.rows.problem.x[self.rows.starts, self.by].astype(int).tolist()

    @cached_property
    def form(self) -> Formula:
        return self.formulas[0]

    @cached_property
    def formula(self) -> Formula:
        """The prediction in the target's own units."""
        fitted, back = self.on_fitted_scale, self.candidate.back
        return Formula(back.of(fitted.expression), fitted.constants) if back else fitted

    @cached_property
    def on_fitted_scale(self) -> Formula:
        """The form with each group's values in its table."""
        form = self.form
        constants, tables = list(form.constants), {}
        if self.by is not None:
            levels = self.rows.problem.columns[self.by].levels
            values = np.tile(self.constants, (len(levels), 1))
            values[self.codes] = self.values
            for index in np.flatnonzero(self.varies).tolist():
                name, first = constants[index].name, len(constants)
                pairs = zip(levels, values[:, index].tolist(), strict=True)
                constants += (Constant(value, f"{name}[{level}]") for level, value in pairs)
                own = tuple(map(Ref, range(first, len(constants))))
                tables[index] = ByLevel(self.by, own, Number(constants[index].value), name)

        def grouped(node: Node) -> Node:
            return tables.get(node.index, node) if isinstance(node, Ref) else node

        expression = rewrite(form.expression, grouped)
        return Formula(expression, tuple(constants)).with_expression(expression) if tables else form

    @property
    def misfit(self) -> float:
        """-2·log(likelihood) of the target itself."""
        return -2 * (self.log_likelihood + self.stretch)

    @cached_property
    def smoothness(self) -> float:
        """What `misfit` would lose if each error followed the one in the row before, less the price
        of that. A smooth miss is weaker evidence against a form than its many rows suggest.
        """
        rows = self.rows
        if self.known_dispersion or not self.dispersion > 1e3 * rows.rounding:
            return 0.0
        # A level that a whole group has is for its constants to give, and must not pass for noise.
        levels = np.repeat(rows.sums(self.residuals) / rows.sizes, rows.sizes)
        errors, gaps = (self.residuals - levels) / np.sqrt(self.dispersion), np.ones(len(levels))
        gaps[rows.starts - 1] = np.inf
        return max(estimate_noise(errors, gaps).gain - np.log(len(gaps)), 0.0)

    @property
    def aic(self) -> float:
        return self.misfit + 2 * self.n_parameters

    @property
    def aicc(self) -> float:
        """Corrected for few rows."""
        counted = self.n_parameters
        spare = self.rows.counts.sum() - counted - 1
        return self.aic + 2 * counted * (counted + 1) / spare if spare > 0 else np.inf
