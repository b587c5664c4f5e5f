"""A dataset's folder. It holds a table in PMLB's format, or a note that says why there is none."""

from pathlib import Path
from typing import TYPE_CHECKING

from srtool.atomic import replacing
from srtool.errors import SrtoolError

if TYPE_CHECKING:
    import pandas as pd

TABLE = "table.tsv.gz"
MISSING = "missing.txt"


def encode_target(frame: "pd.DataFrame", target: str, task: str, event: str | None) -> "pd.Series":
    """As numbers. A censored time is negative, so a time of 0 is left missing."""
    from pandas.api.types import is_numeric_dtype

    if task == "classification":
        return frame[target].astype("category").cat.codes.astype(float)
    if not is_numeric_dtype(frame[target]):
        raise SrtoolError(f"the target {target!r} holds classes: use config/classification.yaml")
    observed = frame[target].astype(float)
    if task != "regression" and (observed < 0).any():
        raise SrtoolError(f"the target {target!r} has negative values, so it cannot be for {task}")
    if event is None:
        return observed
    if not set(frame[event].dropna()) <= {0, 1}:
        raise SrtoolError(f"the column {event!r} must hold 1 for an event and 0 if it is censored")
    return observed.where(observed > 0) * (2 * frame[event].astype(float) - 1)


def write_table(folder: Path, inputs: "pd.DataFrame", target: "pd.Series") -> None:
    import pandas as pd  # A download needs only the names above, and starts sooner without it.

    # The format reserves the name "target", and pandas numbers a repeated name: target comes first.
    frame = pd.concat([target.rename("target"), inputs], axis=1)
    with replacing(folder / TABLE) as scratch:
        frame.to_csv(scratch, sep="\t", index=False, compression="gzip")
