"""--sdm conda. It downloads gigabytes, so it runs only if SRTOOL_TEST_CONDA is set."""

import os
import shutil

import pytest

pytestmark = pytest.mark.skipif(
    not os.getenv("SRTOOL_TEST_CONDA"), reason="needs conda, a network and SRTOOL_TEST_CONDA=1"
)
WHEREABOUTS = """
    def formula(self):
        import sys

        return f"{sys.prefix} {__file__}"
"""


def run_and_locate(study):
    """The environment and the source file of a job."""
    with (study.path / "srtool/study/contestants/line.py").open("a") as adapter:
        adapter.write(WHEREABOUTS)
    study.add_line("located")
    study.snakemake()
    (dataset,) = (study.path / "results/fits").iterdir()
    return study.fits(dataset.name, "located")[0]["formula"].split()


def test_jobs_run_the_checkouts_code_in_condas_environment(new_tiny_study):
    study = new_tiny_study()
    study.arguments = ["--sdm", "conda"]
    environment, source = run_and_locate(study)
    assert environment.startswith(str(study.path / ".snakemake/conda"))
    assert source.startswith(str(study.path))


def test_the_quick_study_passes_under_a_prefix_that_another_checkout_can_share(
    new_quick_study, new_tiny_study, tmp_path
):
    prefix = tmp_path / "shared/environments"
    quick, tiny = new_quick_study(), new_tiny_study()
    for study in (quick, tiny):
        study.arguments = ["--sdm", "conda", "--conda-prefix", str(prefix)]
        environment, source = run_and_locate(study)
        assert environment.startswith(str(prefix))
        assert source.startswith(str(study.path))
    assert set(quick.scores()["model"]) == set(quick.config["contestants"])
    assert quick.plan() == set()
    shutil.rmtree(prefix)
