from dataclasses import replace
from pathlib import Path

import pytest
from typer.testing import CliRunner

import srtool
from srtool.cli import app
from srtool.model.records import Scores
from srtool.model.summary import formula_block, r2_text, result_blocks, score_lines

MODEL = Path(__file__).parents[1] / "formula/data/version-1.json"


def show(*options):
    return CliRunner().invoke(app, ["show", str(MODEL), *options])


def test_every_block_is_shown():
    lines = [" ".join(line.split()) for line in show().output.splitlines()]
    for expected in (
        "Model of temperature (°F), from 200 rows, 3 skipped",
        "note: left out [bold]id[/bold]",
        '+ 3.25*[site == "hill"]',
        "cycle in time: 24.0 h",
        'guard: "wind speed" is held between 1 and 5',
        "base = 55.125 ± 0.25",
        "Validation R² 0.880 (5 blocks)",
        "0.950 for gradient boosting on the same rows",
        "Forecast R² none: the time limit was reached",
        "1 0.000 -0.010 70.5",
        "60% site",
    ):
        assert expected in lines
    assert any(line.startswith("* 7 0.910 0.880 55.1") for line in lines)


def test_another_size_does_not_borrow_the_chosen_formulas_scores():
    output = show("--size", "1").output
    assert "temperature = 70.5\n" in output
    assert "Validation R²  -0.010" in output
    assert "5 blocks" not in output


def test_an_unknown_size_lists_the_sizes():
    assert "its sizes are 1, 7" in str(show("--size", "3").exception)


@pytest.mark.parametrize(
    ("formula", "boosting", "remark"),
    [
        (0.6, 0.7, True),
        (0.6, 0.63, False),
        (0.96, 0.99, True),
        (0.995, 0.999, False),
        (-0.2, -0.1, False),
    ],
)
def test_a_clearly_better_black_box_is_pointed_out(formula, boosting, remark):
    scores = Scores("5 folds", formula, 100, {"gradient boosting": boosting})
    lines = score_lines(replace(srtool.load(MODEL), validation=scores))
    assert ("clearly better" in lines[-1]) == remark


def test_a_fit_leaves_guards_and_the_front_to_show():
    model = srtool.load(MODEL)
    brief = "\n".join([*formula_block(model, brief=True), *result_blocks(model)])
    assert "Validation R²" in brief and "guard" not in brief and "Front" not in brief
    assert len(repr(model).splitlines()) == 3


def test_a_near_perfect_score_is_not_rounded_to_one():
    assert [r2_text(r2) for r2 in (0.99996, 1.0, -1e-9)] == ["0.99996", "1.000", "0.000"]
