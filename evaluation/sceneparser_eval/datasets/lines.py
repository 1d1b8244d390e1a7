"""Reading JSON and JSON-lines files into typed records."""

import codecs
import re
from collections.abc import Iterable, Iterator
from pathlib import Path
from typing import TypeVar

import msgspec

from sceneparser_ros.core.errors import InputError

Record = TypeVar("Record")
MAX_LINE_BYTES = 64 << 20


def read_lines(path: Path, kind: type[Record]) -> Iterator[Record]:
    """Each line that is not blank. A bad one is named by file, line and field."""
    return (record for _, record in numbered_lines(path, kind))


def numbered_lines(path: Path, kind: type[Record]) -> Iterator[tuple[int, Record]]:
    return decoded_lines(path, raw_lines(path), kind)


def raw_lines(path: Path) -> Iterator[tuple[int, bytes]]:
    with path.open("rb", buffering=1 << 20) as file:
        for number, line in enumerate(iter(lambda: file.readline(MAX_LINE_BYTES), b""), 1):
            line = line.removeprefix(codecs.BOM_UTF8)
            if line and not line.isspace():
                yield number, line


def decoded_lines(
    path: Path, lines: Iterable[tuple[int, bytes]], kind: type[Record]
) -> Iterator[tuple[int, Record]]:
    decode = msgspec.json.Decoder(kind).decode
    for number, line in lines:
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
    if "trailing characters" in str(error):
        return "expected one JSON object on each line, and a line feed after it"
    return _malformed(line, error)


def _malformed(text: bytes, error: Exception) -> str:
    """The decoder's message, with the text at the byte that it names, such as Python's NaN."""
    place = re.search(r"\(byte (\d+)\)$", str(error))
    found = text[int(place[1]) :][:20].decode(errors="replace") if place else ""
    return f"{error}, at {found!r}" if found else str(error)


def read_document(path: Path, kind: type[Record], what: str) -> Record:
    """A whole file of another tool's, which may write a whole number as 7.0 or "7"."""
    text = path.read_bytes().removeprefix(codecs.BOM_UTF8)
    try:
        return msgspec.json.decode(text, type=kind, strict=False)
    except (msgspec.DecodeError, UnicodeError, RecursionError) as error:
        cause = _malformed(text, error) if text.strip() else "the file is empty"
        raise InputError(f"{path}: not {what} in UTF-8: {cause}") from None
