"""The text of a model file: readable JSON with a format version and a checksum."""

import hashlib
import json
from typing import Any

from srtool.errors import SrtoolError

FORMAT = "srtool model"
VERSION = 3
MAX_BYTES = 32 * 2**20
LINE_WIDTH = 100


def document_text(content: dict[str, Any]) -> str:
    document = {"format": FORMAT, "version": VERSION, **content}
    document["checksum"] = checksum(document)
    # A lone surrogate in a name has no UTF-8 form, but its escape is valid JSON.
    data = (_layout(document, "") + "\n").encode("utf-8", "backslashreplace")
    if len(data) > MAX_BYTES:
        raise SrtoolError(f"the model cannot be saved: it is over {MAX_BYTES >> 20} MB")
    return data.decode("utf-8")


def checksum(document: dict[str, Any]) -> str:
    """Covers the content, so line ends and indentation may change."""
    content = {key: value for key, value in document.items() if key != "checksum"}
    text = json.dumps(content, sort_keys=True, separators=(",", ":"))
    return "sha256:" + hashlib.sha256(text.encode("ascii")).hexdigest()


def read_document(data: bytes, name: str) -> dict[str, Any]:
    """The content of a whole and unedited file, of any version up to this one."""
    if len(data) > MAX_BYTES:
        raise SrtoolError(f"{name} is over the limit of {MAX_BYTES >> 20} MB for a model file")
    if not data.strip():
        raise SrtoolError(f"{name} is empty, so it holds no model")
    try:
        document = json.loads(data)
    except ValueError:
        if FORMAT.encode() in data[:200]:
            raise SrtoolError(f"{name} is truncated or damaged: it is not valid JSON") from None
        document = None
    if not isinstance(document, dict) or document.get("format") != FORMAT:
        raise SrtoolError(f"{name} is not an srtool model file")
    version = document.get("version")
    if type(version) is not int or version < 1:
        raise SrtoolError(f"{name} is not a valid model file: it has no format version")
    if version > VERSION:
        raise SrtoolError(
            f"{name} has format version {version}, which is newer than this srtool reads"
            f" ({VERSION}); upgrade srtool"
        )
    if document.get("checksum") != checksum(document):
        raise SrtoolError(f"{name} was edited or damaged after it was saved: its checksum is wrong")
    return document


def _layout(value: Any, indent: str) -> str:
    """JSON that breaks only what does not fit on a line, and never a flat record or list."""
    line = json.dumps(value, ensure_ascii=False, allow_nan=False)
    parts = value.values() if isinstance(value, dict) else value if isinstance(value, list) else ()
    if len(indent) + len(line) <= LINE_WIDTH or not any(isinstance(p, dict | list) for p in parts):
        return line
    inner = indent + "  "
    items = [_layout(part, inner) for part in parts]
    if isinstance(value, dict):
        items = [f"{_layout(key, inner)}: {item}" for key, item in zip(value, items, strict=True)]
    return f"{line[0]}\n{inner}" + f",\n{inner}".join(items) + f"\n{indent}{line[-1]}"
