"""A study small enough to score by hand."""

import json
import shutil
import subprocess

import pandas as pd
import pytest

from srtool.atomic import write_text
from srtool.errors import SrtoolError
from srtool.study import paper, replication
from srtool.study.comparisons import choose_comparisons
from srtool.study.findings import findings
from srtool.study.publish import CHECKOUT, publish_study
from srtool.study.ranking import paired_wins
from srtool.study.score import _markdown, score_study

FAMILIES = {
    "srtool": ("srtool", True),
    "qlattice-bic": ("QLattice", True),
    "lasso-0.1": ("Linear", True),
    "linear": ("Linear", True),
    "forest-400": ("Forest", False),
}
# Validation R² by split, in the order of FAMILIES. None is a failed fit.
R2 = {
    "synthetic": [[0.9, 0.8], [0.95], [0.2, 0.2], [0.3, 0.3], [0.7, 0.85]],
    "007": [[0.6, None], [0.5], [0.3, -0.2], [0.4, 0.1], [0.55, 0.5]],
}
MODEL = {"method": "m", "versions": {}, "splits": [0, 1], "settings": {"note": "<b>a|b</b>"}}


def plan(*datasets):
    groups = {name: "friedman" if name == "synthetic" else "other" for name in datasets}
    traits = {"generated": False, "pmlb": True, "developed_on": True}
    return {
        "task": "regression",
        "training_size": 250,
        "datasets": {
            name: {"group": group, "simulated": group == "friedman", **traits}
            for name, group in groups.items()
        },
        "models": {
            m: {"label": label, "interpretable": i, **MODEL}
            for m, (label, i) in (FAMILIES | {"ebm": ("EBM", True)}).items()
        },
        "records": "",
        "reuse": False,
        "scorecard": {
            "models": ["srtool", "absent"],
            "field": ["lasso-0.1", "forest-400"],
            "head_to_head": ["qlattice-bic", "absent"],
            "time_against": ["qlattice-bic"],
        },
    }


@pytest.fixture(scope="module")
def results(tmp_path_factory):
    results = tmp_path_factory.mktemp("results")
    (results / "datasets/lost").mkdir(parents=True)
    (results / "datasets/lost/missing.txt").touch()
    for dataset, by_model in R2.items():
        for model, values in zip(FAMILIES, by_model, strict=True):
            seconds = 20 if model == "qlattice-bic" else 1
            fits = [
                {
                    "split": split,
                    "case": "c",
                    "cpu_s": seconds * (1 + split),
                    "size": 4,
                    "formula": "-x",
                }
                | ({"failure": "overflow"} if r2 is None else {"train_r2": 1, "validation_r2": r2})
                for split, r2 in enumerate(values)
            ]
            record = {"rows": 500, "inputs": 3, "versions": {"numpy": "2"}, "fits": fits}
            write_text(
                results / "fits" / dataset / model / "0.json", json.dumps(record | {"method": "m"})
            )
    score_study(results, plan(*R2, "lost"))
    return results


def select(results, table, **labels):
    rows = pd.read_csv(results / f"{table}.csv")
    return rows[(rows[list(labels)] == pd.Series(labels)).all(axis=1)].set_index("model")


def test_models_are_ranked_on_the_cases_they_all_ran(results):
    shared = select(results, "rankings", comparison="everyone", scope="configurations", group="all")
    assert set(shared["cases"]) == {2}
    assert list(shared.loc[list(FAMILIES), "weighted"]) == [9, 8, 2, 4, 7]

    full = select(
        results, "rankings", comparison="everyone_all_splits", scope="configurations", group="all"
    )
    assert set(full["cases"]) == {4}
    firsts = full["first_places"].to_dict()
    assert firsts == {"srtool": 2, "forest-400": 2, "linear": 0, "lasso-0.1": 0}
    assert full.loc["srtool", "weighted"] == 5 + 4 + 5 + 2


def test_the_replication_leaves_newcomers_out_and_quotes_the_paper_by_family(results):
    best = select(results, "rankings", comparison="paper", scope="best_of_family", group="all")
    quoted = best["paper_first_places"].to_dict()
    assert quoted == {"qlattice-bic": 132, "forest-400": 37, "linear": 32}
    readable = select(results, "rankings", comparison="paper", scope="interpretable", group="other")
    assert readable["first_places"].to_dict() == {"qlattice-bic": 1, "linear": 0}


def test_a_failure_counts_against_the_model(results):
    row = select(results, "accuracy", comparison="everyone_all_splits", group="all").loc["srtool"]
    assert (row.median_r2, row.mean_r2_floored) == (0.7, 0.575)
    assert (row.below_zero, row.failures) == (1, 1)


