"""Hold a job to the GPU that it was given."""

import os
from typing import Any

# SLURM sets the first two, and the usual schedulers all set the last.
ALLOTMENTS = ("SLURM_STEP_GPUS", "SLURM_JOB_GPUS", "CUDA_VISIBLE_DEVICES")


def on_allotted_device(settings: dict[str, Any]) -> dict[str, Any]:
    """The estimator's settings, with `auto` as `gpu`, which fails if the GPU is not seen."""
    if settings.get("backend") != "tensorflow" or settings.get("device", "auto") != "auto":
        return settings
    for name in ALLOTMENTS:
        if os.getenv(name, "") not in ("", "-1", "NoDevFiles"):
            print(f"This job was given a GPU ({name}={os.environ[name]}), and must use it.")
            return settings | {"device": "gpu"}
    return settings
