"""The cell formula, recalculated by LibreOffice. One start of the program serves all the tests."""

import shutil
import subprocess

import numpy as np
import openpyxl.formula.translate
import pandas as pd
import pytest

from srtool.columns import Column
from srtool.formula.parse import parse_formula
from srtool.model.export import export
from srtool.model.model import Model
from srtool.model.records import Entry

pytestmark = pytest.mark.skipif(not shutil.which("soffice"), reason="no LibreOffice")

DOSES = pd.DataFrame({"x": [0, 1e-12, 0.5, 3, 640, 705, 1e4, -2, -1e4]})
# Each passes through zero or infinity at some dose.
CURVES = [
    *(f"2 + 96/(1 + (3/x)^{hill})" for hill in ("0.3", "1", "1.7", "2", "(-1.2)", "(-3)", "45.5")),
    "2 + 96/(1 + (3/x)^1.4)^0.6",
    "2 + 96/(1 + 10^((1 - x)*1.5))",
    "2 + 96*logistic(1.3*(log(x) - 1))",
    "50/(1 + 200*exp(-0.8*x))",
    "50*exp(-exp(-0.3*(x - 5)))",
    "7*x^1.5/(2^1.5 + x^1.5)",
    "5*exp(x)/(1 + exp(x))",
    "exp(-x/1000)/(1 + exp(-x))",
    "exp(-2/x) + atan(1/x) + tanh(exp(x)) + gauss(x)",
    "min(exp(x), 9) + 1/log(x)",
    "1/x + exp(x)",
    "1 + logistic(x)^2 + exp(-abs(x))^3 + logistic(x)^1.5",
    "1/(1 + (x/3)^(-2))",
    "1 + 10^(-x) + 0.5^x",
]


def model_of(curve):
    columns = (Column("x", low=0, high=9),)
    return Model("y", columns, (Entry(parse_formula(curve, columns), 1.0),), 0)


@pytest.fixture(scope="module")
def recalculated(cases, tmp_path_factory):
    """For each curve and then each random model: the spreadsheet's values."""
    jobs = [*((model_of(curve), DOSES) for curve in CURVES), *((c.model, c.rows) for c in cases)]
    book = openpyxl.Workbook()
    for number, (model, rows) in enumerate(jobs):
        sheet, names = book.create_sheet(f"s{number}"), model.spelled_out().used_inputs
        formula = openpyxl.formula.translate.Translator(
            export(model, "excel").splitlines()[0], f"{chr(65 + len(names))}2"
        )
        for row, cells in enumerate(rows[names].to_numpy(dtype=object), 2):
            for column, cell in enumerate(cells, 1):
                stamp = isinstance(cell, pd.Timestamp)
                written = sheet.cell(row, column, cell.tz_localize(None) if stamp else cell)
                if isinstance(cell, str):
                    written.data_type = "s"
            sheet.cell(row, len(names) + 1, formula.translate_formula(row_delta=row - 2))
    folder = tmp_path_factory.mktemp("sheets")
    book.save(folder / "book.xlsx")
    profile = f"-env:UserInstallation={(folder / 'profile').as_uri()}"
    command = ["soffice", profile, "--headless", "--convert-to", "xlsx", "--outdir", "done"]
    subprocess.run([*command, "book.xlsx"], cwd=folder, check=True, capture_output=True)
    done = openpyxl.load_workbook(folder / "done" / "book.xlsx", data_only=True)
    sheets = (sheet.iter_rows(min_row=2, values_only=True) for sheet in done.worksheets[1:])
    return [pd.to_numeric([row[-1] for row in rows], errors="coerce") for rows in sheets]


@pytest.mark.parametrize("curve", CURVES)
def test_a_curve_has_its_limits_and_an_error_where_it_has_no_value(recalculated, curve):
    expected, values = model_of(curve).predict(DOSES), recalculated[CURVES.index(curve)]
    expected = np.where(np.abs(expected) < 1e308, expected, np.nan)
    np.testing.assert_allclose(values, expected, rtol=1e-11, atol=1e-30)


def test_random_models(recalculated, cases):
    for case, values in zip(cases, recalculated[len(CURVES) :], strict=True):
        case.assert_predicts(values, 1e-7)
