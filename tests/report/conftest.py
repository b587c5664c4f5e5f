"""Pages for the tests, and two browsers behind one small interface."""

import json
import re
import shutil
import subprocess
from dataclasses import replace
from itertools import count

import numpy as np
import pandas as pd
import pytest

from srtool import SymbolicRegressor
from srtool.columns import describe_columns
from srtool.formula.formula import Constant
from srtool.formula.parse import parse_formula
from srtool.interpret.fingerprint import fingerprint
from srtool.likelihoods import NORMAL, family_named
from srtool.model.model import Model
from srtool.model.records import Entry, Stability, Step
from srtool.report import write_report


def as_if_searched(text, frame, values, **facts):
    """A model of the last column, with these constants, that knows the rows as those of its fit."""
    columns = describe_columns(frame, list(frame.columns[:-1]))
    formula = parse_formula(text, columns, values)
    formula = replace(formula, constants=tuple(Constant(c.value) for c in formula.constants))
    family = family_named("binary") if "classes" in facts else NORMAL
    front = (Entry(formula, 0.5, facts.pop("lineage", ())),)
    model = Model(frame.columns[-1], columns, front, 0, None, len(frame), family=family, **facts)
    return replace(model, fingerprint=fingerprint(model, frame, np.ones(len(frame), bool)))


@pytest.fixture(scope="session")
def voyage():
    """The effect of sex depends on the deck, and the formula's coefficients are shrunken."""
    rng = np.random.default_rng(0)
    frame = pd.DataFrame(
        {"sex": rng.choice(list("fmm"), 900), "deck": rng.choice(list("AAB"), 900)}
    )
    frame["=1+1"] = rng.uniform(0, 4, 900)
    female, lower = frame.sex == "f", frame.deck == "B"
    odds = np.exp(-1 + 2.5 * female - lower - 1.5 * female * lower + 0.3 * frame["=1+1"])
    frame["y"] = np.where(rng.random(900) < odds / (1 + odds), "yes", "no")
    text = (
        'logistic(k + a*[sex == "f"] + b*[deck == "B"] + c*[sex == "f"]*[deck == "B"] + d*"=1+1")'
    )
    values = {"k": -0.8, "a": 1.6, "b": -0.7, "c": -0.8, "d": 0.2}
    lineage = (
        Step("add", "two", (), 3, 0.2, 0.2, ("[sex = f]", "[deck = B]")),
        Step("add", "=1+1", (0,), 4, 0.3, 0.1, ("=1+1",)),
        Step("multiply", "[sex = f]", (1,), 5, 0.4, 0.1, ("[deck = B]·[sex = f]",)),
    )
    stability = Stability(20, {"sex": 1.0}, {"[sex]": 1.0, "[deck = B]·[sex = f]": 0.35})
    facts = {"classes": ("no", "yes"), "lineage": lineage, "stability": stability}
    return as_if_searched(text, frame, values, **facts), frame


@pytest.fixture(scope="session")
def seasons():
    """Two yearly terms that work against each other, in a sum that is held above a floor."""
    rng = np.random.default_rng(0)
    frame = pd.DataFrame({"day": np.arange(730.0), "wet": rng.uniform(40, 60, 730)})
    wave = np.cos(2 * np.pi * (frame.day - 200) / 365)
    frame["y"] = 10 + 18 * wave - 0.1 * frame.wet * wave + rng.normal(0, 0.5, 730)
    text = "clip(k + a*cos(2*pi*day/365 + p) + b*wet*sin(2*pi*day/365 + q), -50, 50)"
    phase = -2 * np.pi * 200 / 365
    values = {"k": 10, "a": 18, "p": phase, "b": -0.1, "q": phase + np.pi / 2}
    return as_if_searched(text, frame, values), frame


@pytest.fixture(scope="session")
def awkward():
    """A table whose names mean something in HTML or TeX, and a model of its true form."""
    rng = np.random.default_rng(0)
    frame = pd.DataFrame({"<b>x</b>": rng.uniform(1, 5, 300), "a_b$c$": rng.uniform(0, 20, 300)})
    truth = 10 - 4 * frame["<b>x</b>"] + 2 * np.sin(2 * np.pi * frame["a_b$c$"] / 5)
    frame["温度"] = truth + rng.normal(0, 0.1, 300)
    regressor = SymbolicRegressor(
        formula='p + q*"<b>x</b>" + r*sin(2*pi*"a_b$c$"/5)', validate=True
    )
    return regressor.fit(frame.drop(columns="温度"), frame["温度"]).model_, frame


@pytest.fixture(scope="session")
def page(awkward, tmp_path_factory):
    return write_report(*awkward, tmp_path_factory.mktemp("report"))


LOADED = """() => new Promise((go) =>
  document.readyState === "complete" ? go() : addEventListener("load", () => go()))"""
# Opening the address that is already open would count as a reload.
FORGET = "() => history.replaceState(null, '')"


