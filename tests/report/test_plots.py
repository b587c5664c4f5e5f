from xml.etree.ElementTree import fromstring

import numpy as np
import pandas as pd
import pytest
from pytest import approx

from srtool import SymbolicRegressor
from srtool.interpret import Explanation
from srtool.report import plots
from srtool.report.contents import choose
from srtool.report.plots.axes import Axis
from srtool.report.plots.canvas import Plot


def places_of_text(plot):
    texts = fromstring(plot.svg()).findall("{*}text")
    return {text.text: (int(text.get("x")), int(text.get("y"))) for text in reversed(texts)}


def test_a_logarithmic_dose_axis_shows_the_blank():
    frame = pd.DataFrame({"dose": np.repeat([0, 0.01, 0.1, 1, 10, 1000], 2)})
    y = (50 + 40 / (1 + frame.dose) + np.tile([-1, 1], 6)).rename("y")
    model = SymbolicRegressor(formula="a + b/(1 + dose/c)").fit(frame, y).model_
    plot = plots.curve(Explanation(model, frame.assign(y=y)), "dose")
    at = places_of_text(plot)
    assert at["0"][0] < at["0.01"][0]
    assert at["0.1"][0] - at["0.01"][0] == approx(at["10"][0] - at["1"][0], abs=1)
    assert plot.svg().count(f"M{at['0'][0]} ") >= 3, "a grid line, and the blank's two rows"


def test_each_subject_has_its_curve_over_its_own_rows():
    rng = np.random.default_rng(0)
    frame = pd.DataFrame({"who": np.repeat(list("abcde"), 6), "t": np.tile(np.arange(6.0), 5)})
    frame["dose"] = np.repeat([1.0, 2, 3, 4, 5], 6)
    y = frame.dose * np.exp(-np.repeat(rng.uniform(0.2, 0.6, 5), 6) * frame.t)
    y = (y + rng.normal(0, 0.01, 30)).rename("y")
    model = SymbolicRegressor(formula="dose*exp(-k*t)", by="who").fit(frame, y).model_
    explanation = Explanation(model, frame.assign(y=y))
    assert choose(explanation, None)["by_group"] == ("t", "who")
    for who, plot in zip("abcde", plots.by_group(explanation, "t", "who"), strict=True):
        dots, line = plot.marks[0], plot.marks[-1]
        assert (line.label, list(dots.y)) == (who, list(y[frame.who == who]))
        assert np.interp(dots.x, line.x, line.y) == approx(dots.y, abs=0.04)


@pytest.mark.parametrize("hours", np.geomspace(1e-3, 1e6, 19))
def test_a_time_axis_has_a_few_labels_at_any_span(hours):
    labels = Axis(origin="2013-03-05T00:00+02:00").labels((7.3, 7.3 + hours))
    assert 1 <= len(labels) <= 8
    assert all(7.3 <= place <= 7.3 + hours for place in labels)


@pytest.mark.parametrize("y", [[], [np.nan, np.inf], [0, 0], [1e300, 1e300], [1e-300, 2e-300]])
def test_any_values_can_be_drawn(y):
    plot = Plot("x", "y")
    plot.dots(np.arange(len(y)), y)
    assert len(places_of_text(plot)) > 3


@pytest.mark.parametrize(("name", "start"), [("a.svg", b"<svg"), ("a.png", b"\x89PNG")])
def test_a_plot_is_saved_as_its_files_name_says(awkward, tmp_path, name, start):
    plots.response(Explanation(*awkward), "a_b$c$").savefig(tmp_path / name)
    assert (tmp_path / name).read_bytes().startswith(start)
