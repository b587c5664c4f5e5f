"""The numbers that were tuned. `benchmarks/ablation.py` switches each off in turn.

A price is what a piece of a formula must earn, in units of `rows · log(leave-one-out loss)`.
Leaving one out already charges about 2 a constant. Prices are for the search itself: the best of k
useless alternatives gains about 2·log(k) by luck. A function's price is in its own record.
"""

from dataclasses import dataclass


@dataclass
class Tuning:
    constant: float = 0.5
    term: float = 0.5
    # A rebate: nothing chose a pooled term, and its constant already pays for its leverage.
    pooled: float = -1.0
    transform: float = 0.5
    centred: float = 0.3
    product: float = 4.0
    bracket: float = 2.0
    nesting: float = 4.0
    inner: float = 1.0
    exponent: float = 2.0
    # Times the log of the number of ways to pick the inputs, and to pick a level.
    choice: float = 1.3
    level: float = 2.5
    # Times the log of the number of places that a step could have.
    step: float = 2.0
    # The wider the table, the more of its inputs are useless.
    wide: float = 0.4
    # More for each input where most seem to do nothing, and in full only where little is left to
    # explain: a weak signal may hide weak inputs.
    sparse: float = 4.0
    # A cycle in time that is not one of the calendar's, or a bump, step, bend or product in it.
    off_calendar: float = 6.0
    # A wave pays this again for each time over that tied rows inflate its gain.
    ties: float = 20.0

    # Per unit of each of the kernels' `MEASURES`.
    reliance: float = 4.0
    precision: float = 0.3
    sharpness: float = 3.0
    arcs: float = 6.0

    # Prices rise by up to this share where the signal is weak, and with this power of the
    # target's kurtosis.
    weak_signal: float = 0.5
    tails: float = 0.25

    # Ridge penalties per unit of dispersion: one over the variance of each constant's prior.
    stiffness: float = 2.0
    inner_stiffness: float = 0.5
    # Times this under a logit, whose scale is several times that of a standardised target.
    logit: float = 0.2
    # See `finish.shrinkage`.
    pull: float = 2.0
    few_rows: float = 3.2

    # The openings and moves that are not used, by name; or offsets, labels or outliers.
    skipped: frozenset[str] = frozenset()


LARGEST_POOL = 24
# What leaving one out charges for a constant.
LEAVING_ONE_OUT = 2.0
TUNING = Tuning()
