"""What is known about the constants of a typed, named or grouped formula."""

from dataclasses import dataclass
from typing import Literal

from srtool.formula.formula import Formula
from srtool.likelihoods import NORMAL
from srtool.model.plain_data import Family

LEVEL = 0.95


@dataclass(frozen=True)
class Estimate:
    """A constant or a derived value, with its interval at `LEVEL`. An open side is infinite.

    A `lopsided` interval is one that the standard error would misstate.
    """

    name: str
    value: float
    standard_error: float | None = None
    low: float | None = None
    high: float | None = None
    status: Literal["fitted", "lopsided", "fixed", "at a bound", "undetermined"] = "fitted"


@dataclass(frozen=True)
class Curve:
    """The form's constants for one group, or for all. Their covariance is `root @ root.T`."""

    constants: tuple[Estimate, ...]
    derived: tuple[Estimate, ...] = ()
    root: tuple[tuple[float, ...], ...] = ()
    level: str | None = None
    rows: int = 0


@dataclass(frozen=True)
class Variation:
    """A constant that has a value for each group.

    `spread` is its standard deviation between groups. `p_value` is the chance of differences this
    large if all groups had one value, or None if the rows cannot tell.
    """

    name: str
    spread: float
    p_value: float | None


@dataclass(frozen=True)
class Groups:
    """`column` is the position of the input that names the group, and `curves` follow its levels.

    `pooled` values were drawn towards the common ones. `root` is as in a `Curve`, for the
    constants of a group that has not been seen; for those in `logs`, it is of their logarithm.
    """

    column: int
    curves: tuple[Curve, ...]
    variation: tuple[Variation, ...]
    pooled: bool
    root: tuple[tuple[float, ...], ...]
    logs: tuple[bool, ...]


@dataclass(frozen=True)
class Compared:
    """One of several formulas. `aicc` is corrected for few rows. `reason` says why a fit failed."""

    name: str
    constants: int
    aic: float | None = None
    aicc: float | None = None
    train_r2: float | None = None
    validation_r2: float | None = None
    reason: str | None = None


@dataclass(frozen=True)
class ChiSquared:
    value: float
    degrees_of_freedom: float
    p_value: float
    absolute: bool


@dataclass(frozen=True)
class Estimates:
    """`form` has the `common` constants, and no groups. It gives the target on the scale of the
    fit, from which `back` leads to the target's own if the two differ.

    A new row at the mean μ scatters with the variance `family.variance(μ)` times a factor, which is
    interpolated between the `scatter` pairs of μ and factor. `rivals` are other values of the
    constants that fit as well. `comparison` starts with the chosen formula.
    """

    form: Formula
    common: Curve
    degrees_of_freedom: float
    scatter: tuple[tuple[float, ...], ...] = ()
    family: Family = NORMAL
    back: Formula | None = None
    name: str | None = None
    groups: Groups | None = None
    aic: float | None = None
    overdispersion: float | None = None
    chi_squared: ChiSquared | None = None
    rivals: tuple[dict[str, float], ...] = ()
    comparison: tuple[Compared, ...] = ()
