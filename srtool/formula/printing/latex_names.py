"""Users' names and text in LaTeX. They stay text, and Greek letters become commands."""

import re
import unicodedata

from srtool.formula.printing.names import printable

_LETTERS = (
    "alpha beta gamma delta varepsilon zeta eta theta iota kappa lambda mu nu xi o pi rho varsigma"
    " sigma tau upsilon varphi chi psi omega"
)
_CAPITALS = "A B Gamma Delta E Z H Theta I K Lambda M N Xi O Pi P P Sigma T Upsilon Phi X Psi Omega"
GREEK = {
    chr(first + n): rf"\{name}" if len(name) > 1 else rf"\mathrm{{{name}}}"
    for first, names in ((0x3B1, _LETTERS), (0x391, _CAPITALS))
    for n, name in enumerate(names.split())
} | {"ϵ": r"\epsilon", "ϕ": r"\phi", "ϑ": r"\vartheta", "\u00b5": r"\mu", "\u2126": r"\Omega"}
# Renderers disagree on escapes inside \text, and pdfLaTeX knows no Greek there, so these
# characters are set outside it.
SPECIAL = {
    **{character: "\\" + character for character in "_$%&#{}"},
    **{letter: f"{{{command}}}" for letter, command in GREEK.items()},
    **{sign: f"{{}}^{{{n}}}" for n, sign in enumerate("⁰¹²³⁴⁵⁶⁷⁸⁹")},
    **{sign: f"{{}}_{{{n}}}" for n, sign in enumerate("₀₁₂₃₄₅₆₇₈₉")},
    **{sign: f"{{{sign}}}" for sign in "<>|"},
    "\\": r"{\backslash}",
    "^": r"{\wedge}",
    "~": r"{\sim}",
    "⁻": "{}^{-}",
    "−": "{-}",
    "≤": r"{\le}",
    "≥": r"{\ge}",
    "∆": r"{\Delta}",
    "℃": r"{}^{\circ}\text{C}",
}
_SPECIAL = re.compile(f"([{re.escape(''.join(SPECIAL))}])")
# A column named pi must not look like the number.
_COMMANDS = {command[1:]: command for command in GREEK.values() if command != r"\pi"}
# What pdfLaTeX can set in its default font, beside ASCII.
_ACCENTS = "\u0300\u0301\u0302\u0303\u0304\u0306\u0307\u0308\u030a\u030b\u030c\u0327"
_SIGNS = "ßæÆøØœŒłŁı¡¿°±·×÷£¥€¢§©®–—‘’“”…‰¼½¾ªº"


def name_latex(name: str) -> str:
    """`x`, `x1`, `k_a`, `tau` and `τ2` are set as variables, and any other name as text."""
    if match := re.fullmatch(r"([^\W\d_]+)(?:([0-9]+)|_([A-Za-z0-9]+))?", name):
        stem, digits, word = match.groups()
        letter = stem if len(stem) == 1 and stem.isascii() else GREEK.get(stem, _COMMANDS.get(stem))
        if letter and (below := digits or word):
            is_word = len(below) > 1 and not below.isdigit()
            return f"{letter}_{{{text_latex(below) if is_word else below}}}"
        if letter:
            return letter
    return text_latex(name)


def text_latex(text: str) -> str:
    runs = _SPECIAL.split(printable(unicodedata.normalize("NFC", text)))
    parts = [SPECIAL.get(run) or rf"\text{{{run}}}" for run in runs if run]
    return parts[0] if len(parts) == 1 and parts[0][:2] != "{}" else "{" + "".join(parts) + "}"


def for_pdflatex(latex: str) -> str:
    """Text that pdfLaTeX has no letters for gets a label, which a comment explains."""
    labels: dict[str, str] = {}
    lacking = "".join({character for character in latex if not _can_set(character)})
    if lacking:
        stretch = re.compile(f"[{lacking}]+(?: +[{lacking}]+)*")
        latex = stretch.sub(lambda m: labels.setdefault(m[0], f"(text {len(labels) + 1})"), latex)
    return latex + "".join(f"% {label} stands for {own}\n" for own, label in labels.items())


def _can_set(character: str) -> bool:
    letter, *accents = list(unicodedata.normalize("NFD", character))
    is_latin = letter.isascii() and character < "\u0180" and set(accents) <= set(_ACCENTS)
    return is_latin or character in _SIGNS
