"""A path or standard input as bytes that can be read twice, and the text encoding of those."""

import gzip
import os
import sys
import tempfile
import zlib
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from typing import IO, cast

import charset_normalizer

from srtool.errors import SrtoolError
from srtool.table import limits

_CHUNK = 1 << 20
# With more to choose from, a header's W/m² is taken for Japanese.
_ENCODINGS = ["utf_8", "utf_16", "utf_32", "cp1252"]
_TELLING_BYTES = 32 * _CHUNK


@contextmanager
def open_bytes(source: str | os.PathLike[str]) -> Iterator[IO[bytes]]:
    """The source's content, decompressed. What comes through a pipe waits in a temporary file."""
    with ExitStack() as stack:
        piped = source == "-"
        stream: IO[bytes] = sys.stdin.buffer if piped else stack.enter_context(open(source, "rb"))
        if piped or not stream.seekable():
            spool = stack.enter_context(tempfile.TemporaryFile())
            spool.writelines(_chunks(stream))
            stream = spool
        limits.check_limit(stream.seek(0, os.SEEK_END), limits.MAX_BYTES, "bytes")
        if first_bytes(stream).startswith(b"\x1f\x8b"):
            stream = cast(IO[bytes], stack.enter_context(gzip.GzipFile(fileobj=stream, mode="rb")))
        try:
            yield stream
        except (EOFError, zlib.error, gzip.BadGzipFile):
            raise SrtoolError("the gzip data is damaged or cut short") from None


def first_bytes(stream: IO[bytes]) -> bytes:
    stream.seek(0)
    start = stream.read(32)
    stream.seek(0)
    return start


def unpacked(stream: IO[bytes], limit: int) -> IO[bytes]:
    """A plain file, for formats that are read out of order."""
    if not isinstance(stream, gzip.GzipFile):
        return stream
    spool = tempfile.TemporaryFile()  # noqa: SIM115  (it lives as long as its reader)
    spool.writelines(_chunks(stream, limit))
    spool.seek(0)
    return spool


def count_lines(stream: IO[bytes]) -> int:
    """One quick pass, which refuses a file past the limits before any of it is parsed."""
    lines = unbroken = 0
    for chunk in _chunks(stream):
        breaks = chunk.count(b"\n") or chunk.count(b"\r")
        lines += breaks
        unbroken = 0 if breaks else unbroken + len(chunk)
        limits.check_limit(lines, limits.MAX_ROWS, "rows")
        limits.check_limit(unbroken, limits.MAX_LINE_BYTES, "bytes in a line")
    return lines + 1


def detect_encoding(stream: IO[bytes], legacy: str | None) -> str:
    """Unicode, or else the `legacy` encoding that the user gave for an earlier file."""
    stream.seek(0)
    start = stream.read(_TELLING_BYTES)
    whole_lines = start.rpartition(b"\n")[0] if stream.read(1) else start
    # A table is mostly signs and digits, which the library would count as a mess.
    matches = charset_normalizer.from_bytes(
        whole_lines, cp_isolation=_ENCODINGS, threshold=10.0, preemptive_behaviour=False
    )
    match = min(matches, key=lambda m: m.encoding == "cp1252", default=None)  # it fits any bytes
    if legacy and (match is None or match.encoding == "cp1252"):
        return legacy
    if match is None:
        raise SrtoolError("this is not a text table, or its encoding needs --encoding")
    return "utf_8" if match.encoding == "ascii" else match.encoding


def _chunks(stream: IO[bytes], limit: int | None = None) -> Iterator[bytes]:
    size = 0
    while chunk := stream.read(_CHUNK):
        size += len(chunk)
        limits.check_limit(size, limit or limits.MAX_BYTES, "bytes, unpacked")
        yield chunk
