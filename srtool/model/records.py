"""What a search and its validation leave in a model, beside the formulas themselves."""

from dataclasses import dataclass, field

from srtool.formula.formula import Formula
from srtool.likelihoods import NORMAL
from srtool.model.effect import Interval
from srtool.model.plain_data import Family

# The measure by which every family but the normal is compared, as that one is by R².
EXPLAINED = "deviance explained"
# A gain g in the share explained has a standard error of at least 2·sqrt(g·unexplained/rows).
# This is the rows·g/unexplained at which it is 1.645 of those.
_BEYOND_CHANCE = (2 * 1.645) ** 2


@dataclass(frozen=True)
class Step:
    """One step of a lineage. `parents` are positions of earlier steps: two for a crossover.

    `change` names what the move added or removed, and `gain` is its rise in training R² over the
    first parent. `terms` has the shapes of the constituents that this parent lacked.
    """

    move: str
    change: str
    parents: tuple[int, ...]
    size: int
    train_r2: float
    gain: float
    terms: tuple[str, ...] = ()


@dataclass(frozen=True)
class Visit:
    """One formula that the search kept for a while.

    `mean_contribution` is its constituents' mean absolute output over the mean absolute
    prediction, averaged over the constituents.
    """

    constituents: int
    size: int
    train_r2: float
    mean_contribution: float


@dataclass(frozen=True)
class Spread:
    """How large a formula's errors are on rows that its fit never saw.

    `scale` is a formula for the typical error of a row, and `quantiles` are evenly spaced
    quantiles of `error / scale` over `rows` held-out rows: of its size, unless they are `signed`.
    Errors are measured where the `family` makes them even: see `model.intervals`. If they
    are `per_denominator`, they shrink with the root of a row's exposure or trials. No limit
    lies below the `floor`. Beside unsigned quantiles, `errors` are signed ones, for centiles.

    For yes or no, `scale` is the log odds instead, and the covariance of its free constants is the
    sum of the outer products of the `shifts`. The typical error is then its standard error.
    """

    scale: Formula
    quantiles: tuple[float, ...]
    rows: int
    signed: bool = False
    family: Family = NORMAL
    per_denominator: bool = False
    floor: float | None = None
    shifts: tuple[tuple[float, ...], ...] = ()
    errors: tuple[float, ...] = ()


@dataclass(frozen=True)
class Centiles:
    """The target's standard deviation about a formula, and its shape: see `SinhArcsinh`."""

    sd: Formula
    skew: Formula
    shoulders: float
    tails: float


@dataclass(frozen=True)
class Curve:
    """If each point is a bin, `rows` says how many it holds."""

    x: tuple[float, ...]
    y: tuple[float, ...]
    rows: tuple[int, ...] = ()


@dataclass(frozen=True)
class ClassChecks:
    """Held-out rows by class. There is a curve for each class, or one for the second of two.

    `confusion` counts rows by true class, then by likeliest class. `roc` has the true positive rate
    against the false one. `calibration` has the observed share against the mean probability, in
    bins of about equally many rows.
    """

    confusion: tuple[tuple[int, ...], ...]
    roc: tuple[Curve, ...]
    calibration: tuple[Curve, ...]


@dataclass(frozen=True)
class Band:
    """A Kaplan-Meier estimate of survival at each `x`, with its limits."""

    x: tuple[float, ...]
    y: tuple[float, ...]
    lower: tuple[float, ...]
    upper: tuple[float, ...]


@dataclass(frozen=True)
class RiskGroup:
    """The `observed` and the mean `predicted` survival over time, and the rows `at_risk`."""

    rows: int
    events: int
    observed: Band
    predicted: tuple[float, ...]
    at_risk: tuple[int, ...]


@dataclass(frozen=True)
class Clinical:
    """Discrimination, calibration, and the errors of calling a risk from `threshold` up positive.

    For a time to an event, a risk is the chance of the event by `time`. `calibration` has survival
    until then against its prediction, and the `groups` rise in risk. Where rows entered late, all
    are for a row that had no event until `start`.
    """

    figures: dict[str, Interval]
    threshold: float
    time: float | None = None
    calibration: Band | None = None
    groups: tuple[RiskGroup, ...] = ()
    start: float = 0.0


