"""Where `srtool fit` writes."""

import os
import re
from itertools import count
from pathlib import Path

from srtool.atomic import write_text
from srtool.errors import SrtoolError
from srtool.model.document import MAX_BYTES, read_document
from srtool.model.model import Model
from srtool.model.system import System
from srtool.report import check_folder, remove_report

DEFAULT_ROOT = Path("srtool-results")


def check_writable(out: str | None) -> None:
    """Fail before the search rather than after it."""
    folder = DEFAULT_ROOT if out is None else Path(out)
    nearest = next(path for path in (folder, *folder.absolute().parents) if path.exists())
    if not nearest.is_dir():
        raise SrtoolError(f"cannot write to {folder}: {nearest} is a file, not a folder")
    if not os.access(nearest, os.W_OK | os.X_OK):
        raise SrtoolError(f"cannot write to {folder}: permission denied; --out picks another")


def check_result_folder(out: str | None, with_report: bool) -> None:
    """An earlier result may be replaced, but nothing that srtool did not write."""
    check_writable(out)
    if out is not None:
        _check_model(Path(out, "model.json"))
        if with_report:
            check_folder(out)


def save_result(model: Model | System, out: str | None, file: str) -> Path:
    """Write model.json, and return its folder."""
    text = model.to_json()
    name = " ".join(model.states) if isinstance(model, System) else model.target
    folder = _default_folder(name, file, text) if out is None else Path(out)
    if not _holds(folder, text):
        replaces_a_model = (folder / "model.json").exists()
        _check_model(folder / "model.json")
        write_text(folder / "model.json", text)
        if replaces_a_model:
            # It explains the model that was just replaced.
            remove_report(folder)
    return folder


def _check_model(path: Path) -> None:
    if os.path.lexists(path):
        try:
            with path.open("rb") as file:
                read_document(file.read(MAX_BYTES + 1), str(path))
        except (SrtoolError, OSError, RecursionError):
            raise SrtoolError(
                f"{path} is not a model as srtool wrote it; move it, or pick another folder"
            ) from None


def _default_folder(target: str, file: str, text: str) -> Path:
    """A new folder, or the one that already holds this very model."""
    stem = "stdin" if file == "-" else Path(file).name.partition(".")[0]
    name = "-".join(re.findall(r"[^\W_]+", f"{stem[:30]} {target[:30]}")) or "model"
    for number in count(1):
        folder = DEFAULT_ROOT / (name if number == 1 else f"{name}-{number}")
        try:
            folder.mkdir(parents=True)
        except FileExistsError:
            if not _holds(folder, text):
                continue
            try:
                check_folder(folder)
            except SrtoolError:
                continue
        break
    return folder


def _holds(folder: Path, text: str) -> bool:
    path = folder / "model.json"
    return path.is_file() and path.read_text(encoding="utf-8", errors="replace") == text
