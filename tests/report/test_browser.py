"""The page in Chromium and in Firefox, used as a reader would."""

import csv
import re
from dataclasses import replace
from xml.etree.ElementTree import fromstring

import numpy as np
import pandas as pd
import pytest
from pytest import approx

from srtool import SymbolicClassifier, SymbolicDynamics, SymbolicForecaster, SymbolicRegressor
from srtool.columns import describe_columns, encode
from srtool.formula.formula import Constant
from srtool.formula.parse import parse_formula
from srtool.interpret import Explanation
from srtool.model.export import export
from srtool.model.model import Model
from srtool.model.records import Entry
from srtool.model.summary import formula_block
from srtool.report import write_report

DOSE, SITE = '</script><script>alert("x")</script>', "__proto__"
SITES = ["<!--", "a'b\"c\\", "${alert(1)}`"]
SET = """(name, value) => {
  const box = inputs.find((input) => input.name === name).box;
  if (box.options) box.selectedIndex = value; else box.value = value ?? "";
  for (const kind of ["input", "change"]) box.dispatchEvent(new Event(kind, { bubbles: true }));
}"""
READ = """(selector) => [...document.querySelectorAll(`.picked:not([hidden]) ${selector}`)]
  .map((element) => Number(element.dataset.value))"""
TEXTS = """(selector) => [...document.querySelectorAll(selector)]
  .filter((element) => element.checkVisibility()).map((element) => element.textContent.trim())"""
AS_PRINTED = """() => {
  for (const { media } of document.styleSheets[0].cssRules)
    if (media) media.mediaText = media.mediaText === "print" ? "all" : "not all";
}"""
# What sticks out of the block or the plot that it is in, and what is printed over its neighbour.
OVERFLOWING = """() => {
  const box = (element) => element.getBoundingClientRect();
  const juts = (inner, outer) =>
    box(inner).right > box(outer).right + 1 || box(inner).left < box(outer).left - 1;
  const found = [];
  for (const part of document.querySelectorAll("math, table, td, input, select, figure text")) {
    const around = part.parentElement.closest("svg, .group, td, div, main");
    const isCut = part.tagName === "text"
      ? box(part).top < box(around).top - 1 || box(part).bottom > box(around).bottom + 1
      : part.tagName === "TD" && part.scrollWidth > part.clientWidth + 1;
    if (box(part).width && (isCut || juts(part, around) || juts(part, document.body)))
      found.push(part.textContent);
  }
  // Chromium silently drops the digits that it would wrap.
  for (const token of document.querySelectorAll("mn")) {
    const last = document.createRange();
    last.selectNodeContents(token);
    last.setStart(token.firstChild, token.firstChild.length - 1);
    if (box(token).width && !box(last).width) found.push(token.textContent);
  }
  return found;
}"""


def click(browser, selector, position=0, share=0.5):
    place = """async (selector, position, share) => {
      const element = document.querySelectorAll(selector)[position];
      element.scrollIntoView({ block: "center" });
      // A click is aimed at what has been painted, which lags behind a scroll.
      for (let frame = 0; frame < 4; frame++) await new Promise(requestAnimationFrame);
      const { x, y, width, height } = element.getBoundingClientRect();
      return [x + share * width, y + height / 2];
    }"""
    browser.click_at(*browser.run(place, selector, position, share))


def pasted(browser):
    # Fixed in view, so that typing starts no scroll under the next click.
    field = """() => {
      const field = document.body.appendChild(document.createElement("textarea"));
      field.style = "position: fixed; top: 0; left: 0; width: 20px; height: 20px";
      field.focus();
    }"""
    browser.run(field)
    browser.press_with_control("v")
    return browser.run("() => document.activeElement.value")


def copied_by(browser, buttons, position):
    """The clipboard is written some time after the click, and the page says when."""
    watch = """() => {
      window.copied = new Promise((resolve) => {
        for (const status of document.querySelectorAll(".take [role=status]"))
          new MutationObserver(() => resolve(status.textContent))
            .observe(status, { childList: true });
        setTimeout(resolve, 30000, "Nothing happened");
      });
    }"""
    browser.run(watch)
    click(browser, buttons, position)
    assert browser.run("() => window.copied").startswith("Copied")
    return pasted(browser)


