"""Using a saved model does not wait for the libraries that fit one."""

import subprocess
import sys
from pathlib import Path

SCRIPT = """
import sys
from srtool.cli import app

model, rows = sys.argv[1:]
for words in (["predict", model, rows], ["show", model], ["export", model, "--format", "python"]):
    app(words, standalone_mode=False)
print({"numba", "sklearn", "sympy", "scipy.optimize", "scipy.stats"} & set(sys.modules))
"""


def test_predict_show_and_export_import_no_fitting_library(tmp_path):
    model, rows = Path(__file__).parent / "data/version-2-searched.json", tmp_path / "rows.csv"
    rows.write_text(model.with_suffix(".csv").read_text().replace("prediction", "earlier", 1))
    words = sys.executable, "-c", SCRIPT, model, rows
    output = subprocess.run(words, capture_output=True, check=True, encoding="utf-8").stdout
    assert output.splitlines()[-1] == "set()"
