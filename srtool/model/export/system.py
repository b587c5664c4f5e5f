"""A system's equations for a paper or a program."""

import inspect

import pandas as pd

from srtool.errors import SrtoolError
from srtool.formula.printing.latex import LatexPrinter
from srtool.formula.printing.latex_names import for_pdflatex, name_latex
from srtool.model.export import cells
from srtool.model.export.python import PythonPrinter
from srtool.model.system import System

_PYTHON = '''\
"""Differential equations found by srtool. They need only NumPy.

solve_ivp(rhs, (first, last), START, method="LSODA") simulates them.{driven}{dated}
"""

{imports}import numpy

STATES = {states!r}
INPUTS = {inputs!r}
# As fitted, at the time {first!r}.
START = {start!r}


def rhs(t, y{arguments}):
    return numpy.array([
        {rates},
    ])
'''
_DRIVEN = "\nGive it, as `args`, a function of the time for each of the INPUTS."


def export_system(system: System, format: str, rounded: bool = False) -> str:
    if format not in _FORMATS:
        raise SrtoolError(f"a system is exported as {', '.join(_FORMATS)}, not as {format}")
    if rounded and format != "latex":
        raise SrtoolError(f"only latex can be rounded; the {format} export keeps every digit")
    return _latex(system, rounded) if rounded else _FORMATS[format](system)


def _python(system: System) -> str:
    variables = {index: f"y[{index}]" for index in range(len(system.states))}
    variables |= {index: f"inputs[{k}](t)" for k, index in enumerate(system.drives.values())}
    printer = PythonPrinter(system.entry.rates, variables | {len(system.columns) - 1: "t"})
    rates = ",\n        ".join(printer.text(rate.expression) for rate in system.rates)
    helper = "\n\n" + inspect.getsource(cells.erf) if "erf(" in rates else ""
    origin = system.time.origin
    module = _PYTHON.format(
        dated=f"\nThe time is in hours since {pd.Timestamp(origin)}." if origin else "",
        imports="from typing import Any\n\n" * bool(helper),
        driven=_DRIVEN * bool(system.drives),
        states=system.states,
        inputs=list(system.drives),
        first=system.runs[0].first,
        start=list(system.entry.starts[0]),
        arguments=", *inputs" * bool(system.drives),
        rates=rates,
    )
    return module + helper


def _sympy(system: System) -> str:
    """One line that `sympy.parse_expr` reads as a dictionary, from each state to its rate."""
    from sympy import Symbol

    from srtool.model.export.symbolic import SympyPrinter

    text = SympyPrinter().doprint
    rates = ", ".join(f"{text(Symbol(s))}: {text(rate)}" for s, rate in system.sympy().items())
    return f"{{{rates}}}\n# Each state's derivative with respect to {system.time.name!r}\n"


def _latex(system: System, rounded: bool = False) -> str:
    printers, time = system.printers(LatexPrinter, rounded), name_latex(system.time.name)
    rows = [
        rf"\frac{{\mathrm{{d}}\,{name_latex(state)}}}{{\mathrm{{d}}\,{time}}} &= {printer.print()}"
        for state, printer in zip(system.states, printers, strict=True)
    ]
    named = (constant for constant in printers[0].formula.constants if constant.name)
    rows += (f"{name_latex(str(c.name))} &= {printers[0].literal(c.value)}" for c in named)
    return for_pdflatex("\\begin{align*}\n" + " \\\\\n".join(rows) + "\n\\end{align*}\n")


_FORMATS = {"sympy": _sympy, "latex": _latex, "python": _python}
