"""The effect of one input on the target, adjusted for the others."""

from dataclasses import dataclass
from math import floor, inf, log10

from srtool.formula.printing.digits import rounded_text
from srtool.formula.printing.names import printable

ASSUMPTION = "It is the causal effect only if there is no unmeasured confounder."


@dataclass(frozen=True)
class Interval:
    """An estimate with its 95% limits. All are NaN if the rows do not determine it."""

    value: float
    lower: float
    upper: float

    @property
    def digits(self) -> int:
        """Three, or as many as show two of the interval's width, if that is more than rounding."""
        size = max(abs(self.lower), abs(self.upper))
        if not 1e-10 * size < (width := self.upper - self.lower) < inf:
            return 3
        return max(floor(log10(size)) - floor(log10(width)) + 2, 3)

    @property
    def cells(self) -> tuple[str, str]:
        """The value, and its limits."""
        value, lower, upper = (
            rounded_text(number, self.digits) for number in (self.value, self.lower, self.upper)
        )
        return value, f"{lower} to {upper}"

    @property
    def text(self) -> str:
        if not self.lower <= self.upper:
            return "not determined by these rows, as when the other inputs give this one away"
        return "{}  (95% interval {})".format(*self.cells)


@dataclass(frozen=True, kw_only=True)
class Effect(Interval):
    """`measure` is "difference" or the name of a ratio, and `contrast` says what is compared.

    A ratio's `standard_error` is of its logarithm. The `crude` effect is adjusted for nothing.
    """

    standard_error: float
    input: str
    contrast: str
    measure: str
    crude: Interval

    @property
    def title(self) -> str:
        return f"Effect of {self.input} ({self.contrast}), as {_with_article(self.measure)}"


def effect_lines(effects: tuple[Effect, ...]) -> list[str]:
    lines = []
    for effect in effects:
        lines += [printable(effect.title), f"  adjusted  {effect.text}"]
        lines += [f"  crude     {effect.crude.text}"]
    return lines + [ASSUMPTION] * bool(lines)


def _with_article(noun: str) -> str:
    return f"{'an' if noun[0] in 'aeiou' else 'a'} {noun}"
