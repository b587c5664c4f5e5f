"""The words of a typed formula, and errors that point at one of them."""

import re
from dataclasses import dataclass
from typing import Literal

from srtool.errors import SrtoolError
from srtool.formula.printing.names import printable

NUMBER = re.compile(r"(?:[0-9]+\.?[0-9]*|\.[0-9]+)(?:[eE][-+]?[0-9]+)?")
QUOTED = re.compile(r"""(["'`])((?:\\.|(?!\1)[^\\])*)\1""", re.DOTALL)
ESCAPE = re.compile(r"""\\([\\"'`nrt]|x[0-9a-f]{2}|u[0-9a-f]{4}|U00(?:0[0-9a-f]|10)[0-9a-f]{4})""")
SIGN = re.compile(r"\*\*|\.\.\.|[=<>]=|[-+*/^(),?=<>\[\]−–×·≤≥]")
# The same signs as they arrive when pasted from a paper.
SPELLINGS = {"^": "**", "−": "-", "–": "-", "×": "*", "·": "*", "≤": "<=", "≥": ">="}
CONTEXT = 30


@dataclass(frozen=True)
class Token:
    kind: Literal["number", "name", "quoted", "sign", "end"]
    text: str
    position: int


def tokenise(text: str) -> list[Token]:
    tokens = []
    position = 0
    while position < len(text):
        end = position + 1
        if match := NUMBER.match(text, position):
            tokens.append(Token("number", match[0], position))
        elif match := QUOTED.match(text, position):
            tokens.append(Token("quoted", ESCAPE.sub(_unescape, match[2]), position))
        elif match := SIGN.match(text, position):
            tokens.append(Token("sign", SPELLINGS.get(match[0], match[0]), position))
        elif text[position].isidentifier():
            while end < len(text) and f"_{text[end]}".isidentifier():
                end += 1
            tokens.append(Token("name", text[position:end], position))
        elif text[position] in "\"'`":
            raise error_at(text, position, "this quote is never closed")
        elif not text[position].isspace():
            raise error_at(text, position, f"{text[position]!r} is not allowed outside quotes")
        position = match.end() if match else end
    return [*tokens, Token("end", "", len(text))]


def error_at(text: str, position: int, problem: str) -> SrtoolError:
    start, end = max(position - CONTEXT, 0), position + CONTEXT
    before = ("..." if start else "") + text[start:position]
    after = text[position:end] + ("..." if end < len(text) else "")
    place = printable(f"{before} >>> {after}".strip())
    return SrtoolError(f"formula, character {position + 1} ({place}): {problem}")


def _unescape(match: re.Match[str]) -> str:
    return match[1] if match[1] in "\\\"'`" else match[0].encode().decode("unicode_escape")