class Chromium:
    def __init__(self, browser):
        self.tab = browser.new_page(offline=True)
        self.errors, self.requests = [], []
        self.tab.on("pageerror", lambda error: self.errors.append(error))
        self.tab.on("console", lambda message: self.errors.append(message.text))
        self.tab.on("request", lambda request: self.requests.append(request.url))

    def open(self, path, width=1100):
        self.run(FORGET)
        self.tab.set_viewport_size({"width": width, "height": 800})
        self.visit(path)

    def visit(self, path):
        self.tab.goto(path.as_uri())

    def run(self, function, *arguments):
        return self.tab.evaluate(f"(arguments_) => ({function})(...arguments_)", list(arguments))

    def click_at(self, x, y):
        self.tab.mouse.click(x, y)

    def press_with_control(self, key):
        self.press(f"Control+{key}")

    def press(self, key):
        self.tab.keyboard.press(key)

    def back(self):
        self.tab.go_back()

    def reload(self):
        self.tab.reload()


class Firefox:
    """Through WebDriver BiDi, since Playwright drives only its own build of Firefox."""

    def __init__(self, socket):
        self.socket, self.numbers, self.errors, self.requests = socket, count(), [], []
        self.send("session.new", capabilities={})
        self.send("session.subscribe", events=["log.entryAdded", "network.beforeRequestSent"])
        self.tab = self.send("browsingContext.create", type="tab")["context"]

    def send(self, method, **params):
        self.socket.send(json.dumps({"id": next(self.numbers), "method": method, "params": params}))
        while (answer := json.loads(self.socket.recv(120)))["type"] == "event":
            if answer["method"] == "log.entryAdded":
                self.errors.append(answer["params"]["text"])
            elif answer["params"]["context"] == getattr(self, "tab", ""):
                self.requests.append(answer["params"]["request"]["url"])
        assert answer["type"] == "success", answer
        return answer["result"]

    def open(self, path, width=1100):
        self.run(FORGET)
        size = {"width": width, "height": 800}
        self.send("browsingContext.setViewport", context=self.tab, viewport=size)
        self.visit(path)

    def visit(self, path):
        self.send("browsingContext.navigate", context=self.tab, url=path.as_uri(), wait="complete")
        self.run(LOADED)  # A test must not meet a page that is still being read.

    def run(self, function, *arguments):
        call = f"({function})(...{json.dumps(arguments)})"
        code = f"(async () => JSON.stringify((await {call}) ?? null))()"
        target = {"context": self.tab}
        found = self.send("script.evaluate", expression=code, target=target, awaitPromise=True)
        assert found["type"] == "success", found
        return json.loads(found["result"]["value"])

    def click_at(self, x, y):
        buttons = [{"type": f"pointer{way}", "button": 0} for way in ("Down", "Up")]
        self._act("pointer", [{"type": "pointerMove", "x": round(x), "y": round(y)}, *buttons])

    def press_with_control(self, key):
        strokes = [("Down", "\ue009"), ("Down", key), ("Up", key), ("Up", "\ue009")]
        self._act("key", [{"type": f"key{way}", "value": value} for way, value in strokes])

    def press(self, key):
        value = {"Tab": "\ue004", "Enter": "\ue007", "Space": " ", "ArrowUp": "\ue013"}[key]
        self._act("key", [{"type": f"key{way}", "value": value} for way in ("Down", "Up")])

    def back(self):
        self.send("browsingContext.traverseHistory", context=self.tab, delta=-1)
        ready = "() => document.readyState === 'complete' || new Promise((go) => (onload = go))"
        self.run(ready)

    def reload(self):
        self.send("browsingContext.reload", context=self.tab, wait="complete")

    def _act(self, kind, actions):
        source = {"type": kind, "id": kind, "actions": actions}
        self.send("input.performActions", context=self.tab, actions=[source])


@pytest.fixture(scope="module", params=["chromium", "firefox"])
def running(request, tmp_path_factory):
    program = shutil.which(f"{request.param}-esr") or shutil.which(request.param)
    if program is None:
        pytest.skip(f"needs {request.param}")
    if request.param == "chromium":
        with pytest.importorskip("playwright.sync_api").sync_playwright() as playwright:
            yield Chromium(playwright.chromium.launch(executable_path=program))
        return
    connect = pytest.importorskip("websockets.sync.client").connect
    profile = tmp_path_factory.mktemp("profile")
    command = [program, "--headless", "--no-remote", "--profile", profile]
    with subprocess.Popen([*command, "--remote-debugging-port=0"], stderr=subprocess.PIPE) as run:
        try:
            address = next(m[0] for line in run.stderr if (m := re.search(rb"ws://\S+", line)))
            with connect(f"{address.decode()}/session", max_size=None, proxy=None) as socket:
                yield Firefox(socket)
        finally:
            run.terminate()


@pytest.fixture
def browser(running):
    """No page may log an error, or fetch anything."""
    running.errors.clear()
    running.requests.clear()
    yield running
    # Firefox may lay out a fraction that it has only half read, so the whole ones are counted.
    assert [error for error in running.errors if "number of children" not in str(error)] == []
    pairs = "[...document.querySelectorAll('mfrac, msup, msub')].map((e) => e.childElementCount)"
    assert set(running.run(f"() => {pairs}")) <= {2}
    assert [url for url in running.requests if not re.match("data:|file:.*html(#.*)?$", url)] == []
