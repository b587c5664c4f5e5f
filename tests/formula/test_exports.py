"""Every export is really run, and must equal `predict` inside and outside the training ranges."""

import ctypes
import json
import runpy
import shutil
import subprocess
import sys
from dataclasses import replace

import ironcalc
import numpy as np
import pandas as pd
import pytest
import sympy

from srtool.columns import Column, describe_columns, encode, with_derived
from srtool.errors import SrtoolError
from srtool.formula.bounds import monotone_check, value_range
from srtool.formula.expression import Offset, Softmax, Sum
from srtool.formula.formula import Formula
from srtool.formula.functions import FUNCTIONS, Function
from srtool.formula.parse import parse_formula
from srtool.likelihoods import family_named
from srtool.likelihoods.ordinal import Ordinal
from srtool.model.export import export, javascript_encoder, javascript_function
from srtool.model.model import Model
from srtool.model.records import Entry


def run_sympy(model, rows, folder):
    expression = sympy.parse_expr(export(model, "sympy"), evaluate=False)
    parts = list(expression) if isinstance(expression, tuple) else [expression]
    encoded = model.encode(rows)
    function = sympy.lambdify(list(map(sympy.Symbol, encoded)), parts, dummify=True)
    values = [value + np.zeros(len(rows)) for value in function(*encoded.to_numpy().T)]
    return np.squeeze(np.transpose(values))


def import_python(model, folder):
    (folder / "formula.py").write_text(export(model, "python"), encoding="utf-8")
    return runpy.run_path(folder / "formula.py")["predict"]


def run_python(model, rows, folder):
    return import_python(model, folder)({name: rows[name].to_numpy() for name in rows})


def run_c(model, rows, folder):
    if not shutil.which("cc"):
        pytest.skip("no C compiler")
    source = folder / "formula.c"
    source.write_text(export(model, "c"), encoding="utf-8")
    # A loaded library is cached by its path.
    library = folder / f"{len(list(folder.iterdir()))}.so"
    strict = ["-std=c99", "-pedantic", "-Wall", "-Wextra", "-Werror"]
    subprocess.run(["cc", *strict, "-shared", "-fPIC", source, "-o", library, "-lm"], check=True)
    predict = ctypes.CDLL(library).predict
    predict.restype = ctypes.c_double
    whole = model.spelled_out()
    # C is given codes and hours, with NaN for a gap.
    columns = [replace(c, fill=None) for c in whole.columns if c.name in whole.used_inputs]
    columns = [replace(c, codes=()) if c.kind == "number" else c for c in columns]
    cells = [list(map(ctypes.c_double, row)) for row in encode(rows, columns)]
    if len(model.labels) < 3:
        return np.array([predict(*row) for row in cells])
    chances = np.empty((len(rows), len(model.labels)))
    for row, result in zip(cells, chances, strict=True):
        predict(*row, result.ctypes)
    return chances


def in_node(script, rows):
    """What the script's `predict` gives for each row."""
    if not shutil.which("node"):
        pytest.skip("no Node.js")
    records = [
        {k: None if pd.isna(v) else v for k, v in r.items()} for r in rows.to_dict("records")
    ]
    script += f"\nconsole.log(JSON.stringify({json.dumps(records, default=str)}.map(predict)))"
    done = subprocess.run(["node"], input=script.encode(), capture_output=True, check=True)
    return np.array(json.loads(done.stdout), dtype=float)


def run_javascript(model, rows, folder):
    script = export(model, "javascript")
    assert "<" not in script
    return in_node(script, rows)


def run_excel(model, rows, folder):
    formulas = export(model, "excel").splitlines()[0].split("\t")
    names = [*model.spelled_out().used_inputs, *model.reading.get("clocks", {}).values()]
    count, values = len(model.labels) if len(model.labels) > 2 else 1, []
    book = ironcalc.create("book", "en", "UTC", "en")
    for column, formula in enumerate(formulas, start=len(names) + 1):
        book.set_user_input(0, 2, column, formula)
    for row in range(len(rows)):
        for column, name in enumerate(names, start=1):
            cell = rows[name].iloc[row]
            if isinstance(cell, pd.Timestamp):
                cell = (cell.tz_localize(None) - pd.Timestamp("1899-12-30")) / pd.Timedelta(days=1)
            if isinstance(cell, str):
                book.update_cell_with_text(0, 2, column, cell)
            elif isinstance(cell, bool | np.bool_):
                book.update_cell_with_bool(0, 2, column, bool(cell))
            elif pd.isna(cell):
                book.set_user_input(0, 2, column, "")
            else:
                book.update_cell_with_number(0, 2, column, cell)
        book.evaluate()
        results = (book.get_cell_value(0, 2, len(names) + 1 + n) for n in range(count))
        values.append([np.nan if value == "#N/A" else value for value in results])
    return np.squeeze(np.array(values, dtype=float))


