"""Throwaway checkouts in which Snakemake really runs."""

import os
import re
import shutil
import subprocess
import sys
import time
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
import yaml

from srtool.study.records import read_job

ROOT = Path(__file__).parents[2]
PARTS = ["Snakefile", "config", "envs", "examples", "profiles", "srtool", "workflow"]
PARTS += ["pyproject.toml", "README.md", "LICENSE"]  # pip reads these for a conda environment
# A job is named after its log, less the splits and the digest of a fit.
JOB = r"log: results/(?:\S+/)?logs/(\S+?)(?:/[\d-]+\.\w+)?\.log"
# A contestant that starts at once. It can stall in its second split, until it is killed.
LINE_ADAPTER = """
import os
import time
from pathlib import Path

import numpy as np

from srtool.study.contestants import Contestant


class Adapter(Contestant):
    packages = ("toy",)

    def fit(self, inputs, target):
        if self.settings.get("stalls") and self.seed == 1 and not Path("stalled").exists():
            Path("stalling").write_text(os.getenv("SLURM_JOB_ID", ""))
            Path("stalling").rename("stalled")
            time.sleep(600)
        self.line = np.polynomial.Polynomial.fit(inputs[:, 0], target, self.size() - 1)

    def predict(self, inputs):
        return self.line(inputs[:, 0])

    def size(self):
        return self.settings.get("constants", 2)
"""


class Checkout:
    def __init__(self, path):
        self.path = path
        self.arguments = []

    @classmethod
    def create(cls, path):
        pytest.importorskip("snakemake")
        for part in PARTS:
            # Times and __pycache__ are copied too, so that compiled kernels stay valid.
            copy = shutil.copytree if (ROOT / part).is_dir() else shutil.copy2
            copy(ROOT / part, path / part)
        for adapter in ("line", "other"):
            (path / f"srtool/study/contestants/{adapter}.py").write_text(LINE_ADAPTER)
        checkout = cls(path)
        checkout.install_toy("1.0")
        return checkout

    def install_toy(self, version):
        (self.path / "toy.dist-info").mkdir(exist_ok=True)
        (self.path / "toy.dist-info/METADATA").write_text(f"Name: toy\nVersion: {version}\n")

    def copy_to(self, path):
        return Checkout(Path(shutil.copytree(self.path, path / "checkout")))

    def configure(self, **changes):
        """Change the config that runs in this checkout use, as a further --configfile would."""
        from snakemake.utils import update_config

        config = self.config
        update_config(config, changes)
        (self.path / "test.yaml").write_text(yaml.safe_dump(config))

    @property
    def config(self):
        file = self.path / "test.yaml"
        return yaml.safe_load(file.read_text()) if file.exists() else {}

    def add_line(self, name, stalls=False, **entry):
        entry = {"family": "linear", "adapter": "line", "settings": {"stalls": stalls}} | entry
        self.configure(contestants=[*self.config["contestants"], name], models={name: entry})

    def add_to_mirror(self, name):
        x = np.random.default_rng(len(name)).normal(size=(60, 3))
        frame = pd.DataFrame({"a": x[:, 0], "b": x[:, 1], "target": x @ [2, 1, 0.3]})
        (self.path / "mirror" / name).mkdir(parents=True)
        frame.to_csv(self.path / "mirror" / name / f"{name}.tsv.gz", sep="\t", index=False)

    def edit(self, file, text="EDITED = True"):
        """Add a line, and leave the modification time as it was."""
        before = (self.path / file).stat()
        with (self.path / file).open("a") as source:
            source.write(text + "\n")
        os.utime(self.path / file, ns=(before.st_atime_ns, before.st_mtime_ns))

    def start(self, *arguments):
        config = ["--configfile", "test.yaml"] * bool(self.config)
        return subprocess.Popen(
            [sys.executable, "-m", "snakemake", *arguments, *self.arguments, *config, "--cores=2"],
            cwd=self.path,
            # Earlier tests may have opened TensorFlow, and the jobs must set it up themselves.
            env={name: value for name, value in os.environ.items() if not name.startswith("TF_")},
            stdout=subprocess.PIPE,
            stderr=subprocess.STDOUT,
            text=True,
            start_new_session=True,
        )

    def start_until_stalled(self, *arguments):
        running = self.start(*arguments)
        while not (self.path / "stalled").exists():
            assert running.poll() is None, running.communicate()[0]
            time.sleep(0.1)
        return running

    def snakemake(self, *arguments, fails=False):
        running = self.start(*arguments)
        output, _ = running.communicate(timeout=1800)
        assert bool(running.returncode) == fails, output
        return output

    def run(self, *arguments):
        """The jobs that Snakemake starts, named after their logs."""
        return set(re.findall(JOB, self.snakemake(*arguments)))

    def plan(self, *arguments):
        return self.run(*arguments, "--dry-run")

    def fits(self, dataset, model):
        """The records of the latest job."""
        files = (self.path / "results/fits" / dataset / model).glob("*.json")
        return read_job(max(files, key=os.path.getmtime))

    def read(self, file):
        return (self.path / "results" / file).read_text(encoding="utf-8")

    def scores(self):
        return pd.read_csv(self.path / "results/scores.csv")


@pytest.fixture(scope="session")
def new_checkout(tmp_path_factory):
    return lambda: Checkout.create(tmp_path_factory.mktemp("checkout"))


@pytest.fixture(scope="session")
def new_tiny_study(new_checkout):
    def create():
        checkout = new_checkout()
        checkout.add_to_mirror("first")
        checkout.configure(
            pmlb_dir="mirror",
            datasets=["first"],
            training_size=30,
            splits=[0, 1],
            contestants=[],
            weather=None,
        )
        checkout.add_line("line")
        checkout.add_line("other", adapter="other")
        return checkout

    return create


@pytest.fixture(scope="session")
def new_quick_study(new_checkout):
    """config/quick.yaml, with every rule and contestant but less for each to do."""

    def create():
        study = new_checkout()
        quick = yaml.safe_load((study.path / "config/quick.yaml").read_text())
        weather = pd.read_csv(study.path / "examples/weather.csv")
        weather[4000:4240].to_csv(study.path / "ten_days.csv", index=False)
        study.configure(**quick)
        study.configure(
            datasets=quick["datasets"][:1],
            training_size=100,
            models={
                "srtool": {"settings": {"effort": "quick"}},
                # The test cluster's GPU is a stand-in.
                "evolution": {"settings": {"population": 24, "generations": 4, "device": "cpu"}},
                "operon": {"settings": {"max_evaluations": 20_000}},
                "ebm-light": {"settings": {"outer_bags": 1}},
            },
            # The contestant runs TensorFlow, which takes long to start.
            weather={
                "file": "ten_days.csv",
                "searches": {"evolution": {"backend": "cpu"}},
            },
        )
        return study

    return create
