"""Fit the published forms of NIST's nonlinear regression sets against its certified values.

    python benchmarks/nist_forms.py FOLDER

FOLDER holds the `.dat` files of NIST's Statistical Reference Datasets. Each form is read from its
file and fitted three times: with no starting values, and from each of NIST's two starts. The table
gives the digits that agree with the certified residual sum of squares (RSS), and the fewest that
agree among the constants' standard errors (SE).
"""

import argparse
import re
import time
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from srtool.columns import Column
from srtool.fitting.problem import Problem
from srtool.formula.parse import parse_formula
from srtool.given.fit import find_optima
from srtool.inference import Spec, fit

CERTIFIED_DIGITS = 11


@dataclass(frozen=True)
class Reference:
    """`constants` maps a name to its two starts, its certified value and its standard error."""

    form: str
    constants: dict[str, list[float]]
    rss: float
    problem: Problem


def read_reference(path: Path) -> Reference:
    text = path.read_text()
    form = re.findall(r"^\s*y\s*=(.*?)\+\s*e\s*$", text, re.DOTALL | re.MULTILINE)[0]
    constants = re.findall(r"^\s*(b\d+)\s*=(.*)$", text, re.MULTILINE)
    y, x = np.loadtxt(text.rpartition("Data:")[2].splitlines()[1:], unpack=True)
    return Reference(
        form=" ".join(form.split()),
        constants={name: [float(cell) for cell in cells.split()] for name, cells in constants},
        rss=float(re.findall(r"Residual Sum of Squares:\s*(\S+)", text)[0]),
        problem=Problem((Column("x", low=x.min(), high=x.max()),), x[:, None], y),
    )


def agreeing_digits(found: float | None, certified: float) -> float:
    error = 1.0 if found is None else abs(found / certified - 1)
    return -float(np.log10(np.clip(error, 10.0**-CERTIFIED_DIGITS, 1))) + 0.0


def measure(reference: Reference, start: int | None) -> tuple[float, float]:
    """The agreeing digits of the RSS and of the standard errors, from start 0, 1 or none."""
    problem = reference.problem
    starts = {} if start is None else {n: cells[start] for n, cells in reference.constants.items()}
    formula = find_optima(parse_formula(reference.form, problem.columns, starts), problem, starts)[
        0
    ][0]
    found = fit(Spec(formula), problem)
    rss = found.loss
    errors = dict(zip((c.name for c in formula.constants), found.standard_errors, strict=True))
    worst = min(agreeing_digits(errors[n], cells[3]) for n, cells in reference.constants.items())
    return agreeing_digits(rss, reference.rss), worst


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("folder", type=Path)
    paths = sorted(parser.parse_args().folder.glob("*.dat"))
    print("| Set | No start: RSS | Start 1: RSS, SE | Start 2: RSS, SE | CPU s, no start |")
    print("|---|---|---|---|---|")
    for path in paths:
        reference = read_reference(path)
        started = ["{:.1f}, {:.1f}".format(*measure(reference, start)) for start in (0, 1)]
        began = time.process_time()
        unaided = measure(reference, None)[0]
        seconds = time.process_time() - began
        print(f"| {path.stem} | {unaided:.1f} | {' | '.join(started)} | {seconds:.2f} |")


if __name__ == "__main__":
    main()