FROM_CELLS = [run_python, run_c, run_javascript, run_excel]
RUNS = [run_sympy, *FROM_CELLS]


def model_of(text, *columns):
    return Model("y", columns, (Entry(parse_formula(text, columns), 1.0),), 0)


@pytest.mark.parametrize("run", RUNS)
def test_random_models(run, cases, tmp_path):
    # SymPy is slow, and so is starting a program.
    for case in cases if run in (run_python, run_excel) else cases[:15]:
        # A spreadsheet's dates are days since 1900, and so are exact only to a microsecond.
        tolerance = 1e-7 if run is run_excel else 1e-9
        case.assert_predicts(run(case.model, case.rows, tmp_path), tolerance)


@pytest.mark.parametrize("run", RUNS)
@pytest.mark.parametrize(
    "text",
    [
        "-x**2 + (-x)**3 - (x - 1) + 2**(-x) + x**x**0.5",
        "1/(2*x) + 1/(1/x) - 3/(x*(x + 1)) + x/3 + 1/(x/2) - 1/(x - 9)",
        "log10(x) + (1/3)**x + 2/pi + 7/inverse(x + 1)**2 + exp(1)",
        "3*[x > 2] - logistic(x)/inverse(x) + acos(x/8) - -x*-2",
        "0.30000000000000004",
    ],
)
def test_precedence_and_precision(run, text, tmp_path):
    model, rows = model_of(text, Column("x", low=1, high=5)), pd.DataFrame({"x": [1, 2, 7]})
    np.testing.assert_allclose(run(model, rows, tmp_path), model.predict(rows), rtol=1e-14)


@pytest.mark.parametrize("run", FROM_CELLS)
def test_a_missing_cell_gives_no_prediction(run, tmp_path):
    time = Column("t", "time", origin="1850-01-01T00:00:00")
    site = Column("site", "category", levels=("1", "b"))
    model = model_of("max(x, 2) + [site == 1] + t", Column("x"), site, time)
    stamps = pd.to_datetime(["2020-01-01", "2020-01-02", None, "2020-01-03 06:00"], format="mixed")
    rows = pd.DataFrame({"x": [np.nan, 1, 1, 3], "site": [1.0, None, 1.0, 1.0], "t": stamps})
    expected = model.predict(rows)
    assert np.isnan(expected).tolist() == [True, True, True, False]
    np.testing.assert_allclose(run(model, rows, tmp_path), expected, rtol=1e-12)


def test_python_takes_frames_text_stamps_and_scalars(tmp_path):
    model = model_of("t + x", Column("t", "time", origin="2013-01-01T00:00:00-05:00"), Column("x"))
    predict = import_python(model, tmp_path)
    assert predict({"t": ["2013-01-02 01:00", "2013-01-01T06:00Z"], "x": 1}).tolist() == [26, 2]
    rows = pd.DataFrame({"t": pd.date_range("2013-03-31", periods=5, freq="h", tz="Europe/Paris")})
    rows["x"] = pd.array([1, 2, None, 4, 5], dtype="Int64")
    np.testing.assert_array_equal(predict(rows), model.predict(rows))


def test_python_needs_only_numpy(cases, tmp_path):
    import_python(cases[0].model, tmp_path)
    script = "import formula, sys; print({'srtool', 'pandas', 'sympy'} & set(sys.modules))"
    done = subprocess.run([sys.executable, "-c", script], cwd=tmp_path, capture_output=True)
    assert done.stdout.strip() == b"set()"


def test_no_line_of_the_spreadsheet_note_is_a_formula(cases):
    for case in cases:
        note = export(case.model, "excel").splitlines()[2:]
        assert all(line[0].isalpha() and "\t" not in line for line in note)
        assert len(note) == 2 + len(case.model.used_inputs)


def test_a_formula_too_long_for_a_cell_is_refused():
    model = model_of("+".join(f"sin({n}.123456789*x)" for n in range(500)), Column("x"))
    with pytest.raises(SrtoolError, match="--size"):
        export(model, "excel")