@dataclass(frozen=True)
class Ratio:
    """The `factor` by which a `change` of one `input` multiplies the hazard, or the odds of a
    higher level. Under accelerated time that holds only `at` one time, and `time` is what it
    multiplies the time to the event by.
    """

    input: int
    change: str
    factor: Interval
    time: Interval | None = None
    at: float | None = None


@dataclass(frozen=True)
class Scores:
    """How well one formula predicts held-out rows, and the baselines the same rows.

    `method` says in words how the rows were held out. `r2` is None if the run was cut short or
    could not be made, and `reason` then says why. `baselines` has each baseline's R² by name.
    `measures` are the family's further scores by name, and `baseline_measures` the baselines'.
    All count every row. If the search set some aside, `without_wild` has the scores of the others.
    """

    method: str
    r2: float | None
    rows: int = 0
    baselines: dict[str, float] = field(default_factory=dict)
    reason: str | None = None
    measures: dict[str, float] = field(default_factory=dict)
    baseline_measures: dict[str, dict[str, float]] = field(default_factory=dict)
    without_wild: "Scores | None" = None
    checks: ClassChecks | None = None
    clinical: Clinical | None = None

    @property
    def explained(self) -> float | None:
        """The share of the deviance, which for errors of even size is R²."""
        return self.measures.get(EXPLAINED, self.r2)

    @property
    def baselines_explained(self) -> dict[str, float]:
        others = self.baseline_measures
        return {n: others.get(n, {}).get(EXPLAINED, r2) for n, r2 in self.baselines.items()}

    @property
    def clearly_better(self) -> list[str]:
        """The baselines that explain 0.05 more of the deviance, or 0.01 more where the formula
        leaves over twice as much unexplained, and on enough rows to tell. The best comes first.
        Outliers have no say.
        """
        if self.without_wild is not None:
            return self.without_wild.clearly_better
        if self.r2 is None:
            return []
        own = max(self.explained or 0.0, 0.0)
        ranked = sorted(self.baselines_explained.items(), key=lambda item: -item[1])
        return [
            name
            for name, share in ranked
            if share - own > min(0.05, max(0.01, 1 - share))
            and self.rows * (share - own) > _BEYOND_CHANCE * (1 - share)
        ]


@dataclass(frozen=True)
class Entry:
    """One formula on the front, with scores of its own. The last step of its lineage made it.

    `train_r2` is over the rows that were fitted. If some were set aside, `train_r2_all_rows`
    counts those too. `validation_r2` is the `r2` of `validation`. `name` is what a textbook calls
    the formula's form, if anything. `degrees_of_freedom` are those of its standard errors.
    `new_groups` has the scores with whole groups held out.
    If the likelihood has a shape, `family` has the one that suits this formula. One that has no
    `spread` has the `dispersion` of a new row, or `centiles`.
    """

    formula: Formula
    train_r2: float
    lineage: tuple[Step, ...] = ()
    validation_r2: float | None = None
    spread: Spread | None = None
    validation: Scores | None = None
    forecast: Scores | None = None
    train_r2_all_rows: float | None = None
    name: str | None = None
    new_groups: Scores | None = None
    family: Family | None = None
    ratios: tuple[Ratio, ...] = ()
    degrees_of_freedom: float | None = None
    centiles: Centiles | None = None
    dispersion: float | None = None

    @property
    def formulas(self) -> tuple[Formula, ...]:
        """The formula, and any for its centiles."""
        centiles = self.centiles
        return (self.formula, centiles.sd, centiles.skew) if centiles else (self.formula,)

    def lineage_to(self, formula: Formula, r2: float, move: str, change: str) -> tuple[Step, ...]:
        """The lineage of a formula that one more step made from this one."""
        parents = (len(self.lineage) - 1,) if self.lineage else ()
        return (*self.lineage, Step(move, change, parents, formula.size, r2, r2 - self.train_r2))


@dataclass(frozen=True)
class Stability:
    """The share of `repeats` searches on resampled rows that found each input and constituent."""

    repeats: int
    inputs: dict[str, float]
    constituents: dict[str, float]
