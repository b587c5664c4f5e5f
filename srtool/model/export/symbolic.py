"""An expression that SymPy reads back."""

import builtins
import keyword

import sympy
from sympy.printing.str import StrPrinter

from srtool.model.export.notes import column_note, target_note
from srtool.model.export.subject import Subject
from srtool.model.model import Model


class SympyPrinter(StrPrinter):
    def _print_Symbol(self, symbol: sympy.Symbol) -> str:
        name = symbol.name
        # SymPy would read a bare E, I, N or gamma as its own.
        taken = keyword.iskeyword(name) or hasattr(sympy, name) or hasattr(builtins, name)
        return name if name.isascii() and name.isidentifier() and not taken else f"Symbol({name!r})"

    def _print_Float(self, number: sympy.Float) -> str:
        return repr(float(number))


def sympy_expression(model: Model) -> str:
    """One line that `sympy.parse_expr` reads, then comments."""
    subject = Subject.of(model)
    notes = [target_note(model), *(column_note(subject.columns[i]) for i in subject.formula.inputs)]
    return "\n# ".join([SympyPrinter().doprint(model.sympy()), *notes]) + "\n"
