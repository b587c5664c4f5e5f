"""Places, points and intervals.

A *case* is one split of one dataset. A *grid* has a row for each case and a column per model.
"""

from collections.abc import Callable, Sequence

import numpy as np
import pandas as pd

from srtool.study.scores import GROUPS, by_group, further_measures

POINTS = (5, 4, 3, 2, 1)
# Equivalent models can differ by rounding error, which must not decide a place.
TIE_DECIMALS = 9
RESAMPLES = 2000
# With fewer, winning on every dataset happens by chance more than once in twenty.
LEAST_DATASETS = 6


def shared_cases(scores: pd.DataFrame, models: Sequence[str]) -> pd.DataFrame:
    """The scores of `models` on the cases that they all ran."""
    chosen = scores[scores["model"].isin(models)]
    ran = chosen.groupby(["dataset", "split"])["model"].transform("size")
    return chosen[ran == len(models)]


def complete_models(scores: pd.DataFrame) -> list[str]:
    """The model with the most cases, and all that ran the same ones."""
    cases = {
        str(model): set(zip(fits["dataset"], fits["split"], strict=True))
        for model, fits in scores.groupby("model", sort=False)
    }
    most = max(cases.values(), key=len)
    return [model for model in cases if cases[model] == most]


def models_on_every_dataset(scores: pd.DataFrame) -> list[str]:
    datasets = scores.groupby("model", sort=False)["dataset"].nunique()
    return list(datasets.index[datasets == datasets.max()])


def r2_grid(shared: pd.DataFrame) -> pd.DataFrame:
    """Validation R², with a failed fit as minus infinity."""
    grid = shared.pivot(index=["dataset", "split"], columns="model", values="validation_r2")
    return grid.astype(float).fillna(-np.inf)


def points_grid(r2: pd.DataFrame, points: Sequence[int]) -> pd.DataFrame:
    """Award `points` to the first places. Tied models share those of the places that they span."""
    rounded = r2.clip(lower=-1e200).round(TIE_DECIMALS).where(np.isfinite(r2), -np.inf)
    best, worst = (
        rounded.rank(axis=1, ascending=False, method=method).to_numpy(int)
        for method in ("min", "max")
    )
    running = np.cumsum([0, *points, *[0] * r2.shape[1]])
    shares = (running[worst] - running[best - 1]) / (worst - best + 1)
    return pd.DataFrame(shares, index=r2.index, columns=r2.columns)


def interval(cases: pd.Series, statistic: Callable[..., np.ndarray]) -> tuple[float, float]:
    """A 95% bootstrap interval. It resamples datasets, as one set's splits are not independent."""
    by_dataset = cases.unstack("split").to_numpy(float)
    count = len(by_dataset)
    if count < 2:
        return np.nan, np.nan
    draws = np.random.default_rng(0).integers(count, size=(RESAMPLES, count))
    resampled = by_dataset[draws].reshape(RESAMPLES, -1)
    if np.isnan(by_dataset).any():  # A slow model may have run more splits of some datasets.
        values = np.array([statistic(row[~np.isnan(row)]) for row in resampled])
    else:
        values = statistic(resampled, axis=1)
    low, high = np.quantile(values, [0.025, 0.975], method="nearest")
    return float(low), float(high)


def standings(shared: pd.DataFrame) -> pd.DataFrame:
    """Each model's first places and weighted score, most first places first."""
    r2 = r2_grid(shared)
    firsts, points = points_grid(r2, [1]), points_grid(r2, POINTS)
    rows = []
    for model in r2:
        row = {"model": model, "cases": len(r2), "first_places": firsts[model].sum()}
        row["first_share"] = firsts[model].mean()
        row["first_share_low"], row["first_share_high"] = interval(firsts[model], np.mean)
        row["weighted"] = points[model].sum()
        low, high = interval(points[model], np.mean)
        rows.append(row | {"weighted_low": low * len(r2), "weighted_high": high * len(r2)})
    return pd.DataFrame(rows).sort_values(["first_places", "weighted"], ascending=False)


def best_of_families(shared: pd.DataFrame) -> list[str]:
    """Each family's model with the highest weighted score, or else the best mean place."""
    r2 = r2_grid(shared)
    merit = pd.DataFrame(
        {
            "weighted": points_grid(r2, POINTS).sum(),
            "places": r2.rank(axis=1).mean(),
            "family": shared.groupby("model")["family"].first(),
        }
    )
    ordered = merit.sort_values(["weighted", "places"], ascending=False)
    return list(ordered.drop_duplicates("family").index)


def paired_wins(scores: pd.DataFrame, model: str) -> pd.DataFrame:
    """`model` against each other one on the cases that both ran: by group, strongest rival first.

    In `share` a tie is half a win. `gain` is the mean difference, with negative scores as 0.
    """
    rows = []
    for rival in scores["model"][scores["model"] != model].unique():
        for group, part in by_group(shared_cases(scores, [model, rival])).items():
            r2 = r2_grid(part)
            won, floored = points_grid(r2, [1])[model], r2.clip(lower=0)
            row = {"model": model, "rival": rival, "group": group}
            row |= {"wins": sum(won == 1), "ties": sum(won == 0.5), "losses": sum(won == 0)}
            for name, cases in {"share": won, "gain": floored[model] - floored[rival]}.items():
                row[name] = cases.mean()
                row[f"{name}_low"], row[f"{name}_high"] = interval(cases, np.mean)
            rows.append(row | {"datasets": part["dataset"].nunique()})
    return pd.DataFrame(
        sorted(rows, key=lambda row: (list(GROUPS).index(row["group"]), row["share"]))
    )


def accuracy(shared: pd.DataFrame) -> pd.DataFrame:
    """Each model's accuracy, size and time, highest median R² first."""
    r2 = r2_grid(shared)
    rows = []
    for model, fits in shared.groupby("model"):
        row = {"model": model, "cases": len(r2), "median_r2": np.median(r2[model])}
        row["median_r2_low"], row["median_r2_high"] = interval(r2[model], np.median)
        row["mean_r2_floored"] = r2[model].clip(lower=0).mean()
        row["below_zero"] = (r2[model] < 0).sum()
        row["failures"] = fits["validation_r2"].isna().sum()
        row |= {f"median_{name}": fits[name].median() for name in further_measures(fits)}
        row["median_size"] = fits["size"].astype(float).median()
        rows.append(row | {"median_cpu_s": fits["cpu_s"].median()})
    return pd.DataFrame(rows).sort_values("median_r2", ascending=False)
