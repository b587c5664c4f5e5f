"""Pages for the tests, and two browsers behind one small interface."""

import json
import re
import shutil
import subprocess
from itertools import count

import numpy as np
import pandas as pd
import pytest

from srtool import SymbolicRegressor
from srtool.report import write_report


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
        self.tab.goto(path.as_uri())

    def run(self, function, *arguments):
        return self.tab.evaluate(f"(arguments_) => ({function})(...arguments_)", list(arguments))

    def click_at(self, x, y):
        self.tab.mouse.click(x, y)

    def press_with_control(self, key):
        self.tab.keyboard.press(f"Control+{key}")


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
        self.send("browsingContext.navigate", context=self.tab, url=path.as_uri(), wait="complete")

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
    assert running.errors == []
    assert [url for url in running.requests if not re.match("data:|file:.*html$", url)] == []