def test_scorecard(results):
    card = pd.read_csv(results / "scorecard.csv")
    assert dict(zip(card["measure"], card["value"], strict=True)) == {
        "First places against lasso-0.1, forest-400: all sets": 0.5,
        "First places against lasso-0.1, forest-400: Friedman sets": 0.5,
        "First places against lasso-0.1, forest-400: other sets": 0.5,
        "First places against lasso-0.1, forest-400: real sets": 0.5,
        "Mean R², negatives as 0: other sets": 0.3,
        "Mean R², negatives as 0: real sets": 0.3,
        "Cases with R² below −0.1: real sets": 1,
        "Wins against qlattice-bic: real sets": 1,
        "Median number of constants: real sets": 4,
        "Mean CPU seconds a fit: real sets": 1.5,
        "Total CPU time over that of qlattice-bic: real sets": 0.05,
        "Median R²: Friedman sets": 0.85,
        "Cases with R² below −0.1": 1,
        "Wins against qlattice-bic: all sets": 0.5,
        "Wins against qlattice-bic: Friedman sets": 0,
        "Wins against qlattice-bic: other sets": 1,
        "Median number of constants": 4,
        "Mean CPU seconds a fit": 1.5,
        "Total CPU time over that of qlattice-bic": 0.05,
    }


def test_paired_wins_use_all_the_cases_that_the_pair_ran(results):
    wins = pd.read_csv(results / "wins.csv").query("group == 'all'").set_index("rival")
    assert wins.loc["qlattice-bic", ["wins", "ties", "losses"]].tolist() == [1, 0, 1]
    assert wins.loc["forest-400", ["wins", "ties", "losses"]].tolist() == [2, 0, 2]
    assert wins.loc["forest-400", "gain"] == pytest.approx((0.2 - 0.05 + 0.05 - 0.5) / 4)


def scores_of(r2):
    scores = pd.DataFrame(r2).melt(var_name="model", value_name="validation_r2", ignore_index=False)
    scores = scores.reset_index(names="dataset").assign(split=0, group="other", size=1, cpu_s=1)
    return scores.assign(family=scores["model"], task="regression", simulated=False)


@pytest.mark.parametrize(
    ("won", "lost", "verdict"),
    [
        (9, 1, "the finding holds"),
        (6, 4, "its lead over forest-400 could be chance"),
        (4, 6, "it does not lead forest-400, but the gap could be chance"),
        (1, 9, "the finding does not hold, and forest-400 leads"),
        (5, 0, "too few datasets to say whether the finding holds"),
    ],
)
def test_the_papers_finding_is_judged_on_the_cases_that_the_qlattice_ran(won, lost, verdict):
    r2 = dict.fromkeys(paper.BEST_OF_FAMILY, 0.1) | {"forest-400": 0.5}
    r2["qlattice-bic"] = [0.9] * won + [0.2] * lost + [None] * 3
    scores = scores_of(r2).dropna()
    (sentence,) = replication.verdicts(scores)
    assert f"first in {won} of {won + lost} cases" in sentence and sentence.endswith(verdict + ".")
    theirs, ours = list(replication.side_by_side(scores).rows[0].values())[1:]
    assert (theirs, ours) == ("132 (55%)", f"{won} ({won / (won + lost):.0%})")


def test_the_real_sets_get_a_verdict_of_their_own():
    r2 = dict.fromkeys(paper.BEST_OF_FAMILY, 0.1) | {"forest-400": 0.5}
    scores = scores_of(r2 | {"qlattice-bic": [0.9] * 30 + [0.2] * 7})
    everywhere, real = replication.verdicts(scores.assign(simulated=scores["dataset"] < 30))
    assert "the finding holds" in everywhere
    assert "On 7 real datasets" in real and "does not hold" in real


def test_models_with_no_case_in_common_are_not_compared():
    scores = scores_of({"a": [0.5, None, None], "b": [None, 0.6, None], "c": 0.1}).dropna()
    assert list(paired_wins(scores, "a")["rival"]) == ["c"]
    assert [set(found.shared["model"]) for found in choose_comparisons(scores, True)] == [{"c"}]


def test_a_model_on_a_few_datasets_does_not_narrow_the_others_comparison():
    first = scores_of({"slow": [0.5, None], "one split": 0.4, "quick": 0.1}).dropna()
    scores = pd.concat([first, first.query("model == 'quick'").assign(split=1)], ignore_index=True)
    fields = {found.name: found.shared for found in choose_comparisons(scores, False)}
    assert {name: (field["model"].nunique(), len(field)) for name, field in fields.items()} == {
        "everyone": (3, 3),
        "everyone_all_splits": (1, 4),
        "everyone_all_datasets": (2, 4),
    }