@pytest.mark.parametrize("run", RUNS)
def test_gaps_spellings_the_calendar_and_summer_time(run, tmp_path):
    stamps = pd.Series(pd.date_range("2023-12-20", periods=300, freq="29h"))
    table = pd.DataFrame({"t": stamps, "x": np.resize([1, 2.5, np.nan], 300)})
    table["sex"] = np.resize(np.array(["Female", "Male", None, "True"], dtype=object), 300)
    table.attrs["codes"] = {"x": [-9999.0]}
    time, *others = with_derived(table, describe_columns(table, list(table)))
    text = (
        "x + 10*missing(x) + sin(2*pi*t/24) + a[sex] + 3*[sex == Female] + [weekday(t) == Sunday]"
        " + b[day_of_month(t)]"
    )
    model = model_of(text, replace(time, zone="Europe/Paris"), *others)
    formula = model.formula.with_values(np.arange(model.formula.size) ** 2)
    model = replace(model, front=(Entry(formula, 1.0),))
    rows = table[::11].reset_index(drop=True).astype({"sex": object})
    rows.loc[:6, "sex"] = ["female", " MALE ", "NA", "other", True, 1, ""]
    rows.loc[7, "x"] = -9999
    rows.loc[:3, "t"] = pd.to_datetime(["2024-02-29", "1999-12-31", "2024-03-31", "2100-03-01"])
    np.testing.assert_allclose(run(model, rows, tmp_path), model.predict(rows), rtol=1e-9)


@pytest.mark.parametrize("run", RUNS)
def test_several_classes_give_their_probabilities(run, tmp_path):
    columns = (Column("x", low=0, high=1),)
    scores = tuple(parse_formula(text, columns).expression for text in ("0", "2*x - 1", "-x^2"))
    entry, family = Entry(Formula(Softmax(scores)), 1.0), family_named("classes")
    model = Model("y", columns, (entry,), 0, family=family, classes=("a", "b", "c"))
    rows = pd.DataFrame({"x": [0.2, -3, 25, np.nan]})
    np.testing.assert_allclose(run(model, rows, tmp_path), model.predict_proba(rows), atol=1e-14)


@pytest.mark.parametrize("run", RUNS)
def test_ordered_levels_give_their_probabilities(run, tmp_path):
    model = model_of("0.5 + 2*x - 0.1*x^2", Column("x", low=0, high=9))
    model = replace(model, family=Ordinal(shape=(0.3, -1.0), levels=4), levels=tuple("dcba"))
    rows = pd.DataFrame({"x": [-200, -1, 0, 0.7, 9]})
    assert run(model, rows, tmp_path) == pytest.approx(model.predict_proba(rows), abs=1e-12)


@pytest.mark.parametrize("run", RUNS)
@pytest.mark.parametrize("kind", [{"denominator": "n"}, {"classes": (1.0, 4.0)}])
def test_the_link_and_the_denominator_are_carried(run, kind, tmp_path):
    model = replace(model_of("logistic(1 - 2*x)", Column("x")), **kind)
    rows = pd.DataFrame({"x": [0.2, -3], "n": [10, 4]})
    np.testing.assert_allclose(run(model, rows, tmp_path), model.predict(rows), rtol=1e-14)


@pytest.mark.parametrize(
    ("column", "reading", "cells", "expected"),
    [
        (Column("x", unit="%"), {"cell_units": {"x": "%"}}, [0.75, 0.57], [75, 57]),
        (Column("x", unit="%"), {}, [75, 57], [75, 57]),
        (Column("x"), {"cell_units": {"x": "kg"}}, ["12 kg", 3, None], [12, 3, np.nan]),
        (Column("x"), {"flagged": ["x"]}, ["+0151,1", "-0012,A", 3], [151, -1, 3]),
        (Column("x"), {"kinds": {"x": "clock"}}, [12.5 / 24, 0], [12.5, 0]),
        (Column("x", low=0, high=1), {}, [True, False, 1, None], [1, 0, 1, np.nan]),
    ],
)
def test_a_sheet_is_read_as_its_file_was(column, reading, cells, expected):
    model = replace(model_of("max(x, -1)", column), reading=reading)
    rows = pd.DataFrame({"x": pd.Series(cells, dtype=object)})
    np.testing.assert_array_equal(run_excel(model, rows, None), expected)


@pytest.mark.parametrize("run", [run_python, run_javascript, run_excel])
def test_a_censored_input_counts_as_its_limit(run, tmp_path):
    model = replace(model_of("2*x", Column("x", fill=7.0)), reading={"censored": ["x"]})
    rows = pd.DataFrame({"x": pd.Series(["<0.5", "≥ 9", 3, None], dtype=object)})
    assert run(model, rows, tmp_path).tolist() == model.predict(rows).tolist() == [1, 18, 6, 14]


@pytest.mark.parametrize("run", [run_python, run_javascript, run_excel])
def test_cells_that_are_all_text_are_read_as_predict_reads_their_file(run, tmp_path):
    site = Column("site", "category", levels=("a", "(missing)"), fill=1.0)
    time = Column("t", "time", origin="2020-01-01T00:00:00", typical=48.0)
    model = model_of('x + 100*[site == "(missing)"] + 1000*t', Column("x", typical=7.0), site, time)
    model = replace(model, reading={"missing": ["refused"]})
    rows = pd.DataFrame({"x": ["3.5", "", "NA", "n.d.", "2"], "site": [*"aaaa", "refused"]})
    rows["t"] = ["2020-01-02"] * 3 + ["", "NA"]
    assert run(model, rows, tmp_path).tolist() == [24003.5, 24007, 24007, 48007, 48102]


