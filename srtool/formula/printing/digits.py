"""Numbers as text, and which of them are simple values."""

import math
from dataclasses import dataclass
from fractions import Fraction

import numpy as np

SHORT_DIGITS, ALL_DIGITS = 6, 17


@dataclass(frozen=True)
class Simple:
    """`numerator / denominator · π ** pi_power`."""

    numerator: int
    denominator: int = 1
    pi_power: int = 0


def simple_value(value: float) -> Simple | None:
    """`value` as an integer, or as a small fraction of 1, π or 1/π, if it is exactly that."""
    if abs(value) < 1e6 and value == int(value):
        return Simple(int(value))
    if not 0.01 < abs(value) < 100:
        return None
    for pi_power in (0, 1, -1):
        ratio = value / math.pi**pi_power
        fraction = Fraction(ratio).limit_denominator(12)
        # Fifths and tenths read better as decimals.
        if pi_power == 0 and fraction.denominator % 5 == 0:
            continue
        if abs(fraction.numerator) <= 12 and math.isclose(ratio, fraction, rel_tol=1e-15):
            return Simple(fraction.numerator, fraction.denominator, pi_power)
    return None


def round_to(value: float, digits: int) -> float:
    """Round to significant digits, but keep the whole part of a number below a million."""
    if 10**digits <= abs(value) < 1e6:
        return float(round(value))
    return float(f"{value:.{digits - 1}e}")


def rounded_text(value: float, digits: int) -> str:
    return number_text(round_to(float(value), digits))


def number_text(value: float) -> str:
    """The shortest text that reads back as `value`."""
    if not math.isfinite(value):
        return str(value)
    plain = np.format_float_positional(value + 0.0, trim="-")
    scientific = np.format_float_scientific(value, trim="-", exp_digits=1).replace("+", "")
    if value == 0 or 1e-4 <= abs(value) < 1e6 or len(plain) <= len(scientific):
        return plain
    return scientific