def test_a_verdict_needs_a_clear_share_of_enough_datasets():
    r2 = {"own": [0.5] * 8, "weak": [0.4] * 8, "strong": [0.6] * 8, "level": [0.4, 0.6] * 4}
    scores = scores_of(r2)
    verdict = list(findings(scores, paired_wins(scores, "own")))[-1]
    assert verdict.endswith(
        "own clearly loses to strong; it is not clearly apart from level; it clearly beats weak."
    )


def test_sizes_and_times_are_written_out():
    scores = scores_of({"own": [0.5, 0.5]}).assign(size=[1_500_000, 1_500_001], cpu_s=1234.0)
    assert list(findings(scores, None))[-1].endswith("own 1,500,000.5 constants in 1230 s.")


def test_a_setting_stays_text_in_markdown():
    assert _markdown("[a](b) $x$ \\|\n[1, 2]") == r"[a\](b) \$x\$ \\\| [1, 2]"


def test_another_training_size_is_no_test_of_the_paper(results, tmp_path, monkeypatch):
    monkeypatch.setattr("srtool.study.score.draw_figures", lambda *_: None)
    shutil.copytree(results, tmp_path, dirs_exist_ok=True)
    score_study(tmp_path, plan("007") | {"training_size": 1000})
    assert "paper" not in (tmp_path / "tables.md").read_text(encoding="utf-8").lower()


def test_the_page_leads_with_the_findings_and_says_what_the_data_is(results):
    page = (results / "tables.html").read_text(encoding="utf-8")
    opening = page[: page.index("<h2>Paired wins")]
    assert paper.TITLE in opening and "This run does not test that" in opening
    assert "4 cases that 4 of the 5 models ran" in opening
    assert "forest-400 0.650, srtool 0.575, linear 0.275" in opening
    assert "On the real sets, it is: forest-400 0.525, srtool 0.300" in opening
    assert "qlattice-bic 2 (datasets: 2)" in opening and "not compared: ebm" in opening
    assert "clearly" not in opening and "<img" in opening
    assert "trains on 250 random rows" in opening
    assert "Friedman sets (1) are simulated" in opening
    assert "srtool was developed on all of these" in opening
    assert "<b>" not in page and r"\<b>a\|b" in (results / "tables.md").read_text(encoding="utf-8")


@pytest.mark.parametrize(("media", "width"), [("screen", 390), ("print", 700)])
def test_the_page_fits_a_phone_and_a_sheet_of_paper(results, media, width):
    playwright = pytest.importorskip("playwright.sync_api")
    if not (chromium := shutil.which("chromium")):
        pytest.skip("needs Chromium")
    with playwright.sync_playwright() as driver:
        page = driver.chromium.launch(executable_path=chromium).new_page(
            viewport={"width": width, "height": 800}
        )
        page.emulate_media(media=media)
        page.goto((results / "tables.html").as_uri())
        page.eval_on_selector_all("details", "all => all.forEach(one => one.open = true)")
        # On a phone the folded tables may scroll sideways. Nothing else may.
        parts = "html, section .scrolls" if media == "screen" else "html, .scrolls"
        excess = "all => all.map(one => one.scrollWidth - one.clientWidth)"
        assert set(page.eval_on_selector_all(parts, excess)) == {0}


@pytest.mark.skipif(not (CHECKOUT / ".git").exists(), reason="needs a git checkout")
def test_the_commit_is_recorded_beside_the_published_tables(results, tmp_path):
    planned = plan(*R2) | {"records": str(results / "kept.jsonl")}
    publish_study(results, tmp_path, [results / "tables.md"], planned, {"snakemake": "9"}, False)
    record = json.loads((tmp_path / "provenance.json").read_text())
    last = subprocess.check_output(["git", "log", "-1", "--format=%H"], cwd=CHECKOUT, text=True)
    assert (record["commit"], record["snakemake"]) == (last.strip(), "9")
    assert (tmp_path / "tables.md").exists()


def test_every_caption_names_the_missing_set(results):
    page = (results / "tables.html").read_text(encoding="utf-8")
    assert page.count("Not obtained: lost.") == page.count("<table>") > 20


def test_a_spreadsheet_would_not_run_a_formula(results):
    assert set(pd.read_csv(results / "scores.csv")["formula"]) == {"y = -x"}


def test_figures_are_drawn_despite_a_failed_fit(results):
    figures = [path.read_bytes() for path in (results / "figures").iterdir()]
    assert len(set(figures)) == 4
    assert all(figure.startswith(b"\x89PNG") for figure in figures)


def test_a_study_with_no_dataset_says_so(results):
    with pytest.raises(SrtoolError, match="no dataset was obtained"):
        score_study(results, plan("lost"))
