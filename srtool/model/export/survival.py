"""A time to an event exports as a plain formula: for its risk, or for its survival curve."""

from dataclasses import replace

import numpy as np

from srtool.columns import Column
from srtool.formula.expression import Call, Clamp, Input, Node, Number, Power, add, multiply
from srtool.formula.formula import Formula
from srtool.likelihoods import NORMAL
from srtool.likelihoods.survival import Hazards, LogLogistic
from srtool.model.model import Model
from srtool.model.records import Entry


def risk_model(model: Model) -> Model:
    plain = _plain(model, model.value_name, model.formula, model.columns)
    return replace(plain, events=model.events)


def survival_model(model: Model) -> Model:
    """Its last input is the time, under the target's name."""
    assert model.events is not None
    time = Column(model.target, low=0.0, high=model.events.last)
    formula = survival_formula(model, Clamp(Input(len(model.columns)), 1e-300, None))
    return _plain(model, "survival", formula, (*model.columns, time))


def survival_formula(model: Model, time: Node) -> Formula:
    family, risk, log_time = model.family, model.formula.expression, Call("log", time)
    if isinstance(family, Hazards):
        # Beyond this the chance is 0 in any case, and a spreadsheet would overflow.
        log_hazard = Clamp(add(risk, *_spline(family, log_time)), None, 700.0)
        chance: Node = Call("exp", _times(-1.0, Call("exp", log_hazard)))
    elif isinstance(family, LogLogistic):
        chance = Call("logistic", _times(-np.exp(family.shape[0]), add(risk, log_time)))
    else:
        error = Call("erf", _times(np.exp(family.shape[0]) / np.sqrt(2), add(risk, log_time)))
        chance = add(Number(0.5), _times(-0.5, error))
    return Formula(chance, model.formula.constants)


def _spline(family: Hazards, log_time: Node) -> list[Node]:
    """A straight line, and a squared hinge at each knot."""
    knots, slopes = np.array(family.knots), np.exp(family.shape)
    first = np.log(-family.log_survival(np.exp(knots[:1]), (0.0, *family.shape)))[0]
    bends = np.diff([0.0, *(np.diff(slopes) / np.diff(knots)), 0.0]) / 2
    squares = (
        _times(bend, Power(Call("hinge", add(log_time, Number(-knot))), Number(2.0)))
        for knot, bend in zip(family.knots, bends, strict=True)
        if bend
    )
    return [Number(float(first - slopes[0] * knots[0])), _times(slopes[0], log_time), *squares]


def _times(factor: float, node: Node) -> Node:
    return multiply(Number(float(factor)), node)


def _plain(model: Model, name: str, formula: Formula, columns: tuple[Column, ...]) -> Model:
    front = (Entry(formula, model.entry.train_r2),)
    plain = replace(model, front=front, chosen=0, columns=columns, family=NORMAL, events=None)
    return replace(plain, target=name, target_unit=None)
