"""How the search came to the formula, and what else it kept."""

import re
from dataclasses import asdict, fields

import numpy as np
import pandas as pd

from srtool.formula.expression import Node, Ref, rewrite, without_guards
from srtool.formula.formula import Constant, Formula
from srtool.formula.printing.text import formula_text
from srtool.inference.searched import unshrunk
from srtool.interpret.sample import FEW_ROWS, Sample
from srtool.model.model import Model
from srtool.model.records import Step, Visit
from srtool.model.shapes import Shapes

REFIT_STEPS, MOST_REFITS = 10, 30


def lineage(model: Model) -> pd.DataFrame:
    """One row a step, numbered from 0, with the fields of `Step`.

    The `main` steps lead from the start to the formula through first parents. The others made the
    formulas that crossovers took constituents from.
    """
    steps = model.entry.lineage
    main = [len(steps) - 1] if steps else []
    while main and (parents := steps[main[-1]].parents):
        main.append(parents[0])
    table = pd.DataFrame(map(asdict, steps), columns=[field.name for field in fields(Step)])
    return table.assign(main=table.index.isin(main)).rename_axis("step")


def origins(sample: Sample, contributions: pd.DataFrame) -> pd.DataFrame:
    """One row a constituent, with its `shape` and the `step` of the lineage that made it.

    It `recurs` in this share of the resampled searches. On the rows of a search, its `gain` is the
    share of the deviance that the formula no longer explains if it is refitted without it.
    """
    model, parts, steps = sample.model, sample.constituents, lineage(sample.model)
    recurs = model.stability.constituents if model.stability else {}
    spelled, merged = (
        [shapes.name(model.formula, part) for part in parts.values()]
        for shapes in (Shapes(model.columns, every_level=True), Shapes(model.columns))
    )
    table = pd.DataFrame(index=contributions.index, columns=["step", "gain"], dtype=float)
    # A model file of version 2 names the level of every category.
    table["shape"] = [a if a in recurs else b for a, b in zip(merged, spelled, strict=True)]
    table["recurs"] = [recurs.get(shape, np.nan) for shape in table["shape"]]
    made: list[tuple[int, str]] = []
    for row in steps[steps["main"]].itertuples():
        if row.move != "delete":
            made += ((row.Index, own) for own in row.terms or [row.change])
        elif gone := [pair for pair in made if pair[1] == row.change]:
            made.remove(gone[-1])
    # Finishing rewrites a term, so it is known by the words of its shape. Of two that are alike,
    # the stronger came first.
    for number, names in contributions.sort_values("effect")["inputs"].items():
        words = _words(spelled[number - 1])
        alike = [(step, own) for step, own in made if all(name in own for name in names)]
        if alike:
            made.remove(best := min(alike, key=lambda m: (len(_words(m[1]) ^ words), -m[0])))
            table.loc[number, "step"] = best[0]
    if model.is_searched and sample.is_training and 0 < len(parts) <= MOST_REFITS:
        some = sample.at_most(FEW_ROWS)
        whole = _explained_without(some, None)
        table["gain"] = [max(whole - _explained_without(some, p), 0.0) for p in parts.values()]
    return table


def _words(shape: str) -> set[str]:
    return set(re.findall(r"\w+", re.sub(r"; [^)]*|constant", "", shape)))


@np.errstate(all="ignore")
def _explained_without(sample: Sample, part: Node | None) -> float:
    formula, problem = sample.model.formula, sample.problem(sample.y)
    # Its mean stays, as a constant that may move.
    mean = Constant(0.0 if part is None else float(formula.evaluate(sample.x, part).mean()))
    rest = rewrite(formula.expression, lambda node: Ref(formula.size) if node == part else node)
    reduced = Formula(rest, (*formula.constants, mean)).with_expression(without_guards(rest))
    prediction = unshrunk(reduced, problem, REFIT_STEPS).evaluate(sample.x)
    return problem.family.explained(problem.outcome, prediction, problem.weights)


def visits(model: Model) -> pd.DataFrame:
    """One row for each formula that the search kept for a while, with the fields of `Visit`."""
    return pd.DataFrame(map(asdict, model.history), columns=[f.name for f in fields(Visit)])


def front(model: Model) -> pd.DataFrame:
    """The best formula of each size."""
    return pd.DataFrame(
        {
            "size": entry.formula.size,
            "train_r2": entry.train_r2,
            "validation_r2": float("nan") if entry.validation_r2 is None else entry.validation_r2,
            "chosen": position == model.chosen,
            "formula": formula_text(entry.formula, model.columns),
        }
        for position, entry in enumerate(model.front)
    )