def set_inputs(browser, model, row):
    for column in model.spelled_out().columns:
        if browser.run("(name) => inputs.some((input) => input.name === name)", column.name):
            cell = row[column.name]
            if column.kind == "category":
                cell = column.levels.index(cell) if cell in column.levels else len(column.levels)
            browser.run(SET, column.name, cell)
    return pd.DataFrame([row])


@pytest.fixture(scope="module")
def station(tmp_path_factory):
    """A searched front over a timestamp, a number with gaps and a category, awkwardly named."""
    rng = np.random.default_rng(0)
    time = pd.date_range("2021-03-01", periods=240, freq="h", tz="+02:00")
    frame = pd.DataFrame({"time": time, DOSE: rng.uniform(1, 9, 240), SITE: rng.choice(SITES, 240)})
    y = 4 * np.sin(2 * np.pi * time.hour.to_numpy() / 24) + 2 * frame[DOSE]
    y += 5 * (frame[SITE] == SITES[1]) + rng.normal(0, 0.5, 240)
    frame.loc[::20, DOSE] = np.nan
    regressor = SymbolicRegressor(effort="quick", max_terms=4, validate=True, n_jobs=1)
    model = regressor.fit(frame, y.rename("y")).model_
    assert set(model.used_inputs) == set(frame.columns)
    return model, write_report(model, frame.assign(y=y), tmp_path_factory.mktemp("station"))


@pytest.fixture(scope="module")
def others(tmp_path_factory):
    """A model of each other kind, its page, and a row to ask about."""
    rng = np.random.default_rng(0)
    frame = pd.DataFrame({"x": rng.uniform(0, 3, 90), "n": rng.integers(5, 30, 90)})
    group = rng.choice(["a", "b"], 90)
    rate = np.exp(frame.x / 2 - 1)
    cases = {
        "rate": (
            SymbolicRegressor(formula="exp(a + b*x)", exposure="n", validate=True),
            frame,
            rng.poisson(rate * frame.n),
        ),
        "yes or no": (
            SymbolicClassifier(formula="logistic(a + b*x)", validate=True),
            frame[["x"]],
            np.where(rng.random(90) < frame.x / 3, "yes", "no"),
        ),
        "classes": (
            SymbolicClassifier(effort="quick", n_jobs=1),
            frame[["x"]],
            np.array(["low", "middle", "high"])[
                (frame.x + rng.uniform(0, 1, 90)).astype(int) // 2 + (frame.x > 2)
            ],
        ),
        "groups": (
            SymbolicRegressor(formula="top*x/(half + x)", by="g"),
            frame[["x"]].assign(g=group),
            (2 + (group == "b")) * frame.x / (0.5 + frame.x) + rng.normal(0, 0.1, 90),
        ),
    }
    found = {}
    for kind, (estimator, inputs, y) in cases.items():
        model = estimator.fit(inputs, pd.Series(y, name="y")).model_
        found[kind] = (
            model,
            write_report(model, inputs.assign(y=y), tmp_path_factory.mktemp("other")),
        )
    return found


@pytest.fixture(scope="module")
def long_names(tmp_path_factory):
    """Long names and levels, in fractions, roots and powers that are too wide for any line."""
    rng = np.random.default_rng(0)
    names = [f"Finely ground component number {n} (kg in a m^3 mixture)" for n in range(6)]
    frame = pd.DataFrame(rng.uniform(1, 2, (60, 6)), columns=names)
    level = "a level whose name goes on for very much longer than a phone is wide"
    frame["Kind_of_mixture_as_recorded_by_the_laboratory"] = rng.choice([level, "b"], 60)
    columns = describe_columns(frame, list(frame.columns))
    total = " + ".join(f'0.{n}2345*"{name}"' for n, name in enumerate(names))
    text = (
        f"-32.6*(1 - ({total})*({total})) + sqrt({total})/(1 + ({total})**2.5) + 2**({total})"
        f' + 3.5*[{frame.columns[-1]} == "{level}"]*tanh(abs({total}))'
    )
    target = "Compressive strength of the concrete after curing in water (MPa, megapascals)"
    front = (
        Entry(parse_formula("c", columns), 0.0),
        Entry(parse_formula(f"a + b*({text}) + d*({total})", columns), 0.9),
    )
    front = tuple(Entry(unnamed(entry.formula), entry.train_r2) for entry in front)
    model = Model(target, columns, front, 1, rows_used=60)
    frame[target] = model.predict(frame) + rng.normal(0, 1, 60)
    return write_report(model, frame, tmp_path_factory.mktemp("long"))


