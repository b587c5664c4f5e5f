"""The tracks for forecasts and differential equations."""

import json
import shutil

import pandas as pd
import pytest

# It stands in for the Python of the peer's environment: it tells a version, or writes the output.
PYTHON = """#!/bin/sh
if [ "$1" = -c ]; then cat version; exit; fi
for word; do case $word in results/*/pysindy.json | results/*/peer.csv) touch "$word";; esac; done
"""


@pytest.fixture
def study(new_checkout):
    checkout = new_checkout()
    (checkout.path / "peer's python").write_text(PYTHON)
    (checkout.path / "peer's python").chmod(0o755)
    (checkout.path / "version").write_text("1")
    return checkout


def test_a_forecasting_peer_follows_its_version_and_is_left_out_if_absent(study):
    pd.DataFrame({"series": "a", "value": range(20)}).to_csv(study.path / "own.csv.gz")
    sets = {"own": {"horizon": 2, "season": 1}}
    contestants = {"srtool": {}, "peer": {"model": "Naive"}}
    track = {"folder": ".", "statsforecast_python": "./peer's python"}
    study.configure(forecasting=track | {"sets": sets, "contestants": contestants})
    fit = "results/forecasting/fits/own/peer.csv"
    assert study.run(fit) == {"forecasting/own-peer"}

    study.edit("srtool/study/forecasts.py", "# A comment.")
    study.edit("srtool/search/__init__.py")
    moved = study.copy_to(study.path.with_name(f"{study.path.name}-moved"))
    assert moved.plan() == {"forecasting/own-srtool", "forecasting/scores"}
    (study.path / "version").write_text("2")
    assert study.plan(fit) == {"forecasting/own-peer"}

    (study.path / "peer's python").unlink()
    plan = study.snakemake("--dry-run")
    assert "statsforecast is not installed" in plan and "own-peer" not in plan
    assert "still to run" not in plan


def test_odebenchs_peer_follows_its_cases_and_not_the_engine(study):
    shutil.copy(study.path / "config/odebench.yaml", study.path / "test.yaml")
    systems = [{"id": 2, "dim": 1, "substituted": [["-x_0"]], "init": [[4.0], [1.0]]}]
    (study.path / "all systems.json").write_text(json.dumps(systems))
    track = {"file": "all systems.json", "systems": [2], "pysindy_python": "./peer's python"}
    study.configure(odebench=track)
    answer = "results/odebench/clean/2-2/pysindy.json"
    jobs = study.run(answer)
    assert jobs == {"odebench/clean/2-2-cases", "odebench/clean/2-2-pysindy"}

    study.edit("workflow/pysindy_contestant.py", "# A comment.")
    study.edit("srtool/search/__init__.py")
    planned = study.plan()
    assert not planned & jobs and {job.split("/")[0] for job in planned} == {"odebench"}
    study.edit("srtool/study/odebench.py")
    assert study.plan(answer) == jobs
