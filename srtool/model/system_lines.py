"""A system as text for the terminal, and as the object that `--json` prints."""

from typing import Any

from srtool.formula.printing.text import printable
from srtool.model.estimate_lines import Table, plain_table, table_lines
from srtool.model.plain_data import named_constants, to_plain
from srtool.model.system import System


def heading_lines(system: System) -> list[str]:
    states = [name + " (hidden)" * (name in system.hidden) for name in system.states]
    time = system.time.name + " (rates are per hour)" * (system.time.kind == "time")
    runs = f" in {len(system.runs)} runs by {system.by}" if system.by else ""
    return [
        f"States: {', '.join(states)}",
        *[f"Driven by: {', '.join(system.drives)}"] * bool(system.drives),
        f"Time:   {time}, with {system.measurements:,} measurements{runs}",
    ]


def score_lines(system: System) -> list[str]:
    entry = system.entry
    held_out = (
        ""
        if entry.validation_r2 is None
        else f", and {_r2(entry.validation_r2)} on held-out stretches"
    )
    return [
        f"R² of the simulation: {_r2(entry.train_r2)} on all measurements{held_out}",
        f"Sum of squared errors: {entry.squared_error:.5g}",
    ]


def system_tables(system: System) -> list[Table]:
    rows = tuple(
        (
            f"{'* ' * (entry is system.entry)}{entry.rates.size}",
            _r2(entry.train_r2),
            _r2(entry.validation_r2),
        )
        for entry in system.front
    )
    front = Table(
        "Other sizes (* is chosen; --size picks another)", ("constants", "R²", "held-out R²"), rows
    )
    return [plain_table("Constants", system.entry.estimates, {}), *[front] * (len(rows) > 1)]


def system_lines(system: System) -> list[str]:
    blocks = [
        heading_lines(system),
        system.equations,
        score_lines(system),
        table_lines(system_tables(system)),
    ]
    return [printable(line) for block in blocks for line in ("", *block)][1:]


def system_object(system: System) -> dict[str, Any]:
    entry = system.entry
    result = {
        "states": system.states,
        "hidden": system.hidden,
        "time": system.time.name,
        "inputs": list(system.drives),
        "formula": "; ".join(system.equations),
        "equations": system.equations,
        "parameters": system.n_constants,
        "constants": named_constants(entry.rates),
        "estimates": entry.estimates,
        "starts": [
            {
                "run": run.label,
                "time": run.first,
                "state": dict(zip(system.states, start, strict=True)),
            }
            for run, start in zip(system.runs, entry.starts, strict=True)
        ],
        "squared_error": entry.squared_error,
        "train_r2": entry.train_r2,
        "validation_r2": entry.validation_r2,
        "front": [
            {
                "size": own.rates.size,
                "train_r2": own.train_r2,
                "validation_r2": own.validation_r2,
                "equations": system.with_size(own.rates.size).equations,
            }
            for own in system.front
        ],
        "notices": system.notices,
    }
    return to_plain(result, not_finite=lambda _: None)


def _r2(value: float | None) -> str:
    return "-" if value is None else f"{value:.4f}" if value > -10 else "below -10"
