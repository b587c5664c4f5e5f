import hashlib
import os
import shutil
import signal

import pandas as pd
import pytest


@pytest.fixture(scope="module")
def finished(new_tiny_study):
    study = new_tiny_study()
    fits = {"fit/first/line", "fit/first/other"}
    assert study.run() == {"download/first", "split/first", *fits, "score"}
    return study


@pytest.fixture
def study(finished, tmp_path):
    return finished.copy_to(tmp_path)


def test_only_the_fits_of_an_edited_adapter_rerun(study):
    study.configure(pmlb_dir="elsewhere")
    for file in ("splits", "fits", "contestants/line", "measures/regression"):
        study.edit(f"srtool/study/{file}.py", "# A comment.")
    for file in ("errors", "study/measures/classification", "study/contestants/ebm"):
        study.edit(f"srtool/{file}.py")
    for file in study.path.glob("srtool/**/*.py"):
        file.touch()
    assert "Nothing to be done" in study.snakemake()

    study.edit("srtool/study/contestants/line.py")
    # The splits are drawn again, and come out the same.
    study.edit("srtool/study/splits.py")
    assert study.run("fits") == {"split/first", "fit/first/line"}


def test_a_fresh_clone_reuses_the_kept_records_until_the_data_changes(study):
    study.configure(splits=[0, 1, 2], models={"other": {"splits": [0, 1]}})
    assert study.run("publish") == {"split/first", "fit/first/line", "score", "publish"}
    assert [fit["split"] for fit in study.fits("first", "line")] == [2]
    assert study.plan() == set()
    assert str(study.path) not in study.read("records/regression.jsonl")
    before = study.scores()

    for folder in (".snakemake", "results/fits", "results/splits", "results/datasets"):
        shutil.rmtree(study.path / folder)
    assert study.run() == {"download/first", "split/first", "score"}
    assert study.scores().equals(before.assign(reused=True))

    table = study.path / "results/datasets/first/table.tsv.gz"
    pd.read_csv(table, sep="\t").eval("b = b + 1").to_csv(table, sep="\t", index=False)
    assert study.run("fits", "-R", "split") == {"split/first", "fit/first/line", "fit/first/other"}


def test_a_new_model_a_new_dataset_and_a_changed_setting_each_run_their_own_fits(study):
    study.add_line("new")
    study.configure(datasets=["first", "second"], models={"other": {"settings": {"constants": 3}}})
    fits = {f"fit/second/{model}" for model in ("line", "other", "new")}
    fits |= {"fit/first/new", "fit/first/other"}
    assert study.plan() == {"download/second", "split/second", *fits, "score"}


def test_a_dropped_model_leaves_the_summaries(study):
    study.configure(contestants=["line"])
    assert study.plan() == {"score"}


def test_a_new_version_of_a_package_reruns_its_fits_and_an_absent_one_is_named(study):
    study.install_toy("1.1")
    assert study.run("fits") == {"fit/first/line", "fit/first/other"}
    assert study.fits("first", "line")[0]["versions"]["toy"] == "1.1"

    shutil.rmtree(study.path / "toy.dist-info")
    study.add_line("new")
    plan = study.snakemake("--dry-run")
    assert "toy is not installed, so new is left out" in plan and "rule fit:" not in plan


def test_a_missing_set_is_named_then_retried_alone_then_added(study):
    study.configure(datasets=["first", "late"])
    assert "Not obtained, and left out: late." in study.snakemake()
    tables = study.read("tables.md")
    assert tables.count("Not obtained: late.") == tables.count("\n## ") > 0

    assert study.plan() == set()
    assert study.run() == {"download/late"}

    study.add_to_mirror("late")
    fits = {"fit/late/line", "fit/late/other"}
    assert study.run() == {"download/late", "split/late", *fits, "score"}
    assert set(study.scores()["dataset"]) == {"first", "late"}
    assert "Not obtained" not in study.read("tables.md")


def test_a_killed_run_leaves_no_partial_record_and_resumes(study):
    study.add_line("stalling", stalls=True)
    with study.start_until_stalled() as running:
        os.killpg(running.pid, signal.SIGKILL)
    records = {path.parent.name for path in study.path.glob("results/fits/first/*/*")}
    assert records == {"line", "other"}

    study.snakemake("--unlock")
    assert study.run("fits") == {"fit/first/stalling"}
    assert [fit["split"] for fit in study.fits("first", "stalling")] == [0, 1]


def test_a_users_own_track_runs_and_publishes_beside_the_regression(study):
    before = study.read("scores.csv")
    (study.path / "test.yaml").unlink()
    shutil.copy(study.path / "config/classification.yaml", study.path / "test.yaml")
    moons = {"name": "moons", "formula": "moons", "rows": 300, "noise": 0.2}
    own = {"name": "own", "file": "l'été $HOME.csv", "target": 'the "kind" {b}'}
    table = {"größe\t$(x)": [n % 7 for n in range(300)], own["target"]: ["é", "b", "b"] * 100}
    pd.DataFrame(table).to_csv(study.path / own["file"], index=False)
    study.configure(track="mine", datasets=[moons, own], splits=[0], contestants=["logistic"])
    assert {"fit/moons/logistic", "fit/own/logistic"} < study.run("publish")
    checksum = hashlib.sha256((study.path / own["file"]).read_bytes()).hexdigest()
    assert checksum in study.read("published-mine/provenance.json")
    study.snakemake("--report", "results/report.html")
    assert "Built from 2 of 2" in study.read("report.html")
    assert "Built from 1 of 1" not in study.read("report.html")
    tables = study.read("published-mine/tables.md")
    assert "Median AUC" in tables and "Brier skill" in tables and "R²" not in tables
    assert study.read("scores.csv") == before
