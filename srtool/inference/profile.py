"""Profile intervals: how far a value can go before the loss, refitted, has risen by `t²·φ`.

A spring pulls the value towards a target while everything else is refitted. Wherever it comes to
rest, the loss is the least for that value. So constants and derived values are treated alike.
"""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from srtool.formula.expression import Node
from srtool.inference.arrow import Objective, Spring, descend

_MOST_TRIES = 24
# In units of the symmetric interval's margin. A profile that is still low there is open.
_FARTHEST = 3000.0


def profile_limits(
    objective: Objective,
    optimum: np.ndarray,
    quantities: Sequence[Node],
    margins: np.ndarray,
    rise: float,
) -> np.ndarray:
    """Quantities by groups: a limit wherever the margin, the symmetric limit's signed distance, is
    not 0. The rows are copied for each quantity, so that all descend at once.

    Coupled groups cannot be copied, and only one of them can be pulled at a time.
    """
    objective = replace(objective, rows=objective.rows.repeated(len(quantities)))
    values = optimum = np.tile(optimum, (len(quantities), 1))
    pulled, margin = np.arange(len(quantities)).repeat(margins.shape[1]), margins.ravel()
    spring = Spring(quantities, pulled, *np.zeros((2, len(values))))

    def total(losses: np.ndarray) -> np.ndarray:
        return np.full_like(losses, losses.sum()) if objective.is_coupled else losses

    least, centre = total(objective.losses(values)), spring.at(values)[0]
    is_open, was_low = margin != 0, np.zeros(len(values), dtype=bool)
    # Points on the profile: a distance as a share of the margin, and a height, 1 at the limit.
    below, above = np.zeros((2, len(values))), np.full((2, len(values)), np.inf)
    aim, found = np.ones(len(values)), np.full(len(values), np.inf)
    for _ in range(_MOST_TRIES):
        with np.errstate(all="ignore"):
            stiffness = np.where(is_open, 100 * rise / ((aim - below[0]) * margin) ** 2, 0.0)
            target = np.where(is_open, centre + aim * margin, centre)
            spring = replace(spring, target=target, stiffness=stiffness)
            reached = descend(replace(objective, spring=spring), values, 25, 1e-6)[1]
            distance = (spring.at(reached)[0] - centre) / margin
            height = np.sqrt(np.maximum(total(objective.losses(reached)) - least, 0) / rise)
            is_low, is_there = height < 1, np.abs(height - 1) < 2e-3
            is_stopped = is_low & (distance - below[0] < 1e-3 * (aim - below[0]))
            there = below[0] + (distance - below[0]) * (1 - below[1]) / (height - below[1])
            # A profile that was not traced to its end is never narrower than the symmetric limit.
            is_untraced = ~is_low | (is_stopped & np.isinf(found))
            cases = [found, there, np.maximum(distance, 1)]
            found = np.select([~is_open, is_there, is_untraced], cases, found)
            is_open &= ~is_there & ~is_stopped & (aim < _FARTHEST)
            if not is_open.any():
                break
            below = np.where(is_low, [distance, height], below)
            above = np.where(is_low, above, [distance, height])
            # Interpolation creeps up a profile that is flat until a wall, so then halve the gap.
            share = np.clip((1 - below[1]) / (above[1] - below[1]), 0.5 * (is_low & was_low), 0.97)
            between = below[0] + np.maximum(share, 0.03) * (above[0] - below[0])
            onward = np.clip(there, 1.01 * distance, 5 * aim)
            aim = np.where(np.isfinite(above[0]), between, np.where(there > 0, onward, 5 * aim))
        values, was_low = np.where(is_low[:, None], reached, values), is_low
        if not objective.is_coupled:
            values = np.where(is_open[:, None], values, optimum)
    return (centre + np.where(margin != 0, found, np.nan) * margin).reshape(margins.shape)
