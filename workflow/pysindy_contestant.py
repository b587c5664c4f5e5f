"""PySINDy on a file of ODEBench's cases: `python pysindy_contestant.py CASES ANSWERS`.

It needs no srtool. Like srtool it sees only the noisy trajectory: among its derivatives, libraries
and thresholds, it keeps the model whose simulation has the least BIC on that.
"""

import json
import sys
import time
import warnings
from itertools import product
from pathlib import Path

import numpy as np
import pysindy
from scipy.integrate import odeint

THRESHOLDS = (0.002, 0.02, 0.1, 0.4)
# The degree of the polynomials, and whether sines and cosines join them.
LIBRARIES = ((1, True), (2, False), (3, False))


def derivatives(times, values):
    yield pysindy.FiniteDifference()(values, times)
    for window in (11, 41):
        smoother = {"window_length": window, "polyorder": 3}
        yield pysindy.SmoothedFiniteDifference(smoother_kws=smoother)(values, times)


def library(values, degree, waves):
    """The terms' texts, and a function for their values."""
    powers = pysindy.PolynomialLibrary(degree).fit(values).powers_
    names = ["*".join(f"x{k}**{p}" for k, p in enumerate(row) if p) or "1" for row in powers]
    names += [f"{f}(x{k})" for f in ("sin", "cos") for k in range(values.shape[1]) if waves]

    def terms(x):
        monomials = np.prod(x[..., None, :] ** powers, axis=-1)
        return np.concatenate([monomials, np.sin(x), np.cos(x)], -1) if waves else monomials

    return names, terms


def bic(weights, terms, times, values):
    path, how = odeint(lambda x, _: weights @ terms(x), values[0], times, rtol=1e-5, full_output=1)
    errors = np.mean((path - values) ** 2, axis=0)
    score = len(times) * np.log(errors).sum() + np.count_nonzero(weights) * np.log(values.size)
    return score if how["message"] == "Integration successful." and np.isfinite(score) else np.inf


def answer(times, values):
    began, found = time.process_time(), {}
    libraries = [library(values, *own) for own in LIBRARIES]
    for slopes, (names, terms), threshold in product(
        derivatives(times, values), libraries, THRESHOLDS
    ):
        weights = pysindy.STLSQ(threshold=threshold).fit(terms(values), np.asarray(slopes)).coef_
        rates = tuple(
            " + ".join(f"{w!r}*{name}" for w, name in zip(row, names, strict=True) if w) or "0"
            for row in weights.tolist()
        )
        if rates not in found:
            found[rates] = bic(weights, terms, times, values), int(np.count_nonzero(weights))
    best = min(found, key=found.get)
    rates = {f"x{k}": rate for k, rate in enumerate(best)}
    return {"seconds": time.process_time() - began, "constants": found[best][1], "rates": rates}


if __name__ == "__main__":
    warnings.simplefilter("ignore")
    cases = json.loads(Path(sys.argv[1]).read_text())["cases"]
    answers = {k: answer(np.array(c["times"]), np.array(c["values"])) for k, c in cases.items()}
    Path(sys.argv[2]).write_text(json.dumps(answers, indent=1) + "\n")
