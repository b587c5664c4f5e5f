"""The functions of a series' past. Before its start, a series is taken to have stood still."""

from collections.abc import Sequence
from typing import Any

from srtool.columns import Filter

# What each takes after the series, and what it gives.
MEANINGS = {
    "lag": ("k", "x as it was k steps before"),
    "diff": ("k", "x less its value k steps before"),
    "mean": ("n", "the mean of x over the n steps before"),
    "ewm": ("n", "a fading mean of x's past, whose latest value has the weight 2/(n + 1)"),
    "seasonal": ("m, n", "a mean of x at m, 2m, … steps before, weighted as in ewm(x, n)"),
}
KINDS = tuple(MEANINGS)
# After this many spans, an exponential mean has forgotten all but 0.03%.
_SPANS = 4


def run_filter(
    kind: int, m: int, n: int, x: Any, out: Any, ages: Any, blank: int, starts: Any, stops: Any
) -> None:
    """Fill `out` over these ranges. `ages` count from each series' start.

    `m` and `n` are the filter's first and last size. The first `blank` values of `x` tell nothing.
    """
    for run in range(len(starts)):
        for t in range(starts[run], stops[run]):
            age, seen = ages[t], ages[t] - blank
            if kind == 0:  # lag
                out[t] = x[t - min(n, age)]
            elif kind == 1:  # diff
                out[t] = x[t] - x[t - n] if age >= n else 0.0
            elif age == 0:
                out[t] = x[t]
            elif kind == 3:  # ewm
                out[t] = out[t - 1] + 2 / (n + 1) * (x[t - 1] - out[t - 1])
            elif seen < (1 if kind == 2 else m):
                out[t] = out[t - 1]
            elif kind == 2:  # mean
                leaving = x[t - 1 - n] if seen > n else out[t - 1]
                out[t] = out[t - 1] + (x[t - 1] - leaving) / min(seen, n)
            else:  # seasonal: the first few cycles count alike
                out[t] = out[t - m] + max(2 / (n + 1), 1 / (seen // m)) * (x[t - m] - out[t - m])


def blank_steps(filters: Sequence[Filter]) -> int:
    return sum(step.sizes[0] for step in filters if step.name in ("lag", "diff"))


def look_back(step: Filter) -> int:
    """How far back one value of the filter reads."""
    return 1 + (step.sizes[0] if step.name in KINDS and step.name != "ewm" else 0)


def memory(filters: Sequence[Filter]) -> int:
    """How many steps of history matter."""
    fading = (_SPANS * f.sizes[-1] * look_back(f) for f in filters if f.name in ("ewm", "seasonal"))
    return sum(map(look_back, filters)) + sum(fading)
