import json
import os
import shutil
import signal
import subprocess
import time

import pytest

SUMMARIES = {"score", "figures"}
SUBMIT = """#!/bin/sh
echo "$@" >> submissions.log
for script; do :; done
sh "$script" >> cluster.log 2>&1
echo $$
"""
ON_A_CLUSTER = [
    *("--profile", "profiles/slurm", "--executor", "cluster-generic"),
    *("--cluster-generic-submit-cmd", "./submit {resources.mem_mb} {resources.runtime}"),
    *("--seconds-between-status-checks", "1"),
]
STALLING_ADAPTER = """
import time
from pathlib import Path

from srtool.study.contestants import Contestant


class Adapter(Contestant):
    def fit(self, inputs, target):
        if self.seed == 1 and not Path("stalled").exists():
            Path("stalled").touch()
            time.sleep(600)

    def predict(self, inputs):
        return inputs[:, 0]
"""


def fits_of(study, model):
    return json.loads(study.read(f"fits/first/{model}.json"))["fits"]


@pytest.fixture(scope="module")
def finished(new_tiny_study):
    """A study that ran through a cluster executor, which the tests below carry on locally."""
    study = new_tiny_study()
    (study.path / "submit").write_text(SUBMIT)
    (study.path / "submit").chmod(0o755)
    fits = {"fit/first/lasso-0.1", "fit/first/tree-2"}
    assert study.run(*ON_A_CLUSTER) == {"download/first", "split/first", *fits, *SUMMARIES}
    return study


@pytest.fixture
def study(finished, tmp_path):
    return finished.copy_to(tmp_path)


def test_jobs_are_submitted_in_groups_and_a_rerun_submits_nothing(study):
    submissions = (study.path / "submissions.log").read_text()
    # The split, both fits together, the scores and the figures.
    assert [int(line.split()[0]) for line in submissions.splitlines()] == [2000, 4000, 2000, 2000]
    assert len(study.scores()) == 4
    assert "Nothing to be done" in study.snakemake(*ON_A_CLUSTER)
    assert (study.path / "submissions.log").read_text() == submissions


def test_a_second_run_does_nothing_even_from_another_mirror(study):
    study.configure(pmlb_dir="elsewhere")
    (study.path / "srtool/study/fits.py").touch()
    assert "Nothing to be done" in study.snakemake()


def test_a_new_model_runs_its_own_fits_and_the_summaries(study):
    ridge = {"estimator": "sklearn.linear_model.Ridge"}
    study.configure(
        contestants=["lasso-0.1", "tree-2", "ridge"],
        models={"ridge": {"family": "linear", "adapter": "scikit_learn", "settings": ridge}},
    )
    assert study.plan() == {"fit/first/ridge", *SUMMARIES}


def test_a_new_dataset_runs_its_own_fits_and_the_summaries(study):
    study.configure(datasets=["first", "second"])
    fits = {"fit/second/lasso-0.1", "fit/second/tree-2"}
    assert study.plan() == {"download/second", "split/second", *fits, *SUMMARIES}


def test_a_changed_hyperparameter_refits_that_model_alone(study):
    study.configure(models={"tree-2": {"settings": {"max_depth": 1}}})
    assert study.run("fits") == {"fit/first/tree-2"}
    assert [fit["size"] for fit in fits_of(study, "tree-2")] == [3, 3]


def test_a_dropped_model_leaves_the_summaries(study):
    study.configure(contestants=["tree-2"])
    assert study.plan() == SUMMARIES


def test_a_missing_set_is_named_then_retried_alone_then_added(study):
    study.configure(datasets=["first", "late"])
    assert "Not obtained, and left out: late." in study.snakemake()
    tables = study.read("tables.md")
    assert tables.count("Not obtained: late.") == tables.count("\n## ") > 0

    assert study.run() == {"download/late"}

    study.add_to_mirror("late")
    fits = {"fit/late/lasso-0.1", "fit/late/tree-2"}
    assert study.run() == {"download/late", "split/late", *fits, *SUMMARIES}
    assert set(study.scores()["dataset"]) == {"first", "late"}
    assert "Not obtained" not in study.read("tables.md")


def test_an_edit_is_noticed_without_snakemakes_own_records(study):
    shutil.rmtree(study.path / ".snakemake")
    study.edit("srtool/study/contestants/scikit_learn.py")
    assert study.plan() == {"fit/first/lasso-0.1", "fit/first/tree-2", *SUMMARIES}


def test_a_killed_run_leaves_no_partial_record_and_resumes(study):
    (study.path / "srtool/study/contestants/stalling.py").write_text(STALLING_ADAPTER)
    study.configure(
        contestants=["lasso-0.1", "tree-2", "stalling"],
        models={"stalling": {"family": "linear", "adapter": "stalling"}},
    )
    with subprocess.Popen(study.command(), cwd=study.path, start_new_session=True) as running:
        while not (study.path / "stalled").exists():
            assert running.poll() is None
            time.sleep(0.1)
        os.killpg(running.pid, signal.SIGKILL)
    records = {path.name for path in (study.path / "results/fits/first").iterdir()}
    assert records == {"lasso-0.1.json", "tree-2.json"}

    study.snakemake("--unlock")
    assert study.run("fits") == {"fit/first/stalling"}
    assert [fit["split"] for fit in fits_of(study, "stalling")] == [0, 1]
