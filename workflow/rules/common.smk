import json
import os
import re
import runpy
import sys
from functools import cache
from pathlib import Path

import yaml
from snakemake.exceptions import WorkflowError
from snakemake.utils import validate

validate(config, "../schemas/config.schema.yaml")

ROOT = Path(workflow.basedir)
source_files = runpy.run_path(ROOT / "workflow/sources.py")["source_files"]

# Jobs run the checkout whose files are tracked below, whatever copy of srtool is installed.
os.environ.update(
    PYTHONPATH=os.pathsep.join(filter(None, [str(ROOT), os.getenv("PYTHONPATH")])),
    PATH=os.pathsep.join([str(Path(sys.executable).parent), *os.get_exec_path()]),
)


def read_datasets():
    checksums = yaml.safe_load((ROOT / "config/pmlb_checksums.yaml").read_text())
    datasets = {}
    for entry in config["datasets"]:
        entry = {"name": entry} if isinstance(entry, str) else dict(entry)
        if entry["name"] in datasets:
            raise WorkflowError(f"The dataset {entry['name']} is listed twice.")
        if "file" not in entry and "formula" not in entry:
            entry.setdefault("sha256", checksums.get(entry["name"], []))
        datasets[entry["name"]] = entry
    return datasets


def read_models():
    models = {}
    for name in config.get("contestants", config["models"]):
        if name not in config["models"]:
            raise WorkflowError(f"The contestant {name} has no entry under models.")
        model = config["models"][name]
        if model["family"] not in config["families"]:
            raise WorkflowError(f"The family of {name} has no entry under families.")
        if not (ROOT / "srtool/study/contestants" / f"{model['adapter']}.py").exists():
            raise WorkflowError(f"The adapter of {name} is not in srtool/study/contestants.")
        splits = sorted(set(model.get("splits", config["splits"])) & set(config["splits"]))
        if not splits:
            raise WorkflowError(f"None of the splits of {name} is among the study's splits.")
        models[name] = {**model, "splits": splits}
    if not set.intersection(*(set(model["splits"]) for model in models.values())):
        raise WorkflowError("The contestants have no split in common.")
    return models


DATASETS = read_datasets()
MODELS = read_models()


def one_of(names):
    """A wildcard constraint."""
    return "|".join(map(re.escape, names)) or "(?!)"


def as_json(value):
    return json.dumps(value, sort_keys=True)


@cache
def sources(*modules):
    return [os.path.relpath(path) for path in source_files(ROOT, *modules)]


def dataset_folder(name):
    return f"results/datasets/{name}"


def is_missing(name):
    return Path(dataset_folder(name), "missing.txt").exists()


def after_downloads(wildcards):
    """An input function that has Snakemake plan its job again once the downloads are over.

    Without it, a job downstream of the scores would rerun for a set that stays missing.
    A dry run plans as though every untried download will succeed.
    """
    if not workflow.dryrun:
        for name in DATASETS:
            checkpoints.download.get(dataset=name)
    return []


def obtained_datasets(wildcards):
    after_downloads(wildcards)
    return [name for name in DATASETS if not is_missing(name)]


@cache
def retry_if_missing(name):
    """Do what --forcerun would. Nothing depends on a set that stays missing, so no more reruns."""
    # --report builds the same graph with no executor, and must find it up to date.
    if workflow.is_main_process and workflow.executor_plugin and is_missing(name):
        workflow.dag.forcefiles.add(dataset_folder(name))


def download_inputs(wildcards):
    retry_if_missing(wildcards.dataset)
    # A PMLB table is fixed by its checksum, so it does not depend on the code that fetches it.
    entry = DATASETS[wildcards.dataset]
    if "file" in entry:
        return [entry["file"], *sources("srtool.study.own_table")]
    return sources("srtool.study.generate") if "formula" in entry else []


def pmlb_source(wildcards, output):
    # Snakemake does not track a params function that takes `output`: a new mirror reruns nothing.
    return as_json({"pmlb_dir": config["pmlb_dir"], **config["download"]})


def fit_sources(wildcards):
    adapter = MODELS[wildcards.model]["adapter"]
    return sources("srtool.study.fits", f"srtool.study.contestants.{adapter}")


def fit_runtime(wildcards):
    model = MODELS[wildcards.model]
    return 5 + model["minutes_per_fit"] * len(model["splits"])


def all_fits(wildcards):
    return expand(rules.fit.output[0], dataset=obtained_datasets(wildcards), model=MODELS)


def describe_dataset(entry):
    if "file" in entry:
        friedman = False
    elif "formula" in entry:
        friedman = entry["formula"].startswith("friedman")
    else:
        friedman = "_fri" in entry["name"]
    return {"group": "friedman" if friedman else "other", "generated": "formula" in entry}


def study_plan(wildcards):
    return json.dumps(
        {
            "datasets": {name: describe_dataset(entry) for name, entry in DATASETS.items()},
            "models": {name: config["families"][m["family"]] for name, m in MODELS.items()},
            "scorecard": config["scorecard"],
        }
    )


def reported(path, category):
    """Show a file in --report, with the caption that shares its name."""
    name = Path(path).stem
    return report(
        path,
        caption=f"../report/{name}.rst",
        category=category,
        labels={"Name": Path(path).name},
    )


wildcard_constraints:
    dataset=one_of(DATASETS),
