"""Reading JSON-lines files into typed records."""

import codecs
from collections.abc import Iterator
from pathlib import Path
from typing import TypeVar

import msgspec

from sceneparser_ros.errors import InputError

Record = TypeVar("Record")
MAX_LINE_BYTES = 64 << 20


def read_lines(path: Path, kind: type[Record]) -> Iterator[Record]:
    """Each line that is not blank. A bad one is named by file, line and field."""
    return (record for _, record in numbered_lines(path, kind))


def numbered_lines(path: Path, kind: type[Record]) -> Iterator[tuple[int, Record]]:
    decode = msgspec.json.Decoder(kind).decode
    with path.open("rb", buffering=1 << 20) as file:
        for number, line in enumerate(iter(lambda: file.readline(MAX_LINE_BYTES), b""), 1):
            line = line.removeprefix(codecs.BOM_UTF8)
            if line and not line.isspace():
                try:
                    yield number, decode(line)
                except (msgspec.DecodeError, UnicodeError, RecursionError) as error:
                    raise InputError(f"{path}:{number}: {_cause(line, error)}") from None


def _cause(line: bytes, error: Exception) -> str:
    if len(line) >= MAX_LINE_BYTES:
        return f"the line is longer than {MAX_LINE_BYTES >> 20} MB"
    if isinstance(error, UnicodeError) or b"\0" in line[:4]:
        return "the file is not UTF-8"
    if line.strip() in (b"[", b"{") or line.startswith(b"[{"):
        return "expected one JSON object on each line, not an array or indented JSON"
    return str(error)
