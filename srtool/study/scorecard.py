"""The headline measures of one model against its rivals."""

from collections.abc import Callable, Iterator
from typing import Any

import numpy as np
import pandas as pd

from srtool.study.ranking import interval, points_grid, r2_grid, shared_cases
from srtool.study.scores import GROUPS, by_group, score_name

COLUMNS = ["model", "measure", "unit", "cases", "value", "low", "high"]
BLOW_UP_R2 = -0.1


def scorecard(scores: pd.DataFrame, plan: dict[str, list[str]]) -> pd.DataFrame:
    ran = set(scores["model"])
    present = {key: [model for model in models if model in ran] for key, models in plan.items()}
    rows = [
        {"model": model, **row}
        for model in present["models"]
        for row in _measures(scores, model, present)
    ]
    return pd.DataFrame(rows, columns=COLUMNS)


def _measures(
    scores: pd.DataFrame, model: str, plan: dict[str, list[str]]
) -> Iterator[dict[str, Any]]:
    field, rivals, timed = (
        [other for other in plan[key] if other != model]
        for key in ("field", "head_to_head", "time_against")
    )
    if field:
        yield from _first_places(scores, model, field, f"First places against {', '.join(field)}")

    own = by_group(shared_cases(scores, [model]))
    r2 = {group: r2_grid(fits)[model] for group, fits in own.items()}
    score = score_name(scores)
    for group in sorted(r2.keys() & {"other", "real"}) or list(r2):
        floored = r2[group].clip(lower=0)
        yield _estimate(f"Mean {score}, negatives as 0: {GROUPS[group]}", "r2", floored, np.mean)
    if "friedman" in r2:
        yield _estimate(f"Median {score}: Friedman sets", "r2", r2["friedman"], np.median)
    for label, part in _all_and_real(own["all"]).items():
        blown = r2_grid(part)[model] < BLOW_UP_R2
        yield _estimate(f"Cases with {score} below −0.1{label}", "count", blown, np.sum)

    for rival in rivals:
        yield from _first_places(scores, model, [rival], f"Wins against {rival}")

    for label, part in _all_and_real(own["all"]).items():
        fits = part.set_index(["dataset", "split"])
        if len(sizes := fits["size"].dropna()):
            yield _estimate(f"Median number of constants{label}", "count", sizes, np.median)
        yield _estimate(f"Mean CPU seconds a fit{label}", "number", fits["cpu_s"], np.mean)
    for rival in timed:
        for label, shared in _all_and_real(shared_cases(scores, [model, rival])).items():
            total = shared.groupby("model")["cpu_s"].sum()
            yield {
                "measure": f"Total CPU time over that of {rival}{label}",
                "unit": "number",
                "cases": len(shared) // 2,
                "value": total[model] / total[rival],
            }


def _all_and_real(scores: pd.DataFrame) -> dict[str, pd.DataFrame]:
    groups = by_group(scores)
    labels = {"all": "", "real": f": {GROUPS['real']}"}
    return {label: groups[group] for group, label in labels.items() if group in groups}


def _first_places(
    scores: pd.DataFrame, model: str, rivals: list[str], measure: str
) -> Iterator[dict[str, Any]]:
    for group, shared in by_group(shared_cases(scores, [model, *rivals])).items():
        firsts = points_grid(r2_grid(shared), [1])[model]
        yield _estimate(f"{measure}: {GROUPS[group]}", "share", firsts, np.mean)


def _estimate(
    measure: str, unit: str, cases: pd.Series, statistic: Callable[..., Any]
) -> dict[str, Any]:
    low, high = interval(cases, statistic)
    value = float(statistic(cases.to_numpy(float)))
    return dict(zip(COLUMNS[1:], (measure, unit, len(cases), value, low, high), strict=True))