@pytest.fixture(scope="module")
def pages(voyage, seasons, tmp_path_factory):
    cases = {"voyage": voyage, "seasons": seasons}
    return {name: write_report(*own, tmp_path_factory.mktemp(name)) for name, own in cases.items()}


@pytest.fixture(scope="module")
def ahead(tmp_path_factory):
    """A forecast of an awkwardly named series, and its page."""
    months = pd.date_range("2015-01", periods=72, freq="MS", name="month")
    noise = np.random.default_rng(0).normal(0, 0.5, 72)
    sales = pd.Series(20 + np.resize([5.0, 3, 4, 8], 72) + noise, months, name=DOSE)
    model = SymbolicForecaster(horizon=4, effort="quick").fit(sales).model_
    return model, write_report(model, sales.reset_index(), tmp_path_factory.mktemp("ahead"))


@pytest.fixture(scope="module")
def growth(tmp_path_factory):
    """Logistic growth to 10, at a rate of 0.8, and its page."""
    t = np.linspace(0, 12, 60)
    noise = np.random.default_rng(0).normal(0, 0.05, 60)
    frame = pd.DataFrame({"t": t, DOSE: 10 / (1 + 19 * np.exp(-0.8 * t)) + noise})
    system = SymbolicDynamics(effort="quick").fit(frame[[DOSE]], frame["t"]).model_
    return system, write_report(system, frame, tmp_path_factory.mktemp("growth"))


def as_number(text):
    return float(text.replace("−", "-"))


def unnamed(formula):
    return replace(formula, constants=(Constant(1.5),) * formula.size)


