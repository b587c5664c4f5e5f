"""The benchmark scripts take too long to run here, but they must keep up with the package."""

import runpy
from pathlib import Path

import pytest

ROOT = Path(__file__).parents[1]
MANUAL = "".join(page.read_text(encoding="utf-8") for page in (ROOT / "docs").glob("*.md"))


@pytest.mark.parametrize("script", sorted(ROOT.glob("benchmarks/*.py")), ids=lambda p: p.name)
def test_script_loads_and_the_manual_names_it(script, monkeypatch):
    assert f"benchmarks/{script.name}" in MANUAL
    monkeypatch.syspath_prepend(script.parent)
    try:
        runpy.run_path(str(script))
    except ModuleNotFoundError as absent:
        if absent.name.startswith("srtool"):
            raise
        pytest.skip(f"needs {absent.name}")
