"""A plot: marks on two axes, at one size that suits a phone and half a page."""

import os
import textwrap
from collections.abc import Iterator
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np
from markupsafe import Markup

from srtool.formula.printing.text import printable
from srtool.report.plots.axes import Axis
from srtool.report.plots.marks import FONT, Drawing, Mark
from srtool.report.wording import number

DATA, FORMULA, RESIDUAL, INK, RULE = "#78838f", "#1a5fb4", "#d4621c", "#1f2730", "#e6e9ed"
COLOURS = (
    *(FORMULA, RESIDUAL, "#2a8a57", "#9141ac", "#b8900b", "#c01c4f"),
    *("#1497a8", "#7a5230", "#5e6ad2", "#6f8f1a", "#d16ba5", INK),
)
# In the units of a `Drawing`. A letter is taken to be wider than most are.
WIDTH, HEIGHT, LETTER, LINE = 900, 620, 0.61 * FONT, 1.3 * FONT
MOST_DOTS = 4000


class Plot:
    """It shows itself in a notebook. A mark with a `label` is named in the key, and sizes are in
    points. The `summary` says what the plot shows, for a reader who cannot see it.

    >>> plot = Plot("dose", "response")
    >>> plot.line([0, 1, 2], [0, 3, 4], label="formula")
    >>> plot.y.limits = (0, None)
    >>> plot.svg().startswith("<svg")
    True
    """

    def __init__(self, x: str, y: str = "", height: float = HEIGHT, width: float = WIDTH) -> None:
        self.x, self.y, self.width, self.height = Axis(x), Axis(y), width, height
        self.marks: list[Mark] = []
        self.summary = ""

    def line(self, x: Any, y: Any, colour: str = FORMULA, size: float = 1.8, **style: Any) -> None:
        """A NaN breaks it. `style` may have a `label`, an `opacity` and `dashed`."""
        self.marks.append(Mark("line", _floats(x), _floats(y), colour, size, **style))

    def dots(self, x: Any, y: Any, colour: str = DATA, among: int = 0, **style: Any) -> None:
        """Smaller and fainter the more that they are `among`, unless `style` says otherwise."""
        count = max(among, np.size(x), 1)
        size, opacity = np.clip(30 / count**0.3, 2.4, 5), np.clip(9 / count**0.4, 0.3, 0.9)
        style = {"size": size, "opacity": opacity} | style
        self.marks.append(Mark("dots", _floats(x), _floats(y), colour, **style))

    def band(self, x: Any, low: Any, high: Any, colour: str = FORMULA, **style: Any) -> None:
        x, low, high = np.broadcast_arrays(_floats(x), _floats(low), _floats(high))
        if (known := np.isfinite(low + high)).any():
            outline = np.r_[x[known], x[known][::-1]], np.r_[low[known], high[known][::-1]]
            style.setdefault("opacity", 0.14)
            self.marks.append(Mark("area", *outline, colour, **style))

    def rule(self, x: float | None = None, y: float | None = None, **style: Any) -> None:
        """A line right across the plot, at one value of `x` or of `y`."""
        across, up = ([-np.inf, np.inf] if at is None else [at, at] for at in (x, y))
        self.line(across, up, style.pop("colour", INK), style.pop("size", 0.8), **style)

    def svg(self) -> Markup:
        subject = " against ".join(filter(None, (self.y.title, self.x.title)))
        return self._drawing().svg(printable(f"Plot of {subject}. {self.summary}"))

    def savefig(self, path: str | os.PathLike[str], **options: Any) -> None:
        """In the format that the file's name ends with. Matplotlib writes all but SVG."""
        if str(path).lower().endswith(".svg"):
            Path(path).write_text(self.svg(), encoding="utf-8")
        else:
            self._drawing().figure().savefig(path, **options)

    def _repr_svg_(self) -> str:
        return str(self.svg())

    def _drawing(self) -> Drawing:
        """Margins come from counting letters, since the reader's font is not known."""
        across, up = self.x.ends([m.x for m in self.marks]), self.y.ends([m.y for m in self.marks])
        y_ticks = self.y.labels(up, 6 if self.height >= HEIGHT else 4)
        y_title = _wrapped(self.y.title, self.height - 100)
        left = 16 + LINE * len(y_title) + LETTER * max(map(len, y_ticks.values()), default=0)
        for most in range(7, 1, -1):
            x_ticks = self.x.labels(across, most)
            widest = LETTER * max(map(len, x_ticks.values()), default=0)
            if (widest + LETTER) * most < self.width - left:
                break
        x_title = _wrapped(self.x.title, self.width - max(left, 60))
        key = list(self._key())
        left, right = max(left, widest / 2), self.width - max(widest / 2, 20)
        top = max((mark.y[-1] for mark in key), default=0) + 20
        bottom = self.height - 14 - LINE * (1 + len(x_title))

        def placed(mark: Mark) -> Mark:
            x = left + (right - left) * (self.x.scaled(mark.x) - across[0]) / np.diff(across)
            y = bottom + (top - bottom) * (self.y.scaled(mark.y) - up[0]) / np.diff(up)
            if self.x.blank and mark.kind == "line" and mark.x[0] == 0 < mark.x[-1]:
                # The axis has nothing between the blank and the next value.
                x, y = np.r_[x[0] - 20, x[0] + 20, np.nan, x[1:]], np.r_[y[0], y[0], y]
            elif self.x.blank and mark.kind == "area":
                x, y = x[mark.x > 0], y[mark.x > 0]
            return replace(mark, x=x.clip(-5000, 5000), y=y.clip(-5000, 5000))

        at = placed(Mark("dots", _floats(list(x_ticks)), _floats(list(y_ticks))))
        around = [_stroke([left, left, right], [top, bottom, bottom], DATA), *key]
        grid = [_stroke([x, x], [top, bottom], RULE) for x in at.x]
        grid += [_stroke([left, right], [y, y], RULE) for y in at.y]
        around += map(_text, at.x, [bottom + LINE] * len(at.x), x_ticks.values())
        for y, text in zip(at.y, y_ticks.values(), strict=True):
            around.append(_text(left - 8, y + FONT / 3, text, anchor="end"))
        for n, text in enumerate(x_title, 2):
            around.append(_text((left + right) / 2, bottom + 4 + LINE * n, text))
        for n, text in enumerate(y_title):
            around.append(_text(FONT + 2 + LINE * n, (top + bottom) / 2, text, upright=True))
        order = ("area", "dots", "line")
        marks = sorted(map(placed, self.marks), key=lambda m: order.index(m.kind) + 9 * m.on_top)
        return Drawing(self.width, self.height, (left, top, right, bottom), grid + marks, around)

    def _key(self) -> Iterator[Mark]:
        x, y = 20.0, FONT + 2.0
        for label, mark in {plain(m.label, 32): m for m in self.marks if m.label}.items():
            room = 62 + LETTER * len(label)
            x, y = (20.0, y + LINE) if x + room > self.width else (x, y)
            ends = _floats([x + 14] if mark.kind == "dots" else [x, x + 28])
            sample = replace(mark, x=ends, y=0 * ends + y - FONT / 3)
            if mark.kind == "area":
                yield replace(sample, kind="line", size=7)
            else:
                size = 5 if mark.kind == "dots" else float(np.clip(mark.size, 1.5, 7))
                yield replace(sample, size=size, opacity=1.0)
            yield _text(x + 36, y, label, anchor="start")
            x += room


def _floats(values: Any) -> np.ndarray:
    return np.atleast_1d(np.asarray(values, dtype=float))


def _stroke(x: list[float], y: list[float], colour: str) -> Mark:
    return Mark("line", _floats(x), _floats(y), colour, 0.8)


def _text(x: float, y: float, text: str, **style: Any) -> Mark:
    return Mark("text", _floats(x), _floats(y), INK, text=text, **style)


def plain(text: str, longest: int = 22) -> str:
    text = printable(text)
    return text if len(text) <= longest else text[: longest - 1] + "…"


def extent(values: Any, unit: str | None = None) -> str:
    values = np.asarray(values, dtype=float)
    values = values[np.isfinite(values)]
    low, high = (values.min(), values.max()) if len(values) else (np.nan, np.nan)
    return f"from {number(low)} to {number(high, 3, unit)}"


def _wrapped(label: str, room: float) -> list[str]:
    """On at most two lines. The middle gives way, since the unit comes last."""
    letters = max(int(room / LETTER), 8)
    lines = textwrap.wrap(printable(label), letters)
    return lines if len(lines) <= 2 else [lines[0], "…" + " ".join(lines[1:])[1 - letters :]]
