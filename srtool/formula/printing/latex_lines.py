"""LaTeX in lines of a given width, in points of a 10-point font.

Fractions, roots and stretchy brackets cannot span lines. So a part that makes one too wide gets a
symbol, as an author would give it, and is defined below.
"""

import math
import re
from collections.abc import Callable, Iterator

from srtool.formula.printing.latex import LatexPrinter
from srtool.formula.printing.printer import Piece

_TOKEN = re.compile(r"\\(?:text|operatorname)\{[^{}]*\}|\\[a-zA-Z]+|\\.|[^ ]")
_PART = re.compile(r"\\part\{(\d+)\}")
# Close to Computer Modern's, and never much less. A sign's width has the space around it.
_WIDTHS = {
    **dict.fromkeys([*"+-", r"\times", r"\pm"], 12.3),
    **dict.fromkeys("=<>", 13.4),
    **dict.fromkeys("0123456789,", 5.0),
    **dict.fromkeys([r"\left", r"\right", r"\,", r"\bigl", r"\bigr"], 1.7),
    **{".": 2.8, r"\ ": 3.4, r"\cdot": 7.3, r"\quad": 10.0, r"\sqrt": 10.0, r"\part": 8.0},
}
_SCRIPT = 0.8
_SYMBOL = 20.0


def width(latex: str) -> float:
    return _width(iter(_TOKEN.findall(latex)))


def _width(tokens: Iterator[str], one: bool = False) -> float:
    """Up to the brace that closes the group, or of the next `one` thing alone."""
    total = 0.0
    for token in tokens:
        if token == "}":
            break
        if token == "{":
            total += _width(tokens)
        elif token == r"\frac":
            total += max(_width(tokens, one=True), _width(tokens, one=True)) + 2.4
        elif token in ("^", "_"):
            total += _SCRIPT * _width(tokens, one=True) + 0.5
        elif token.endswith("}") and len(token) > 2:
            total += sum(map(_letter_width, token[token.index("{") + 1 : -1]))
        elif re.fullmatch(r"\\(arc)?(sin|cos|tan)h?|\\(exp|ln|log|min|max)", token):
            total += 5.2 * len(token)
        else:
            total += _WIDTHS.get(token, 9.0 if token.isupper() or token in "mw" else 6.5)
        if one:
            break
    return total


def _letter_width(letter: str) -> float:
    if letter in "mwMW" or not letter.isascii():
        return 10.0
    return 7.8 if letter.isupper() else 3.9 if letter in " fijlrst.,:-()" else 5.3


def wrapped(latex: str, limit: float) -> list[str]:
    """A line broken at the blanks that are outside all brackets, those of plain text included."""
    if width(latex) <= limit:
        return [latex]
    words, depth, start = [], 0, 0
    if name := re.fullmatch(r"(= )?\{((?:\\text\{[^{}]*\}|\\.)*)\}", latex):  # with underscores
        latex = (name[1] or "") + name[2].replace(r"\_", r"\_ ")
    latex = re.sub(r"\\text\{[^{}]*\}", lambda text: text[0].replace(" ", " }\0\\text{"), latex)
    for token in [*_TOKEN.finditer(latex), None]:
        text = token[0] if token else ""
        is_blank = not token or text == "\0" or latex[token.start() - 1] == " "
        if is_blank and not depth:
            word = latex[start : token and token.start()].replace(" }\0\\text{", " ").strip("\0")
            start = token.start() if token else start
            words.append(word)
        depth += (text in ("{", r"\left")) - (text in ("}", r"\right"))
    # A sum breaks before a sign, and anything else wherever it must.
    terms = [""]
    for word in filter(None, words):
        terms += [""] * (word in ("+ ", "- ") or width(terms[-1] + word) > limit)
        terms[-1] += word
    lines = [""]
    for term in terms:
        lines += [""] * bool(lines[-1] and width(lines[-1] + term) > limit)
        lines[-1] += term
    return [line.strip().replace(" }\\text{", " ") for line in lines]


class NarrowPrinter(LatexPrinter):
    """Only a sum or a name is wider than the `limit`. `definitions_of` then names the parts."""

    limit = math.inf
    _set_apart: tuple[str, ...] = ()

    def brackets(self, text: str) -> str:
        whole = super().brackets(text)
        return whole if width(whole) <= self.limit else self._named(text)

    def comparison(self, left: str, sign: str, right: str) -> str:
        build = super().comparison
        return self._fitted(lambda a, b: build(a, sign, b), left, right)

    def product(self, factors: list[Piece]) -> str:
        build = super().product
        if width(text := build(factors)) <= self.limit:
            return text
        for count in range(len(factors) - 1, 0, -1):
            if width(build(factors[:count])) + _SYMBOL <= self.limit:
                rest = factors[count:]
                tail = self.product(rest) if len(rest) > 1 else rest[0].text
                return build([*factors[:count], Piece(self._named(tail))])
        return self.product([Piece(self._named(factors[0].text)), *factors[1:]])

    def fraction(self, above: Piece, below: Piece) -> str:
        build = super().fraction
        return self._fitted(lambda a, b: build(Piece(a), Piece(b)), above.text, below.text)

    def power(self, base: Piece, exponent: Piece) -> str:
        if width(text := super().power(base, exponent)) <= self.limit:
            return text
        base, exponent = (
            Piece(self._named(self.signed(p))) if width(p.text) > self.limit / 3 else p
            for p in (base, exponent)
        )
        return super().power(base, exponent)

    def call(self, function: str, *arguments: str) -> str:
        build = super().call
        return self._fitted(lambda *inside: build(function, *inside), *arguments)

    def definitions_of(self, rows: list[tuple[str, str]]) -> list[tuple[str, str]]:
        """The rows, as left and right sides, followed by those that define their parts."""
        rows, numbers = list(rows), dict[int, int]()
        whole = " ".join([*self._set_apart, *(left + right for left, right in rows)])
        letter = next((c for c in "wvzqrgh" if not re.search(rf"\b{c}_", whole)), r"\Xi")

        def symbol(part: re.Match[str]) -> str:
            if (index := int(part[1])) not in numbers:
                numbers[index] = len(numbers) + 1
                rows.append((part[0], f"= {self._set_apart[index]}"))
            return f"{letter}_{{{numbers[index]}}}"

        # The list grows as it is read.
        return [(_PART.sub(symbol, left), _PART.sub(symbol, right)) for left, right in rows]

    def _fitted(self, build: Callable[..., str], *given: str) -> str:
        parts = list(given)
        for n in sorted(range(len(parts)), key=lambda n: -width(parts[n])):
            if width(build(*parts)) > self.limit and width(parts[n]) > _SYMBOL:
                parts[n] = self._named(parts[n])
        return build(*parts)

    def _named(self, text: str) -> str:
        if text not in self._set_apart:
            self._set_apart += (text,)
        return rf"\part{{{self._set_apart.index(text)}}}"
