"""The SLURM profile's requests. test_reruns.py submits its jobs."""

import re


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
