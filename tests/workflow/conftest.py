"""Throwaway checkouts in which Snakemake really runs."""

import os
import re
import shutil
import subprocess
import sys
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
import yaml

ROOT = Path(__file__).parents[2]
PARTS = ["Snakefile", "config", "envs", "examples", "profiles", "srtool", "workflow"]


class Checkout:
    def __init__(self, path):
        self.path = path

    @classmethod
    def create(cls, path):
        pytest.importorskip("snakemake")
        for part in PARTS:
            # Times and __pycache__ are copied too, so that compiled kernels stay valid.
            copy = shutil.copytree if (ROOT / part).is_dir() else shutil.copy2
            copy(ROOT / part, path / part)
        return cls(path)

    def copy_to(self, path):
        return Checkout(Path(shutil.copytree(self.path, path / "checkout")))

    def configure(self, **config):
        """Change the config that runs in this checkout use."""
        file = self.path / "test.yaml"
        before = yaml.safe_load(file.read_text()) if file.exists() else {}
        file.write_text(yaml.safe_dump(before | config))

    def add_to_mirror(self, name):
        x = np.random.default_rng(len(name)).normal(size=(60, 3))
        frame = pd.DataFrame({"a": x[:, 0], "b": x[:, 1], "target": x @ [2, 1, 0.3]})
        (self.path / "mirror" / name).mkdir(parents=True)
        frame.to_csv(self.path / "mirror" / name / f"{name}.tsv.gz", sep="\t", index=False)

    def edit(self, file):
        with (self.path / file).open("a") as source:
            source.write("# An edit.\n")

    def command(self, *arguments):
        config = ["--configfile", "test.yaml"] * (self.path / "test.yaml").exists()
        return [sys.executable, "-m", "snakemake", *arguments, *config, "--cores", "2"]

    def snakemake(self, *arguments, fails=False):
        done = subprocess.run(
            self.command(*arguments),
            cwd=self.path,
            # Earlier tests may have opened TensorFlow, and the jobs must set it up themselves.
            env={name: value for name, value in os.environ.items() if not name.startswith("TF_")},
            stdout=subprocess.PIPE,
            stderr=subprocess.STDOUT,
            text=True,
            timeout=900,
        )
        assert bool(done.returncode) == fails, done.stdout
        return done.stdout

    def run(self, *arguments):
        """The jobs that Snakemake starts, named after their logs."""
        return set(re.findall(r"log: results/logs/(\S+)\.log", self.snakemake(*arguments)))

    def plan(self):
        return self.run("--dry-run")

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
            contestants=["lasso-0.1", "tree-2"],
            weather=None,
        )
        return checkout

    return create
