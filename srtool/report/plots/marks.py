"""Lines, dots, areas and text, and how a laid-out set of them is written down."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any, Literal
from xml.etree.ElementTree import Element, SubElement, tostring

import numpy as np
from markupsafe import Markup

from srtool.formula.printing.text import printable

# A drawing's units are so fine that whole numbers place a mark well enough.
PER_INCH, FONT = 200, 24
PER_POINT = PER_INCH / 72
# The dots of one path do not darken each other, so a cloud takes several.
LAYERS = 6


@dataclass(frozen=True, eq=False)
class Mark:
    """`size` is a line's width or a dot's diameter, in points."""

    kind: Literal["line", "dots", "area", "text"]
    x: np.ndarray
    y: np.ndarray
    colour: str = ""
    size: float = 0.0
    opacity: float = 1.0
    label: str | None = None
    dashed: bool = False
    on_top: bool = False
    text: str = ""
    anchor: Literal["start", "middle", "end"] = "middle"
    upright: bool = False


@dataclass(frozen=True)
class Drawing:
    """The marks `inside` are cut off at the `panel`'s left, top, right and bottom."""

    width: float
    height: float
    panel: tuple[float, float, float, float]
    inside: Sequence[Mark]
    around: Sequence[Mark]

    def svg(self, description: str) -> Markup:
        """It is the same in a page and as a file, and its text stays text."""
        root = Element("svg", {"role": "img", "aria-label": description})
        root.attrib |= {"viewBox": f"0 0 {self.width:g} {self.height:g}", "fill": "none"}
        root.attrib |= {"xmlns": "http://www.w3.org/2000/svg", "stroke-linejoin": "round"}
        root.attrib |= {"font-family": "sans-serif", "font-size": str(FONT)}
        left, top, right, bottom = self.panel
        box = [str(round(n)) for n in (left, top, right - left, bottom - top)]
        place = dict(zip(("x", "y", "width", "height"), box, strict=True))
        panel = SubElement(root, "svg", place, viewBox=" ".join(box))
        for parent, marks in ((panel, self.inside), (root, self.around)):
            for mark in marks:
                _write(parent, mark)
        return Markup(tostring(root, "unicode"))

    def figure(self) -> Any:
        from matplotlib.figure import Figure
        from matplotlib.patches import Rectangle

        figure = Figure(figsize=(self.width / PER_INCH, self.height / PER_INCH), dpi=PER_INCH)
        axes = figure.add_axes((0, 0, 1, 1), xlim=(0, self.width), ylim=(self.height, 0))
        axes.set_axis_off()
        left, top, right, bottom = self.panel
        panel = Rectangle((left, top), right - left, bottom - top, transform=axes.transData)
        for n, mark in enumerate([*self.inside, *self.around]):
            style: Any = {"color": mark.colour, "alpha": mark.opacity, "zorder": n}
            drawn: Any
            if mark.kind == "text":
                style |= {"ha": {"start": "left", "end": "right"}.get(mark.anchor, "center")}
                style |= {"rotation": 90 * mark.upright, "rotation_mode": "anchor"}
                style |= {"size": FONT / PER_POINT, "parse_math": False}
                drawn = axes.text(mark.x[0], mark.y[0], mark.text, **style)
            elif mark.kind == "area":
                (drawn,) = axes.fill(mark.x, mark.y, lw=0, **style)
            else:
                form = "o" if mark.kind == "dots" else "--" if mark.dashed else "-"
                (drawn,) = axes.plot(mark.x, mark.y, form, lw=mark.size, ms=mark.size, **style)
            if n < len(self.inside):
                drawn.set_clip_path(panel)
        return figure


def _write(parent: Element, mark: Mark) -> None:
    known = np.isfinite(mark.x + mark.y)
    if not known.any():
        return
    x, y = (values[known].round().astype(int).tolist() for values in (mark.x, mark.y))
    style = {"opacity": f"{mark.opacity:.2g}"} if mark.opacity < 1 else {}
    if mark.kind == "text":
        style = {"x": str(x[0]), "y": str(y[0]), "fill": mark.colour, "text-anchor": mark.anchor}
        style |= {"transform": f"rotate(-90 {x[0]} {y[0]})"} if mark.upright else {}
        SubElement(parent, "text", style).text = printable(mark.text)
        return
    stroke = {"stroke": mark.colour, "stroke-width": f"{mark.size * PER_POINT:.1f}"}
    if mark.kind == "dots":
        dots = list(map("M{} {}h0".format, x, y))
        for layer in range(min(LAYERS, len(dots))):
            round_ends = stroke | {"stroke-linecap": "round"}
            SubElement(parent, "path", style | round_ends, d="".join(dots[layer::LAYERS]))
        return
    starts = np.where(np.r_[False, known[:-1]][known], "L", "M").tolist()
    style |= {"fill": mark.colour} if mark.kind == "area" else stroke
    style |= {"stroke-dasharray": "10 8"} if mark.dashed else {}
    SubElement(parent, "path", style, d="".join(map("{}{} {}".format, starts, x, y)))
