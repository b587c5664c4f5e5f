import subprocess
import sys

import pytest

from srtool.study import digests
from srtool.study.digests import CHECKOUT, declared_packages, method_digest, source_files
from srtool.study.records import keep, read_kept


def test_an_adapters_packages_are_read_without_importing_it():
    assert declared_packages("qlattice") == ["feyn"]
    assert {"numba", "tensorflow"} < set(declared_packages("srtool_tensorflow"))


@pytest.mark.parametrize("adapter", ["scikit_learn", "blend", "qlattice", "operon", "ebm"])
def test_a_peer_depends_on_adapters_alone(adapter):
    files = source_files(f"srtool.study.contestants.{adapter}")
    assert {file.parent.name for file in files} == {"contestants"}


def test_cox_regression_depends_on_no_search():
    files = source_files("srtool.study.contestants.cox")
    assert {file.parent.name for file in files} == {"contestants", "likelihoods"}


def test_srtools_digest_covers_all_that_python_loads():
    module = "srtool.study.contestants.srtool"
    script = f"import sys, {module}\nfor m in sys.modules.values(): print(vars(m).get('__file__'))"
    loaded = subprocess.check_output([sys.executable, "-c", script], cwd=CHECKOUT, text=True)
    ours = set(CHECKOUT.glob("srtool/**/*.py")) & set(map(CHECKOUT.joinpath, loaded.splitlines()))
    uncovered = set(filter(digests._computes, ours)) - source_files(module)
    assert len(ours) > 10 and uncovered <= {CHECKOUT / "srtool/study/__init__.py"}


@pytest.mark.parametrize(
    ("source", "same"),
    [
        ('"""Words."""\ndef f(x: int) -> int:\n    "More."\n    return (x\n + 0)  # Why.', True),
        ("def f(x): return x + 1", False),
        ("def f(x): return x + 0.0", False),
        ("def f(x): return x + False", False),
        ("def f(x): return x - 0", False),
    ],
)
def test_code_is_known_by_its_behaviour(tmp_path, source, same):
    (tmp_path / "a.py").write_text("def f(x): return x + 0")
    (tmp_path / "b.py").write_text(source)
    assert (len(set(map(digests.file_digest, tmp_path.iterdir()))) == 1) == same


@pytest.mark.parametrize(
    "file", sorted(CHECKOUT.glob("results/records/*.jsonl")), ids=lambda f: f.stem
)
def test_the_peers_kept_records_still_stand(file):
    """They took hours. After a real change to a peer, publish again or delete its lines."""
    yaml, utils = pytest.importorskip("yaml"), pytest.importorskip("snakemake.utils")
    config = yaml.safe_load((CHECKOUT / "config/config.yaml").read_bytes())
    track = CHECKOUT / "config" / f"{file.stem.replace('regression', 'published')}.yaml"
    utils.update_config(config, yaml.safe_load(track.read_bytes()))
    for name, method in {(record["model"], record["method"]) for record in read_kept(file)}:
        adapter, settings = (
            config["models"][name]["adapter"],
            config["models"][name].get("settings", {}),
        )
        if not adapter.startswith("srtool"):
            assert method == method_digest(
                config["task"], config["training_size"], adapter, settings
            ), name


def test_keeping_replaces_a_fit_and_loses_no_other(tmp_path):
    old, other = ({"model": model, "dataset": "d", "split": 0, "size": 1} for model in "ab")
    keep([other, old], tmp_path / "kept")
    keep([old | {"size": 2, "file": "/somewhere"}], tmp_path / "kept")
    assert read_kept(tmp_path / "kept") == [old | {"size": 2}, other]
