"""Fit tapes under any likelihood, by iteratively reweighted least squares.

The likelihood turns a tape's output into a *working response* and weights. Least squares on those
is one step of Fisher scoring, so the kernels and the back ends know no family.
"""

from dataclasses import dataclass, replace

import numpy as np

from srtool.fitting.backend import NO_FILTER, Backend, Data, Schedule
from srtool.fitting.cpu import CpuBackend, outputs_of
from srtool.fitting.tape import FREE, Batch
from srtool.likelihoods import Likelihood, Outcome

Array = np.ndarray

# Where a row is badly missed, Newton's step on a link's scale is far too long.
_LONGEST_STEP = 4.0
_STEPS_A_ROUND, _HALVINGS = 2, 6


@dataclass(frozen=True, eq=False)
class Response:
    """The rows' side of a fit. A tape's output, plus the `offset`, is the first predictor.

    Outputs are one for each row, or tapes by rows.
    """

    family: Likelihood
    outcome: Outcome
    weights: Array
    offset: Array | float = 0.0

    @property
    def is_quadratic(self) -> bool:
        return self.family.is_quadratic and self.family.link == "identity"

    def deviance(self, outputs: Array) -> Array:
        eta = outputs + self.offset, *self.family.shape
        with np.errstate(all="ignore"):
            total = self.family.deviance(self.outcome, eta) @ self.weights
        return np.where(np.isnan(total), np.inf, total)

    @np.errstate(all="ignore")
    def working(self, columns: Array, outputs: Array, filter_: Array = NO_FILTER) -> Data:
        """The least-squares problem that matches the likelihood near these outputs."""
        linked = outputs + self.offset
        response, weights = self.family.working(self.outcome, linked)
        if self.family.link != "identity" or not self.family.has_dispersion:
            # A larger weight keeps the score, and so the optimum.
            excess = np.maximum(np.abs(response - linked) / _LONGEST_STEP, 1.0)
            response, weights = linked + (response - linked) / excess, weights * excess
        return Data(columns, response - self.offset, np.sqrt(weights * self.weights), filter_)

    @np.errstate(all="ignore")
    def fit(
        self,
        batch: Batch,
        columns: Array,
        schedule: Schedule,
        backend: Backend,
        filter_: Array = NO_FILTER,
    ) -> Array:
        """Improve the batch's free values in place, and return each tape's penalised deviance."""
        if self.is_quadratic:
            data = Data(columns, self.outcome.y - self.offset, np.sqrt(self.weights), filter_)
            return backend.fit(batch, data, schedule)
        nodes, lengths = batch.nodes, np.diff(batch.starts)
        penalties = np.where(nodes["tie"] == FREE, nodes["penalty"], 0.0)

        def evaluated() -> tuple[Array, Array]:
            outputs = outputs_of(batch, columns)
            priors = np.add.reduceat(penalties * nodes["value"] ** 2, batch.starts[:-1])
            return outputs, np.nan_to_num(self.deviance(outputs) + priors, False, np.inf, np.inf)

        outputs, losses = evaluated()
        brief = replace(schedule, steps=_STEPS_A_ROUND, optimiser="lm")
        # Whitened rows have estimating equations but no deviance, and may rightly raise this one.
        slack = np.abs(losses) / 4 * bool(filter_.size)
        for round_ in range(-(-schedule.steps // _STEPS_A_ROUND)):
            before = nodes["value"].copy()
            data = self.working(columns, outputs, filter_)
            CpuBackend().fit(batch, data, replace(brief, steps=_STEPS_A_ROUND + 2 * round_))
            enough = schedule.tolerance * np.abs(losses)
            for halving in range(_HALVINGS + 2):
                outputs, reached = evaluated()
                is_worse = reached > losses + enough + slack
                if not is_worse.any():
                    break
                back = np.repeat(is_worse, lengths)
                share = 0.5 * (halving < _HALVINGS)
                nodes["value"][back] = (before + share * (nodes["value"] - before))[back]
            is_settled = ~(np.abs(losses - reached) > enough)
            losses = reached
            if is_settled.all():
                break
        return losses
