"""An amsmath `align*` that pdfLaTeX compiles: the formula, its values, and what symbols mean."""

from collections.abc import Iterator

from srtool.columns import level_name
from srtool.formula.expression import Softmax
from srtool.formula.printing.digits import round_to
from srtool.formula.printing.guard_places import stated
from srtool.formula.printing.latex import guard_latex, named_values
from srtool.formula.printing.latex_lines import NarrowPrinter, width, wrapped
from srtool.formula.printing.latex_names import for_pdflatex, name_latex, text_latex
from srtool.formula.printing.notes import functions, meanings
from srtool.likelihoods.ordinal import Ordinal
from srtool.model.levels import CUT_DIGITS
from srtool.model.model import Model

# In points: the text of LaTeX's article class on A4 paper, which few journals' pages undercut.
PAGE = 345
WIDEST_LEFT = 100  # a wider left side gets a line of its own
QUAD, INDENT = 10, 34  # the second has room for a sign too
ROWS_A_PAGE = 20


def latex_equation(model: Model, rounded: bool = False) -> str:
    """It has every digit and every guard in place, unless it is `rounded` for a paper."""
    printer = NarrowPrinter(
        model.formula, model.columns, not rounded, named=True, definitions=model.definitions
    )
    rows = _rows(model, printer, rounded)
    lefts = (width(left) for left, _ in rows)
    printer.limit = PAGE - INDENT - max([15, *(size for size in lefts if size <= WIDEST_LEFT)])
    if any(width(side) > printer.limit for row in rows for side in row):
        rows = _rows(model, printer, rounded)
    lines: list[str] = []
    for left, right in printer.definitions_of(rows):
        first, *rest = wrapped(right, printer.limit + INDENT - QUAD)
        if width(left) > WIDEST_LEFT:
            lines += (f"& {line}" for line in wrapped(left, printer.limit))
            left = ""
        lines += [f"{left} &{first}".lstrip(), *(rf"&\quad {line}" for line in rest)]
    end = " \\displaybreak[0] \\\\\n" if len(lines) > ROWS_A_PAGE else " \\\\\n"
    return for_pdflatex("\\begin{align*}\n" + end.join(lines) + "\n\\end{align*}\n")


def _rows(model: Model, printer: NarrowPrinter, rounded: bool) -> list[tuple[str, str]]:
    """What stands to the left and to the right of the place where the rows line up."""
    errors = {
        printer.name(constant.name): rf" \pm {printer.literal(round_to(error, 2))}"
        for constant in model.formula.constants
        if rounded and constant.name and 0 < (error := constant.standard_error or 0) < float("inf")
    }
    return [
        *_equations(model, printer, rounded),
        *((name, f"= {value}{errors.get(name, '')}") for name, value in named_values(printer)),
        *((call, f"= {definition}") for call, definition in functions(printer)),
        *(
            (symbol, f"= {text_latex(words[3:])}")
            if words.startswith("is ")
            else (symbol, rf"\ {text_latex(words)}")
            for symbol, words in meanings(printer)
        ),
        *(("", f" {guard_latex(printer, said)}") for said in stated(printer.view.lifted)),
    ]


def _equations(model: Model, printer: NarrowPrinter, rounded: bool) -> Iterator[tuple[str, str]]:
    left = name_latex(model.target)
    labels = [text_latex(level_name(label)) for label in model.classes]
    if isinstance(whole := model.formula.expression, Softmax):
        yield rf"P\left({left} = k\right)", r"= \frac{\exp s_{k}}{\sum_{j} \exp s_{j}}"
        for label, score in zip(labels, whole.scores, strict=True):
            yield from _term_rows(f"s_{{{label}}}", printer.terms(score))
        return
    if isinstance(model.family, Ordinal):
        for level, cut in zip(model.levels[1:], model.family.cuts.tolist(), strict=True):
            cut = round_to(cut, CUT_DIGITS) if rounded else cut
            shift = f" - {printer.literal(cut)}" * bool(cut)
            chance = rf"P\left({left} \geq {text_latex(level_name(level))}\right)"
            yield chance, f"= {printer.call('logistic', name_latex(model.value_name) + shift)}"
        left = name_latex(model.value_name)
    elif labels:
        left = rf"P\left({left} = {labels[1]}\right)"
    elif model.denominator is not None:
        left = rf"\frac{{{left}}}{{{name_latex(model.denominator)}}}"
    terms, link = printer.linked_terms()
    if len(terms) == 1 or (printer.as_typed and width(printer.print()) <= printer.limit):
        yield left, f"= {printer.print()}"
    elif link is None:
        yield from _term_rows(left, terms)
    else:
        # Brackets that stretch cannot span rows.
        terms[0] = printer.call(link, "").partition(r"\left")[0] + r"\bigl( " + terms[0]
        yield from _term_rows(left, [*terms[:-1], terms[-1] + r"\bigr)"])


def _term_rows(left: str, terms: list[str]) -> list[tuple[str, str]]:
    return [(left, f"= {terms[0]}"), *(("", rf"\quad {term}") for term in terms[1:])]
