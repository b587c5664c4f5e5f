"""A model's formula for use without srtool: in full precision, with its guards and encodings."""

from collections.abc import Callable

from srtool.errors import SrtoolError
from srtool.model.export.c import c_function
from srtool.model.export.excel import cell_formula
from srtool.model.export.forecast import forecast_module, one_step_model
from srtool.model.export.javascript import (
    javascript_encoder,
    javascript_function,
    javascript_module,
)
from srtool.model.export.latex import latex_equation
from srtool.model.export.python import python_module
from srtool.model.export.survival import risk_model, survival_model
from srtool.model.export.system import export_system
from srtool.model.forecasting.model import ForecastModel
from srtool.model.model import Model
from srtool.model.system import System

__all__ = ["FORMATS", "export", "javascript_encoder", "javascript_function"]


def _sympy_expression(model: Model) -> str:
    # SymPy is slow to import, and a report needs every export but this.
    from srtool.model.export.symbolic import sympy_expression

    return sympy_expression(model)


FORMATS: dict[str, Callable[[Model], str]] = {
    "sympy": _sympy_expression,
    "latex": latex_equation,
    "python": python_module,
    "excel": cell_formula,
    "c": c_function,
    "javascript": javascript_module,
}


def export(
    model: Model | System, format: str, rounded: bool = False, survival: bool = False
) -> str:
    """The text of one export, ending with a line break. LaTeX may be `rounded`, for a paper.

    A time to an event gives its risk, or else its chance of `survival` until a time.
    """
    if isinstance(model, Model) and model.events is not None:
        model = survival_model(model) if survival else risk_model(model)
    elif survival:
        raise SrtoolError("only a model of the time to an event has a survival curve")
    if isinstance(model, System):
        return export_system(model, format, rounded)
    if format not in FORMATS:
        raise SrtoolError(f"the format must be one of {', '.join(FORMATS)}, not {format!r}")
    if rounded and format != "latex":
        raise SrtoolError(f"only latex can be rounded; the {format} export keeps every digit")
    if isinstance(model, ForecastModel) and format != "latex":
        return (
            forecast_module(model) if format == "python" else export(one_step_model(model), format)
        )
    return latex_equation(model, rounded) if rounded else FORMATS[format](model)
