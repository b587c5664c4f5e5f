"""The quick study: on a real SLURM cluster where one can be started, and otherwise locally."""

import base64
import json
import re
import shutil
import subprocess
from pathlib import Path

import pytest

CLUSTER = Path(__file__).parents[2] / "workflow/local_slurm.sh"
NOT_ON_LOOPBACK = 77
ON_SLURM = [
    "--profile=profiles/slurm",
    "--slurm-status-command=squeue",
    "--slurm-init-seconds-before-status-checks=1",
    "--seconds-between-status-checks=1",
]


@pytest.fixture(scope="module")
def has_slurm():
    if not shutil.which("slurmctld", path="/usr/sbin"):
        yield False
        return
    # The cluster lasts until its input is closed.
    command = [CLUSTER, "sh", "-c", 'echo "$PATH"; cat']
    with (
        subprocess.Popen(
            command, stdin=subprocess.PIPE, stdout=subprocess.PIPE, text=True
        ) as cluster,
        pytest.MonkeyPatch.context() as patch,
    ):
        if path := cluster.stdout.readline().strip():
            patch.setenv("PATH", path)
        assert path or cluster.wait() == NOT_ON_LOOPBACK
        yield bool(path)


@pytest.fixture(scope="module")
def finished(new_quick_study, has_slurm):
    study = new_quick_study()
    study.snakemake(*(ON_SLURM if has_slurm else ["--resources", "gpu=1"]))
    return study


@pytest.fixture
def submissions(finished, has_slurm):
    """A function that lists SLURM's jobs so far, each as its partition, state, GPUs and memory."""
    if not has_slurm:
        pytest.skip("needs SLURM")
    command = [
        "squeue",
        "--noheader",
        "--states=all",
        "--sort=i",
        "--Format=Partition,State,tres-per-job,MinMemory",
    ]
    return lambda: [row.split() for row in subprocess.check_output(command, text=True).splitlines()]


def test_slurm_gets_short_fits_in_groups_and_the_gpu_job_on_its_partition(submissions):
    jobs = submissions()
    assert [job for job in jobs if job[0] == "gpu"] == [["gpu", "COMPLETED", "gres:gpu:1", "8000M"]]
    assert {tuple(job[:3]) for job in jobs if job[0] != "gpu"} == {("cpu", "COMPLETED", "N/A")}
    # Five short fits together, three other fits, the scores, and seven for the weather.
    assert len(jobs) == 1 + 3 + 1 + 7


def test_slurm_gets_only_the_changed_steps_and_a_cancelled_job_resumes(
    finished, submissions, tmp_path
):
    study, earlier = finished.copy_to(tmp_path), len(submissions())
    study.arguments = ON_SLURM
    study.configure(models={"tree-2": {"settings": {"max_depth": 1}}})
    study.add_line("stalling", stalls=True, minutes_per_fit=2)
    with study.start_until_stalled("fits") as running:
        subprocess.run(["scancel", (study.path / "stalled").read_text()], check=True)
        assert "CANCELLED" in running.communicate()[0]
    assert sorted(job[1] for job in submissions()[earlier:]) == ["CANCELLED", "COMPLETED"]
    assert [fit["size"] for fit in study.fits("generated-friedman", "tree-2")] == [3, 3]

    assert study.run("fits") == {"fit/generated-friedman/stalling"}
    assert len(submissions()) == earlier + 3
    assert len(study.fits("generated-friedman", "stalling")) == 2


def test_every_contestant_is_scored_on_every_case(finished):
    config, scores = finished.config, finished.scores()
    cases = len(config["datasets"]) * len(config["splits"])
    assert scores["model"].value_counts().to_dict() == dict.fromkeys(config["contestants"], cases)
    assert scores[["train_r2", "validation_r2", "cpu_s", "size"]].notna().all(axis=None)
    # Every contestant beats the mean on this easy set.
    assert (scores["validation_r2"] > 0.1).all()
    assert scores.query("model == 'srtool'")["formula"].str.contains("x4").all()
    assert "Generated for this run, not measured" in finished.read("tables.md")
    assert "Scorecard: srtool" in finished.read("tables.md")


def test_evolution_runs_on_tensorflow_without_its_log_noise(finished):
    devices = finished.scores().query("model == 'evolution'")["device"]
    assert devices.str.startswith("TensorFlow on").all()
    (log,) = finished.path.glob("results/logs/fit/generated-friedman/evolution/*")
    assert log.read_text() == ""


def test_the_report_holds_the_tables_and_figures_with_their_captions(finished):
    finished.snakemake("--report", "report.html")
    page = (finished.path / "report.html").read_text(encoding="utf-8")
    figures = list((finished.path / "results/figures").iterdir())
    assert len(figures) >= 4
    for figure in figures:
        assert base64.b64encode(figure.read_bytes()).decode() in page
    assert "tables.html" in page
    assert len(re.findall("Generated for this run", page)) > len(figures)


def test_the_weather_page_holds_the_trials_and_all_four_fits(finished):
    page = finished.read("weather/report.html")
    assert "tree of depth 50" in page and "cycle of 24.0 h" in page
    links = re.findall(r'href="([^"#:]+)"', page)
    assert len(links) == 4
    assert all("<math" in finished.read(f"weather/{link}") for link in links)


def test_publishing_is_explicit_and_replaces_the_old_copy(finished):
    published = finished.path / "results/published"
    assert not published.exists()
    published.mkdir()
    (published / "stale.csv").touch()
    assert finished.run("publish") == {"publish"}
    assert not (published / "stale.csv").exists()
    assert finished.read("published/tables.md") == finished.read("tables.md")
    assert (published / "generalisation.png").exists()
    assert finished.read("published/weather/report.html") == finished.read("weather/report.html")
    provenance = json.loads(finished.read("published/provenance.json"))
    assert provenance["models"]["tree-2"]["settings"]["max_depth"] == 2
    assert finished.plan() == set()


def test_an_edit_to_the_engine_refits_srtool_and_one_to_a_plot_refits_nothing(finished, tmp_path):
    study = finished.copy_to(tmp_path)
    study.edit("srtool/report/__init__.py")
    study.edit("srtool/study/figures.py")
    assert study.plan() == {"score", "weather/report"}

    study.edit("srtool/search/__init__.py")
    jobs = {job for job in study.plan() if not job.startswith("weather/")}
    assert jobs == {"score", "fit/generated-friedman/srtool", "fit/generated-friedman/evolution"}
