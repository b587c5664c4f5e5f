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
os.environ["PYTHONPATH"] = os.pathsep.join(filter(None, [str(ROOT), os.getenv("PYTHONPATH")]))
os.environ["PATH"] = os.pathsep.join([str(Path(sys.executable).parent), os.environ["PATH"]])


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
        splits = sorted(set(model.get("splits", config["splits"])) & set(config["splits"]))
        if not splits:
            raise WorkflowError(f"None of the splits of {name} is among the study's splits.")
        models[name] = {**model, "splits": splits}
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


wildcard_constraints:
    dataset=one_of(DATASETS),
