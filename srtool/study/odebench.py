"""ODEBench: find equations from one noisy trajectory, and simulate them from two starts.

A contestant gets a file of cases, and answers with the text of its equations. So it may run in an
environment that lacks srtool, and all answers are scored alike.
"""

import json
import time
from collections.abc import Collection, Mapping, Sequence
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
from scipy.integrate import solve_ivp

from srtool.atomic import write_text
from srtool.columns import Column
from srtool.dynamics.template import Equations
from srtool.errors import SrtoolError
from srtool.formula.formula import Formula
from srtool.formula.parse import parse_definitions
from srtool.formula.printing.text import TextPrinter
from srtool.model.simulation import simulated

TIMES = np.linspace(0, 10, 512)
GOOD_R2 = 0.9
_HEADER: tuple[str, ...] = (
    *("Noise", "Dropped", "Contestant", "Systems", "Same start", "Second start"),
    *("Median constants", "Median CPU seconds"),
)
_SYMPY_NAMES = ("Abs(u) = abs(u)", "cot(u) = cos(u)/sin(u)")


def write_cases(
    source: Path, output: Path, noise: float, dropped: float, systems: Collection[int]
) -> None:
    """Each system's `clean` trajectories, and the `times` and `values` that contestants see."""
    cases = {}
    for system in json.loads(source.read_text(encoding="utf-8")):
        if system["id"] not in systems:
            continue
        sides = np.ravel(system["substituted"]).tolist()[: system["dim"]]
        rates = _rates({f"x_{k}": side for k, side in enumerate(sides)}, _SYMPY_NAMES)[0]
        clean = [
            _solved(rates, start) for start in system.get("init") or system["initial_conditions"]
        ]
        random = np.random.default_rng(system["id"])
        noisy = clean[0] * (1 + noise * random.normal(size=clean[0].shape))
        kept = np.sort(random.permutation(len(TIMES))[: int(len(TIMES) * (1 - dropped))])
        seen = {"times": TIMES[kept].tolist(), "values": noisy[kept].tolist()}
        cases[system["id"]] = seen | {"clean": [own.tolist() for own in clean]}
    if lacking := [number for number in systems if number not in cases]:
        raise SrtoolError(f"{source} has no system {lacking[0]}")
    write_text(output, json.dumps({"noise": noise, "dropped": dropped, "cases": cases}))


def _rates(sides: dict[str, str], definitions: Sequence[str] = ()) -> tuple[Formula, list[Column]]:
    columns = [Column(name, high=1.0) for name in (*sides, "t")]
    template = Equations(sides, "t").template(columns, (), parse_definitions(definitions))
    return template.rates, columns


def _solved(rates: Formula, start: Sequence[float]) -> np.ndarray:
    """With the solver and the tolerances of ODEBench's own solutions."""

    def change(_: float, y: np.ndarray) -> list[float]:
        return [rates.evaluate(y[None], rate)[0] for rate in rates.terms]

    return solve_ivp(change, (0, TIMES[-1]), start, "LSODA", TIMES, rtol=1e-5, atol=1e-7).y.T


def answer_with_srtool(cases: Path, output: Path) -> None:
    from srtool.estimators.dynamics import SymbolicDynamics

    SymbolicDynamics().fit(np.exp(-TIMES[:30]), TIMES[:30])  # so that no fit pays for compiling
    answers = {}
    for number, case in json.loads(cases.read_text())["cases"].items():
        began = time.process_time()
        system = SymbolicDynamics().fit(case["values"], case["times"]).model_
        exact = system.printers(TextPrinter, rounded=False)
        answers[number] = {
            "seconds": time.process_time() - began,
            "constants": system.n_constants,
            "rates": {s: printer.print() for s, printer in zip(system.states, exact, strict=True)},
            "hidden": system.entry.starts[0][len(case["values"][0]) :],
        }
        print(number, *system.equations, flush=True)
    write_text(output, json.dumps(answers, indent=1) + "\n")


def r2_of(answer: Mapping[str, Any], clean: np.ndarray) -> float:
    """Variance-weighted, of the simulation from the true start. One that fails has -inf."""
    try:
        rates, columns = _rates(answer["rates"])
    except SrtoolError:
        return -np.inf
    found = simulated(rates, columns, np.append(clean[0], answer.get("hidden", ())), TIMES, {})
    if found.failure:
        return -np.inf
    with np.errstate(over="ignore"):
        errors = np.sum((found.values[:, : clean.shape[1]] - clean) ** 2)
    return float(1 - errors / np.sum((clean - clean.mean(axis=0)) ** 2))


def score_answers(folder: Path, answers: Sequence[Path]) -> str:
    """Write scores.csv and table.md. An answer is named for its contestant, beside its cases."""
    rows = []
    for path in answers:
        asked = json.loads(path.with_name("cases.json").read_text())
        for number, answer in json.loads(path.read_text()).items():
            first, second = (r2_of(answer, np.array(y)) for y in asked["cases"][number]["clean"])
            row = {"contestant": path.stem, "system": int(number), "r2": first, "second_r2": second}
            row |= {key: answer[key] for key in ("constants", "seconds")}
            row |= {"rates": "; ".join(answer["rates"].values())}
            rows.append({key: asked[key] for key in ("noise", "dropped")} | row)
    scores = pd.DataFrame(rows).sort_values(["noise", "dropped", "contestant", "system"])
    lines = [_HEADER, ("---",) * len(_HEADER)]
    for (noise, dropped, name), own in scores.groupby(["noise", "dropped", "contestant"]):
        for part, among in (("even", own[own["system"] % 2 == 0]), ("all", own)):
            if len(among):
                shares = (f"{np.mean(among[key] > GOOD_R2):.0%}" for key in ("r2", "second_r2"))
                medians = (f"{round(among[k].median(), 2):g}" for k in ("constants", "seconds"))
                case = f"{100 * noise:g}%", f"{100 * dropped:g}%", name, f"{part} {len(among)}"
                lines.append((*case, *shares, *medians))
    write_text(folder / "scores.csv", scores.to_csv(index=False, float_format="%.4g"))
    write_text(folder / "table.md", table := "".join(f"| {' | '.join(c)} |\n" for c in lines))
    return table
