"""A user's own file as a dataset. Every contestant gets the same columns of plain numbers."""

from collections.abc import Sequence
from pathlib import Path

import pandas as pd

from srtool.columns import describe_columns
from srtool.study.datasets import encode_target, write_table
from srtool.table import find_column, load_table, select_columns


def convert_table(
    folder: Path, file: Path, target: str, task: str, event: str | None, inputs: Sequence[str]
) -> None:
    """Timestamps become hours, and a categorical column one 0/1 column for each level."""
    table = load_table(file)
    event = event and find_column(table.frame.columns, event)
    selection = select_columns(table.frame, target, inputs, reserved=filter(None, [event]))
    print(*table.notices, *selection.notices, sep="\n")
    frame = table.frame[selection.rows].reset_index(drop=True)
    columns = []
    for column in describe_columns(frame, selection.inputs):
        numbers = pd.Series(column.encode(frame[column.name]), name=column.name)
        levels = [
            (numbers == code).astype(int).rename(f"{column.name}={level}")
            for code, level in enumerate(column.levels)
        ]
        columns += levels or [numbers]
    observed = encode_target(frame, selection.target, task, event)
    write_table(folder, pd.concat(columns, axis=1), observed)
