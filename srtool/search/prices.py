"""What each piece of a formula must earn, in units of `n · log(leave-one-out loss)`.

Leaving one out already charges about 2 a constant. These prices are for the search itself: the
best of k useless alternatives gains about 2·log(k) by luck.
"""

from functools import cache
from math import comb, log

CONSTANT = 0.5
TERM = 0.5
# A rebate: nothing chose a pooled term, and its constant already pays for its leverage.
POOLED = -1.0
# For each input of a second pool, which only bends the first.
SECOND_POOL = 1.5
TRANSFORM = 0.5
CENTRED = 0.3
PRODUCT = 4.0
FUNCTION = 3.0
BRACKET = 2.0
NESTING = 4.0
INNER = 1.0
EXPONENT = 2.0
INPUT = 1.3
# The wider the table, the more of its inputs are useless: past this width, the price rises.
NARROW, WIDE = 20, 0.4
# More for each input where most seem to do nothing, and in full only where little is left to
# explain: a weak signal may hide weak inputs.
SPARSE = 4.0
# A cycle in time that is not one of the calendar's, or a bump, step or bend at some date.
OFF_CALENDAR = 6.0

LARGEST_POOL = 24

# Per unit of each of `judge.Measures`.
RELIANCE = 4.0
PRECISION = 0.3
SHARPNESS = 3.0

# Ridge penalties per unit of noise variance: one over the variance of each constant's prior.
STIFFNESS = 2.0
INNER_STIFFNESS = 0.5


@cache
def inputs_price(used: int, offered: int) -> float:
    """The price of singling out `used` inputs. Once half are in, the rest are no surprise."""
    rate = INPUT + WIDE * log(max(offered / NARROW, 1))
    return rate * log(comb(offered, min(used, offered // 2)))


@cache
def pools_price(sizes: tuple[int, ...], offered: int) -> float:
    """A pool of all the inputs is no choice, but a pool of some is, and so is a second pool."""
    price = SECOND_POOL * sum(sorted(sizes)[:-1])
    if offered <= LARGEST_POOL:
        price += sum(log(comb(offered, min(size, offered))) for size in sizes)
    return price
