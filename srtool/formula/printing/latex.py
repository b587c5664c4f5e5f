"""A formula as LaTeX mathematics, in commands that amsmath, MathJax and KaTeX all know."""

from collections.abc import Sequence

from srtool.columns import Column
from srtool.formula.expression import Ref, walk
from srtool.formula.formula import Formula
from srtool.formula.printing.digits import number_text
from srtool.formula.printing.guard_places import Statement, stated
from srtool.formula.printing.latex_names import name_latex, text_latex
from srtool.formula.printing.notes import meanings, tables
from srtool.formula.printing.printer import ATOM, PRODUCT, Piece, Printer

OPERATORS = {
    **{f"a{name}": rf"\arc{name}" for name in ("sin", "cos", "tan")},
    "log": r"\ln",
    "log10": r"\log_{10}",
    "log2": r"\log_{2}",
    "asinh": r"\operatorname{arsinh}",
}
STANDARD = ("sin", "cos", "tan", "sinh", "cosh", "tanh", "exp", "min", "max")
MOST_VALUES_INLINE = 12


def formula_latex(formula: Formula, columns: Sequence[Column]) -> str:
    """The formula on one line, without `$` signs, rounded as the text is.

    It ends with the values of its names and of its gaps, and the guards that `guard_lines` states.
    """
    printer = LatexPrinter(formula, columns, named=True)
    values = [f"{name} = {value}" for name, value in named_values(printer)]
    notes = [rf"{s} \text{{ {words}}}" for s, words in meanings(printer) if words[:3] != "is "]
    held = [guard_latex(printer, said) for said in stated(printer.view.lifted)]
    shown = values[:MOST_VALUES_INLINE] + [r"\ldots"] * (len(values) > MOST_VALUES_INLINE)
    return r", \quad ".join([printer.print(), *shown, *notes, *held])


def named_values(printer: "LatexPrinter") -> list[tuple[str, str]]:
    """Each name in the printed formula that stands for a number, and that number."""
    formula = printer.formula
    used = {node.index for node in walk(printer.view.of(named=True)) if isinstance(node, Ref)}
    found = [
        (printer.name(constant.name or ""), printer.value(constant.value))
        for index, constant in enumerate(formula.constants)
        if index in used
    ]
    for table, _, values in tables(printer):
        name = printer.name(table.name or "")
        found += (
            (printer.indexed(name, text_latex("any other" if level is None else level)), value)
            for level, value in values
        )
    return found


def guard_latex(printer: "LatexPrinter", said: Statement) -> str:
    subject, limits = printer.guarded(said)
    low = r"(-\infty" if said.low is None else f"[{limits[0]}"
    high = r"\infty)" if said.high is None else f"{limits[-1]}]"
    scores = " and ".join(str(number + 1) for number in said.scores)
    place = " ".join(filter(None, (said.place, scores and f"for class {scores}")))
    subject = subject or text_latex("score" if scores else "result")
    return rf"{subject} \text{{ held in }} {low}, {high}" + (place and rf" \text{{ {place}}}")


class LatexPrinter(Printer):
    def name(self, name: str) -> str:
        return name_latex(name)

    def level(self, column: str, level: str) -> str:
        return self.comparison(column, "=", text_latex(level))

    def comparison(self, left: str, sign: str, right: str) -> str:
        return rf"\left[{left} {sign} {right}\right]"

    def indexed(self, name: str, column: str) -> str:
        return f"{{{name}}}_{{{column}}}"

    def number(self, magnitude: float) -> Piece:
        digits, _, exponent = number_text(magnitude).partition("e")
        if not exponent:
            return Piece(digits)
        return Piece(rf"{digits} \times 10^{{{exponent}}}", PRODUCT)

    def pi(self) -> Piece:
        return Piece(r"\pi")

    def brackets(self, text: str) -> str:
        return rf"\left({text}\right)"

    def product(self, factors: list[Piece]) -> str:
        first, *rest = (self.bound(factor, PRODUCT) for factor in factors)
        text = first
        for before, factor in zip((first, *rest), rest, strict=False):
            # Side by side, two words or two numbers would read as one.
            dot = factor[0].isdigit() or (r"\text" in before + factor and not before[0].isdigit())
            text += (r" \cdot " if dot else r" \, ") + factor
        return text

    def fraction(self, above: Piece, below: Piece) -> str:
        return rf"\frac{{{above.text}}}{{{below.text}}}"

    def power(self, base: Piece, exponent: Piece) -> str:
        plain = base.binding == ATOM and not base.text.endswith(r"\right)")
        raised = self.operand(base) if plain else self.brackets(self.signed(base))
        return f"{raised}^{{{self.signed(exponent)}}}"

    def call(self, function: str, *arguments: str) -> str:
        inside = ", ".join(arguments)
        if function == "sqrt":
            return rf"\sqrt{{{inside}}}"
        if function == "abs":
            return rf"\left|{inside}\right|"
        is_word = function.isascii() and function.isalnum()
        operator = rf"\operatorname{{{function}}}" if is_word else name_latex(function)
        operator = rf"\{function}" if function in STANDARD else operator
        return OPERATORS.get(function, operator) + rf"\left({inside}\right)"
