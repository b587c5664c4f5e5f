"""A formula as MathML, which browsers typeset with no script and no download.

Browsers do not break a line inside one `<math>` element. So whatever is too wide for a phone is
left flat, in a `<group>` that `line_breaks` turns into a bracket around several lines.
"""

from html import escape

from markupsafe import Markup

from srtool.formula.expression import ByLevel, Call, Node, Softmax, walk
from srtool.formula.printing.digits import number_text
from srtool.formula.printing.printer import ATOM, POWER, PRODUCT, Piece, Printer
from srtool.formula.printing.text import printable
from srtool.model.model import Model
from srtool.model.terms import inner_sum, is_inside, numbered_terms
from srtool.report.line_breaks import breakable, is_wide
from srtool.report.names import Names

PLUS, MINUS, TIMES, OVER, EQUALS = (f'<mo form="infix">{sign}</mo>' for sign in "+−·/=")
SUM = '<mi mathvariant="normal">Σ</mi>'
THIN_SPACE = '<mspace width="0.2em"></mspace>'
FUNCTION_NAMES = {"log": "ln", "atan": "arctan", "asinh": "arsinh", "asin": "arcsin"}

Lines = list[tuple[int | None, Markup]]


def node_math(model: Model, node: Node | None = None) -> Markup:
    """The formula or one `node` over its constants, rounded as in the terminal."""
    return breakable(_printer(model).print(node))


def equations(model: Model) -> list[tuple[Markup, bool, Lines]]:
    """One, or one for the score of each class: its left side, whether that ends in a link, and its
    terms with their signs, each after its number if it is a constituent.
    """
    formula, printer = model.formula, _printer(model)
    if isinstance(top := formula.expression, Softmax):
        found = []
        for label, score in zip(Names(model).classes, top.scores, strict=True):
            left = breakable(printer.call("score", _words(label)) + EQUALS)
            found.append((left, False, _lines(printer, {score: None})))
        return found
    lines = _lines(printer, {term: number for number, term in numbered_terms(formula)})
    # A guard that is not stated apart stands around the whole sum.
    is_plain = all(isinstance(w, Call) or w in printer.view.lifted for w in formula.wrappers)
    if is_plain and not is_inside(formula):
        return [(left_side(model, formula.link), formula.link is not None, lines)]
    if len(lines) > 1:
        printer.set_apart = printer.view.of(inner_sum(formula), printer.named)
    whole = (left_side(model), False, _lines(printer, {formula.expression: None}))
    return [whole, (breakable(SUM + EQUALS), False, lines)] if len(lines) > 1 else [whole]


def named_math(model: Model) -> Markup | None:
    """A user's own formula as it was typed, unless `equations` has it so."""
    printer = Names(model).printer(MathPrinter, named=True)
    return breakable(printer.print()) if printer.as_typed and not _printer(model).named else None


def left_side(model: Model, link: str | None = None) -> Markup:
    return breakable(_outcome(model) + EQUALS + (f"<mi>{link}</mi>" if link else ""))


def derivative_math(model: Model, index: int) -> Markup:
    """On the scale of the link, if there is one."""
    symbol = _name(Names(model).columns[index].name)
    above = "<mi>P</mi>" if model.classes else _outcome(model)
    if link := model.formula.link:
        above = f"<mi>{'ln' if link == 'exp' else 'logit'}</mi>{THIN_SPACE}{above}"
    above, below = (
        f'<mrow><mi mathvariant="normal">∂</mi>{THIN_SPACE}{part}</mrow>'
        for part in (above, symbol)
    )
    return breakable(f"<mfrac>{above}{below}</mfrac>{EQUALS}")


