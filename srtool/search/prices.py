"""What each piece of a formula must earn, in units of `n · log(leave-one-out loss)`.

Leaving one out already charges about 2 a constant. These prices are for the search itself: the
best of k useless alternatives gains about 2·log(k) by luck.
"""

from math import log

CONSTANT = 1.0
TERM = 1.0
TRANSFORM = 0.5
PRODUCT = 3.0
FUNCTION = 3.0
NESTING = 2.0
CYCLE = 8.0
POOLED = 0.3
INPUT = 1.0
SOFT = 1.0

# Ridge penalties per unit of noise variance: one over the variance of each constant's prior.
STIFFNESS = 2.0
INNER_STIFFNESS = 0.5


def input_price(inputs: int) -> float:
    """The price of bringing in one of `inputs` inputs."""
    return INPUT * log(max(inputs, 1))
