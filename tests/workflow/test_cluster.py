import re

SUBMIT = """#!/bin/sh
echo "$@" >> submissions.log
for script; do :; done
sh "$script" >> cluster.log 2>&1
echo $$
"""


def test_jobs_are_submitted_in_groups_and_a_rerun_submits_nothing(new_tiny_study):
    study = new_tiny_study()
    (study.path / "submit").write_text(SUBMIT)
    (study.path / "submit").chmod(0o755)
    arguments = [
        *("--profile", "profiles/slurm", "--executor", "cluster-generic"),
        *("--cluster-generic-submit-cmd", "./submit {resources.mem_mb} {resources.runtime}"),
        *("--seconds-between-status-checks", "1"),
    ]
    study.snakemake(*arguments)
    submissions = (study.path / "submissions.log").read_text()
    # The split, both fits together, the scores and the figures.
    memory = [int(line.split()[0]) for line in submissions.splitlines()]
    assert memory == [2000, 4000, 2000, 2000]
    assert len(study.scores()) == 4

    assert "Nothing to be done" in study.snakemake(*arguments)
    assert (study.path / "submissions.log").read_text() == submissions


def test_slurm_is_asked_for_memory_and_time_always_and_a_gpu_for_tensorflow_alone(new_tiny_study):
    study = new_tiny_study()
    study.configure(contestants=["srtool", "evolution", "qlattice-bic", "forest-400"])
    plan = study.snakemake("--dry-run", "--profile", "profiles/slurm")
    jobs = dict(re.findall(r"log: results/logs/(\S+)\.log.*?resources: ([^\n]*)", plan, re.DOTALL))
    assert len([job for job in jobs if job.startswith("fit/")]) == 4
    assert all("mem_mb=" in asked and "runtime=" in asked for asked in jobs.values())
    assert [job for job in jobs if "gpu=1" in jobs[job] and "weather" not in job] == [
        "fit/first/evolution"
    ]
    assert "runtime=15" in jobs["fit/first/qlattice-bic"]