class MathPrinter(Printer):
    """A node that is `set_apart` prints as a symbol, for the next equation to define."""

    set_apart: Node | None = None

    def _piece(self, node: Node) -> Piece:
        return Piece(SUM) if node == self.set_apart else super()._piece(node)

    def continued(self, piece: Piece) -> str:
        """A term that follows another."""
        return MINUS + self.bound(piece, PRODUCT) if piece.negative else PLUS + piece.text

    def added(self, pieces: list[Piece]) -> list[str]:
        first, *rest = pieces
        return [self.signed(first), *map(self.continued, rest)]

    def signed(self, piece: Piece) -> str:
        if not piece.negative:
            return piece.text
        return f'<mo form="prefix">−</mo>{self.bound(piece, PRODUCT)}'

    def name(self, name: str) -> str:
        return _name(name)

    def level(self, column: str, level: str) -> str:
        return self.comparison(column, "=", _words(level))

    def comparison(self, left: str, sign: str, right: str) -> str:
        return _enclosed(f'{left}<mo form="infix">{escape(sign)}</mo>{right}', "[]")

    def indexed(self, name: str, column: str) -> str:
        return f"<msub><mrow>{name}</mrow><mrow>{column}</mrow></msub>"

    def number(self, magnitude: float) -> Piece:
        digits, _, exponent = number_text(magnitude).partition("e")
        if not exponent:
            return Piece(f"<mn>{digits}</mn>")
        power = f"<msup><mn>10</mn><mn>{exponent.replace('-', '−')}</mn></msup>"
        return Piece(f"<mn>{digits}</mn><mo>×</mo>{power}", PRODUCT)

    def pi(self) -> Piece:
        return Piece("<mi>π</mi>")

    def brackets(self, text: str) -> str:
        return _enclosed(text, "()")

    def product(self, factors: list[Piece]) -> str:
        first, *rest = (self.bound(factor, PRODUCT) for factor in factors)
        text = first
        for before, factor in zip((first, *rest), rest, strict=False):
            # Side by side, two words or two numbers would read as one.
            follows_number = before.startswith("<mn>") or before == self.pi().text
            is_number = factor.startswith(("<mn>", "<msup><mrow><mn>"))
            is_plain = follows_number and not is_number and not is_wide(factor)
            text += (THIN_SPACE if is_plain else TIMES) + factor
        return text

    def fraction(self, above: Piece, below: Piece) -> str:
        if is_wide(above.text) or is_wide(below.text):
            return self.bound(above, PRODUCT) + OVER + self.bound(below, POWER)
        return f"<mfrac><mrow>{above.text}</mrow><mrow>{below.text}</mrow></mfrac>"

    def power(self, base: Piece, exponent: Piece) -> str:
        plain = base.binding == ATOM and not base.text.endswith((")</mo></mrow>", "</group>"))
        raised = self.operand(base) if plain else self.brackets(self.signed(base))
        small = self.signed(exponent)
        if not is_wide(whole := f"<msup><mrow>{raised}</mrow><mrow>{small}</mrow></msup>"):
            return whole
        if is_wide(small + small):
            return f'{raised}<mo form="infix">^</mo>{self.operand(exponent)}'
        return f'<raised><group ends="()">{self.signed(base)}</group>{small}</raised>'

    def call(self, function: str, *arguments: str) -> str:
        inside = '<mo separator="true">,</mo>'.join(arguments)
        if function == "sqrt" and not is_wide(inside):
            return f"<msqrt>{inside}</msqrt>"
        if function == "abs":
            return _enclosed(inside, "||")
        name = escape(FUNCTION_NAMES.get(function, function))
        return f"<mi>{name}</mi>{self.brackets(inside)}"


def _printer(model: Model) -> MathPrinter:
    """Constants print as numbers, unless some have a value for each level."""
    has_tables = any(isinstance(node, ByLevel) for node in walk(model.formula.expression))
    return Names(model).printer(MathPrinter, named=has_tables)


def _lines(printer: MathPrinter, terms: dict[Node, int | None]) -> Lines:
    pieces = [(number, piece) for term, number in terms.items() for piece in printer.pieces(term)]
    return [
        (number, breakable(printer.continued(piece) if line else printer.signed(piece)))
        for line, (number, piece) in enumerate(pieces or [(None, printer.number(0.0))])
    ]


def _outcome(model: Model) -> str:
    names = Names(model)
    target = _name(names.target.symbol)
    if model.classes:
        return "<mi>P</mi>" + _enclosed(target + EQUALS + _words(names.classes[-1]), "()")
    if model.events or model.levels:
        return _name(model.value_name)
    if model.denominator is not None:
        return f"<mfrac>{target}{_name(names[model.denominator].symbol)}</mfrac>"
    return target


def _enclosed(text: str, ends: str) -> str:
    if is_wide(text):
        return f'<group ends="{ends}">{text}</group>'
    return f"<mrow><mo>{ends[0]}</mo>{text}<mo>{ends[1]}</mo></mrow>"


def _name(name: str) -> str:
    return f'<mi class="name">{escape(printable(name))}</mi>'


def _words(text: str) -> str:
    return f"<mtext>{escape(printable(text))}</mtext>"
