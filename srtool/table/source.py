"""A path or standard input as bytes that can be read twice, and the text encoding of those."""

import gzip
import os
import re
import sys
import tempfile
import zlib
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass
from typing import IO, cast

import charset_normalizer

from srtool.errors import SrtoolError
from srtool.table import limits

_CHUNK = 1 << 20
# The first two of each list are the usual ones.
_ENCODINGS = ["utf_8", "cp1252", "cp1251", "cp932", "gb18030"]
_WIDE_ENCODINGS = ["utf_32", "utf_16", "utf_16_le", "utf_16_be"]
_SAMPLE_BYTES = 20_000
_BEYOND_ASCII = re.compile(rb"[\x80-\xff]")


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
    start = stream.read(8)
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


@dataclass
class Survey:
    lines: int
    sample: bytes  # the lines that tell encodings apart
    encodings: list[str]  # those that the text may be in


def survey_text(stream: IO[bytes]) -> Survey:
    """One quick pass, which refuses a file past the limits before any of it is parsed."""
    lines = unbroken = 0
    sample = start = b""
    for chunk in _chunks(stream):
        breaks = chunk.count(b"\n") or chunk.count(b"\r")
        lines += breaks
        unbroken = 0 if breaks else unbroken + len(chunk)
        limits.check_limit(lines, limits.MAX_ROWS, "rows")
        limits.check_limit(unbroken, limits.MAX_LINE_BYTES, "bytes in a line")
        if len(sample) < _SAMPLE_BYTES and not chunk.isascii():
            # A chunk's first and last lines may be cut in the middle of a character.
            whole = chunk.splitlines()[bool(start) : -1 if len(chunk) == _CHUNK else None]
            sample += b"\n".join([*filter(_BEYOND_ASCII.search, whole)][:200]) + b"\n"
        start = start or chunk[:_SAMPLE_BYTES]
    if start.count(b"\0") > len(start) / 5:
        return Survey(lines + 1, start, _WIDE_ENCODINGS)
    # Other scripts have whole words beyond ASCII; Western text has an accent or a sign at a time.
    has_words = re.search(rb"[\x80-\xff]{4}", sample)
    return Survey(lines + 1, sample, _ENCODINGS if has_words else _ENCODINGS[:2])


def detect_encoding(survey: Survey) -> str:
    allowed = survey.encodings
    matches = charset_normalizer.from_bytes(survey.sample, cp_isolation=allowed, threshold=10.0)
    # A header's few odd characters say little, so the usual encodings win unless they give a mess.
    plausible = [
        encoding
        for match in matches
        for encoding in match.could_be_from_charset
        if encoding in allowed and (encoding != "cp1252" or match.chaos < 0.5 or len(matches) == 1)
    ]
    if not plausible:
        raise SrtoolError("this is not a text table, or its encoding needs --encoding")
    return next((usual for usual in allowed[:2] if usual in plausible), plausible[0])


def _chunks(stream: IO[bytes], limit: int | None = None) -> Iterator[bytes]:
    size = 0
    while chunk := stream.read(_CHUNK):
        size += len(chunk)
        limits.check_limit(size, limit or limits.MAX_BYTES, "bytes, unpacked")
        yield chunk