@pytest.mark.parametrize("run", [run_python, run_javascript])
def test_code_takes_no_unreadable_cell_for_a_gap(run, tmp_path):
    time = Column("t", "time", origin="2020-01-01T00:00:00", typical=48.0)
    model = model_of("x + t", Column("x", typical=7.0), time)
    assert run(model, pd.DataFrame({"x": ["TRUE"], "t": ["2020-01-02"]}), tmp_path) == 25
    for x, t in (("1,5", "2020-01-02"), ("1", "02/01/2020")):
        with pytest.raises((ValueError, subprocess.CalledProcessError)):
            run(model, pd.DataFrame({"x": [x], "t": [t]}), tmp_path)


def test_a_stamp_that_a_sheet_cannot_read_is_no_gap():
    model = model_of("t", Column("t", "time", origin="2020-01-01T00:00:00", typical=48.0))
    rows = pd.DataFrame({"t": ["2020-01-02T00:00+01:00", "NA", None]})
    np.testing.assert_array_equal(run_excel(model, rows, None), [np.nan, 48, 48])


def test_a_sheet_may_hold_the_time_of_day_beside_the_date():
    model = model_of("date", Column("date", "time", origin="2020-01-01T00:00:00"))
    model = replace(model, reading={"clocks": {"date": "time"}})
    rows = pd.DataFrame({"date": pd.to_datetime(["2020-01-02"]), "time": [0.25]})
    assert run_excel(model, rows, None) == 30


def test_a_page_can_evaluate_any_node_from_cells(cases):
    for case in cases[:3]:
        formula, columns = case.model.formula, case.columns
        functions = ", ".join(javascript_function(formula, columns, t) for t in formula.terms)
        encoder = javascript_encoder(columns, formula.inputs)
        script = f"const predict = (row) => [{functions}].map((f) => f(({encoder})(row)));"
        x = encode(case.rows, columns)
        expected = np.transpose([formula.evaluate(x, term) for term in formula.terms])
        np.testing.assert_allclose(in_node(script, case.rows), expected, rtol=1e-9)


def test_a_new_function_needs_only_its_record(monkeypatch, tmp_path):
    def soft(m, u):
        return u / (1 + m.abs(u)), 1 / ((1 + m.abs(u)) * (1 + m.abs(u)))

    monkeypatch.setitem(FUNCTIONS, "soft", Function(soft))
    model, rows = model_of("2*soft(x - 2)", Column("x", low=1, high=5)), pd.DataFrame({"x": [1, 5]})
    for run in RUNS:
        np.testing.assert_allclose(run(model, rows, tmp_path), [-1, 1.5])
    assert model.formula_text == "2*soft(x - 2)"
    assert r"\left(u\right) &= \frac{u}{1 + \left|u\right|}" in export(model, "latex")
    low, high = value_range(model.formula, model.formula.expression, {0: (1, 5)})
    assert -np.inf < low <= -1 < 1.5 <= high < np.inf
    assert monotone_check(model.columns, increasing=[0])(model.formula)


@pytest.mark.parametrize("run", RUNS)
def test_offsets_and_gaps_that_training_never_had(run, tmp_path):
    count = 30 if run is run_sympy else 1500
    table = pd.DataFrame({"store": [f"s{n}" for n in range(count)], "site": np.arange(count) / 2})
    table["t"] = pd.date_range("2020-01-01", periods=count, freq="29h")
    table["kind"], table["x"] = np.resize(["a", "b"], count), np.arange(count) % 7.0
    columns = with_derived(table, describe_columns(table, list(table), groups=["store"]))
    text = "x + t/100 + 3*[kind == b] + [weekday(t) == Monday]"
    values = tuple(np.random.default_rng(0).normal(size=count).tolist())
    offsets = Offset(0, tuple(np.arange(count) * 1.0), values), Offset(1, (0, 2.5), values[:2])
    formula = Formula(Sum((parse_formula(text, columns).expression, *offsets)))
    model = Model("y", columns, (Entry(formula, 1.0),), 0)
    rows = table.iloc[[0, 1, 2, 3, 4, 5, 6, -1]].reset_index(drop=True)
    for row, name in enumerate(table, 1):
        rows.loc[row, name] = None
    rows.loc[6, "store"] = "new"
    expected = model.predict(rows)
    assert np.isfinite(expected).all()
    np.testing.assert_allclose(run(model, rows, tmp_path), expected, rtol=1e-9)
