"""The SLURM profile's requests. test_quick_study.py submits its jobs."""

import re


def test_slurm_is_asked_for_memory_and_time_always_and_a_gpu_for_tensorflow_alone(new_checkout):
    study = new_checkout()
    study.configure(
        datasets=["banana"],
        splits=[0, 1],
        contestants=["srtool", "evolution", "ebm", "forest-400"],
        # The back end decides, and not the search's name.
        weather={
            "searches": {"guided": {"backend": "tensorflow"}, "evolution": {"backend": "cpu"}}
        },
    )
    plan = study.snakemake("--dry-run", "--profile", "profiles/slurm")
    jobs = dict(
        re.findall(
            r"log: results/logs/(\S+?)(?:/[\d-]+\.\w+)?\.log.*?resources: ([^\n]*)", plan, re.DOTALL
        )
    )
    assert len([job for job in jobs if job.startswith("fit/")]) == 4
    assert all("mem_mb=" in asked and "runtime=" in asked for asked in jobs.values())
    for request in ("gpu=1", "slurm_partition=gpu"):
        assert {job for job in jobs if request in jobs[job]} == {
            "fit/banana/evolution",
            "weather/temperature-guided",
            "weather/humidity-guided",
            "weather/trials-guided",
        }
    assert "runtime=65" in jobs["fit/banana/ebm"]
