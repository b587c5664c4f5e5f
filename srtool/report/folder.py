"""A report replaces only files that srtool wrote."""

import json
import os
from pathlib import Path

from srtool.errors import SrtoolError

PAGE, NUMBERS = "report.html", "report.json"
# Every version has written these.
_SIGNATURE = b"<footer>\n  Made by srtool "
_KEYS = {"target", "formula", "guards", "findings", "cautions", "assumptions"}
_SYSTEM_KEYS = {"states", "equations", "fixed_points", "shares", "front"}


def check_folder(folder: str | os.PathLike[str]) -> None:
    """Raise unless a report can be written there without the loss of someone's own file."""
    for path in (Path(folder, PAGE), Path(folder, NUMBERS)):
        if os.path.lexists(path) and not _is_a_report(path):
            raise SrtoolError(f"{path} was not written by srtool; move it, or pick another folder")


def remove_report(folder: str | os.PathLike[str]) -> None:
    for path in (Path(folder, PAGE), Path(folder, NUMBERS)):
        if _is_a_report(path):
            path.unlink()


def _is_a_report(path: Path) -> bool:
    if not path.is_file():
        return False
    if path.name == PAGE:
        return _SIGNATURE in path.read_bytes().replace(b"\r", b"")
    try:
        keys = json.loads(path.read_bytes()).keys()
        return keys >= _KEYS or keys >= _SYSTEM_KEYS
    except (ValueError, AttributeError):
        return False