def test_the_controls_give_what_predict_gives_for_each_formula_picked(browser, station):
    model, page = station
    browser.open(page)
    rows = [
        {"time": "2021-03-04T13:30", DOSE: 2.25, SITE: SITES[1]},
        {"time": "2022-01-01T02:00", DOSE: 50.0, SITE: "never seen"},
        {"time": "2021-03-02T00:00", DOSE: None, SITE: SITES[2]},
    ]
    for position in dict.fromkeys([0, len(model.front) // 2, len(model.front) - 1, model.chosen]):
        click(browser, "#front input", position)
        entry = model.with_size(model.front[position].formula.size)
        assert (
            f"{entry.validation.r2:.3f}".replace("-", "−") in browser.run(TEXTS, ".entry-scores")[0]
        )
        for row in rows:
            asked = set_inputs(browser, model, row).astype({DOSE: float})
            assert browser.run(READ, ".value") == approx(entry.predict(asked))
            assert browser.run(READ, ".limit") == approx(np.ravel(entry.predict_interval(asked)))
            x = encode(asked, model.columns)
            parts = [entry.formula.evaluate(x, term)[0] for term in entry.formula.terms]
            assert browser.run(READ, ".part-value") == approx(parts)


def test_a_slider_moves_the_curves_and_a_value_outside_the_range_is_marked(browser, station):
    model, page = station
    browser.open(page)
    row = {"time": "2021-03-04T13:00", DOSE: 2.0, SITE: SITES[0]}
    set_inputs(browser, model, row)
    curves = "() => [...document.querySelectorAll('.control svg')].map((svg) => svg.innerHTML)"
    before = browser.run(curves)
    position = browser.run(
        "(name) => inputs.filter((i) => i.slider).findIndex((i) => i.name === name)", DOSE
    )
    click(browser, "[type=range]", position, share=0.75)
    dose = browser.run("(name) => inputs.find((i) => i.name === name).box.valueAsNumber", DOSE)
    assert dose == approx(7, abs=0.3)
    assert browser.run(READ, ".value") == approx(model.predict(pd.DataFrame([row | {DOSE: dose}])))
    assert all(old != new for old, new in zip(before, browser.run(curves), strict=True))
    assert browser.run(TEXTS, ".outside") == []
    browser.run(SET, DOSE, 9.5)
    (warning,) = browser.run(TEXTS, ".outside")
    assert warning.startswith("Outside the training range, 1.0")


@pytest.mark.parametrize("kind", ["rate", "yes or no", "classes", "groups"])
def test_each_kind_of_model_can_be_asked(browser, others, kind):
    model, page = others[kind]
    browser.open(page, 390)
    asked = set_inputs(browser, model, {"x": 1.234, "n": 40, "g": "b"})
    wanted = model.expected(asked) if model.classes else model.predict(asked)
    assert browser.run(READ, ".value") == approx(np.ravel(wanted))
    if kind != "classes":
        assert browser.run(READ, ".limit") == approx(
            np.ravel(model.predict_interval(asked)), rel=1e-3
        )
    assert browser.run(OVERFLOWING) == []


def test_the_buttons_copy_the_formula(browser, station):
    model, page = station
    browser.open(page)
    text, latex, cell, python = (
        copied_by(browser, ".size:not([hidden]) .take button", n) for n in range(4)
    )
    assert text.splitlines()[0] == formula_block(model)[0]
    assert latex == export(model, "latex", rounded=True)
    assert cell == export(model, "excel").splitlines()[0]
    assert python == export(model, "python")

    browser.run("() => getSelection().selectAllChildren(one('.size:not([hidden]) .equation'))")
    browser.run("() => document.activeElement.blur()")
    browser.press_with_control("c")
    assert pasted(browser) == text

    click(browser, "#front input", 0)
    python = copied_by(browser, ".size:not([hidden]) .take button", 3)
    assert python == export(model.with_size(model.front[0].formula.size), "python")


def test_the_size_that_is_picked_holds_for_the_whole_page(browser, station):
    model, page = station
    browser.open(page)
    other = model.with_size(model.front[model.chosen - 1].formula.size)
    click(browser, "#front input", other.chosen)
    own = browser.run(TEXTS, ".scores .own td:last-child")
    assert list(map(as_number, own)) == approx([other.validation.r2, other.forecast.r2], abs=1e-3)
    assert len(browser.run(TEXTS, "header .term")) == len(other.formula.terms)
    assert browser.run(TEXTS, "h2") == ["Try it", "Other sizes", "Data and assumptions"]
    click(browser, ".size:not([hidden]) .back")
    assert "Effects" in browser.run(TEXTS, "h2")
    for entry, text in zip(model.front, browser.run(TEXTS, "#front label"), strict=True):
        shown = re.search(r"forecast R² (\S+)", text)[1]
        assert as_number(shown) == approx(entry.forecast.r2, abs=1e-3)


def test_back_and_reload_give_the_prediction_for_what_the_form_shows(browser, station, page):
    model, own = station
    browser.open(own)
    click(browser, "#front input", len(model.front) - 1)
    largest = model.with_size(model.front[-1].formula.size)
    row = set_inputs(browser, model, {"time": "2021-03-04T13:30", DOSE: 2.25, SITE: SITES[1]})

    def check():
        assert browser.run("() => one('.control [type=number]').valueAsNumber") == 2.25
        assert browser.run(READ, ".value") == approx(largest.predict(row))

    browser.run("() => new Promise((go) => ((onhashchange = go), one('nav .live').click()))")
    browser.back()
    check()
    browser.reload()
    check()
    browser.visit(page)
    browser.back()
    check()


def test_the_keyboard_alone_selects_copies_and_sets(browser, pages, voyage):
    browser.open(pages["voyage"])

    def tab_to(selector):
        for _ in range(60):
            browser.press("Tab")
            if browser.run("(selector) => document.activeElement.matches(selector)", selector):
                return
        pytest.fail(f"Tab never reaches {selector}")

    tab_to("button[data-term='3']")
    browser.press("Enter")
    (said,) = (" ".join(text.split()) for text in browser.run(TEXTS, ".origin"))
    gain = Explanation(*voyage).origins.loc[3, "gain"]
    assert "step 3 of the search. It came back in 35% of 20 resampled searches" in said
    assert as_number(re.search(r"adds (\S+)", said)[1]) == approx(gain, rel=0.05)
    assert "multiply by" in browser.run(TEXTS, "#lineage .selected")[0]
    assert browser.run(TEXTS, "#stability .selected td:last-child") == ["35%"]

    tab_to(".control [type=number]")
    before = browser.run("() => document.activeElement.valueAsNumber")
    browser.press("ArrowUp")
    after = browser.run("() => document.activeElement.valueAsNumber")
    row = pd.DataFrame({"sex": ["m"], "deck": "A", "=1+1": after})
    assert after > before
    assert browser.run(READ, ".value") == approx(voyage[0].expected(row))

    tab_to("#constants .take button")
    browser.press("Space")
    browser.run("() => new Promise((go) => setTimeout(go, 300))")
    cells = list(csv.reader(pasted(browser).splitlines(), "excel-tab"))
    wanted = Explanation(*voyage).constants
    assert [row[0] for row in cells[1:]] == list(wanted["name"])
    figures = wanted[["value", "standard_error", "low", "high"]].to_numpy()
    assert np.array([row[1:] for row in cells[1:]], dtype=float) == approx(figures)


def test_a_ratio_is_given_for_each_level_that_it_interacts_with(browser, pages, voyage):
    browser.open(pages["voyage"], 390)
    cells = np.reshape(browser.run(TEXTS, "#effects td"), (-1, 5))
    shown = {row[1]: [*row[2:3], *row[3].split(" to "), row[4]] for row in cells}
    changes = Explanation(*voyage).changes.query("input == 'sex'").set_index("where_level")
    for deck in "AB":
        wanted = np.exp(changes.loc[deck, ["change", "low", "high", "in_formula"]].astype(float))
        figures = shown[f"f, against m, where deck is {deck}"]
        assert list(map(as_number, figures)) == approx(list(wanted), rel=0.05)
    assert "=1+1" in cells[:, 0]
    assert re.search("not shrunken.*selected the terms", browser.run(TEXTS, "#responses p")[0])
    assert "\t'=1+1\t" in copied_by(browser, "#responses .take button", 0)
    assert browser.run(OVERFLOWING) == []


def test_a_net_cycle_the_terms_inside_a_clip_and_the_slopes_interval(browser, pages, seasons):
    browser.open(pages["seasons"])
    (said,) = (text for text in browser.run(TEXTS, "header li") if "cycle of" in text)
    assert said == "A cycle of 365.0 in day swings by ±13 on average, and peaks at 200."
    explanation = Explanation(*seasons)
    effects = browser.run(TEXTS, "#contributions [data-label=Effect]")
    wanted = list(explanation.contributions["effect"])
    assert [as_number(text.split()[0]) for text in effects] == approx(wanted, rel=0.01)
    assert sum(browser.run(READ, ".part-value")) == approx(browser.run(READ, ".value")[0])
    assert len(browser.run(READ, ".part-value")) == 3
    ends = browser.run(TEXTS, "#derivatives [data-label='Its 95% interval']")[0].split(" to ")
    wanted = list(explanation.derivatives.iloc[0][["mean_low", "mean_high"]])
    assert list(map(as_number, ends)) == approx(wanted, rel=0.05)
    assert "±" not in browser.run(TEXTS, "#derivatives")[0]


def test_adjusted_dots_are_named_and_the_raw_data_comes_on_request(browser, pages):
    browser.open(pages["seasons"])
    for shown, hidden in (("partial residuals", "data"), ("data", "partial residuals")):
        texts = browser.run(TEXTS, "#responses figure")
        assert all(shown in text and hidden not in text for text in texts)
        assert texts
        click(browser, "#raw")


def test_a_figure_downloads_as_svg(browser, page):
    browser.open(page)
    catch = """() => {
      URL.createObjectURL = (blob) => (window.blob = blob);
      HTMLAnchorElement.prototype.click = function () { window.name = this.download; };
    }"""
    browser.run(catch)
    click(browser, ".download", 0)
    name, text = browser.run("async () => [window.name, await blob.text()]")
    root = fromstring(text)
    assert (name, root.tag) == ("figure-1.svg", "{http://www.w3.org/2000/svg}svg")
    assert "温度" in list(root.itertext())


def test_names_and_levels_stay_text(browser, station, page, awkward):
    browser.open(station[1])
    assert set(browser.run(TEXTS, ".control label span")) == {"time", DOSE, SITE}
    assert browser.run(
        "() => [...document.querySelectorAll('.control option')].map((o) => o.text)"
    )[:3] == sorted(SITES)
    assert browser.run("() => document.scripts.length") == 1
    browser.open(page)
    for place in ("li", "math", "figure text"):
        shown = "\n".join(browser.run(TEXTS, place))
        assert [name for name in awkward[1].columns if name not in shown] == [], place
    assert "x" not in browser.run(TEXTS, "b")


@pytest.mark.parametrize(("width", "printed"), [(1100, False), (390, False), (688, True)])
def test_nothing_overflows_on_a_phone_or_on_a4(browser, long_names, station, width, printed):
    """A4 is 688 px wide inside the page's margins."""
    for page in (long_names, station[1]):
        browser.open(page, width)
        if printed:
            browser.run(AS_PRINTED)
        assert browser.run(OVERFLOWING) == []
        assert browser.run("() => document.documentElement.scrollWidth") <= width


def test_without_its_script_the_page_reads_and_has_no_dead_controls(browser, station, tmp_path):
    model, page = station
    text = page.read_text(encoding="utf-8")
    (bare := tmp_path / "bare.html").write_text(text[: text.index("<script>")], encoding="utf-8")
    browser.open(bare)
    assert browser.run(TEXTS, "button, select, input:not(#raw)") == []
    assert len(browser.run(TEXTS, "#front .equation")) == len(model.front)
    click(browser, ".size:not([hidden]) summary")
    assert export(model, "python").strip() in browser.run(TEXTS, "pre")


def test_a_forecasts_page_has_the_models_errors_and_copies(browser, ahead):
    model, page = ahead
    browser.open(page, 390)
    assert browser.run(TEXTS, "h1") == [f"A forecast of {DOSE}"]
    overall = list(map(model.rolling.overall, model.rolling.errors))
    shown = browser.run(TEXTS, ".bars td:last-child")
    assert list(map(as_number, shown)) == approx(overall, rel=5e-3)
    by_step = np.transpose(list(model.rolling.errors.values()))
    shown = browser.run(TEXTS, "#errors td + td")
    assert list(map(as_number, shown)) == approx([*by_step.ravel(), *overall], rel=5e-3)
    assert len(browser.run(TEXTS, "#forecast figure")) == 2
    assert browser.run(OVERFLOWING) == []
    assert copied_by(browser, ".take button", 2) == export(model, "python")


def test_a_systems_page_has_its_fixed_points_and_copies(browser, growth):
    system, page = growth
    browser.open(page, 390)
    assert browser.run(TEXTS, "h1") == [f"Equations for {DOSE}"]
    state, stability, rate = (browser.run(TEXTS, f"#portrait td:nth-child({n})") for n in (1, 2, 3))
    assert list(map(as_number, state)) == approx([0, 10], abs=0.05)
    assert [words.split()[0] for words in stability] == ["unstable", "stable"]
    assert list(map(as_number, rate)) == approx([0.8, -0.8], rel=0.02)
    assert browser.run(OVERFLOWING) == []
    assert copied_by(browser, ".take button", 2) == export(system, "python")
