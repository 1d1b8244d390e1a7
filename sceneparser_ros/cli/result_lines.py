"""A JSON-lines output that loses neither the lines done so far nor good earlier results."""

import json
import logging
from collections import Counter
from collections.abc import Iterator, Sequence
from contextlib import ExitStack, contextmanager
from pathlib import Path
from typing import BinaryIO

from sceneparser_ros.core.files import is_stream, new_partial, real_path, sync
from sceneparser_ros.core.signals import stoppable, uninterrupted

log = logging.getLogger(__name__)

FAILURES = ("failed", "missing")


class ResultLines:
    def __init__(self, file: BinaryIO, path: Path) -> None:
        self._file = file
        self.path = path  # where the lines are
        self.any_failed = False
        self.kept_earlier = False  # known once the file is closed

    def write(self, line: bytes, *, failed: bool = False) -> None:
        self.any_failed |= failed
        self._file.write(line + b"\n")
        self._file.flush()


@contextmanager
def result_lines(path: Path, key: Sequence[str]) -> Iterator[ResultLines]:
    """Lines go to a `.partial` file, which becomes `path` at the end.

    It keeps its own name if the block does not end, or if some lines failed and `path` has good
    ones that would be lost. `key` names the fields that say what a line is the result for.
    """
    if is_stream(path):
        with path.open("ab") as file:
            yield ResultLines(file, path)
        return
    with stoppable(), ExitStack() as stack:
        with uninterrupted():
            partial = new_partial(path)
            stack.callback(_leave_unfinished, partial)
        with partial.open("wb") as file:
            lines = ResultLines(file, partial)
            yield lines
        if lines.any_failed and path.exists():
            lines.kept_earlier = bool(_good_lines(path, key) - _good_lines(partial, key))
        if lines.kept_earlier:
            log.error("%s is kept, since it has good results that this run has not", path)
            return
        sync(partial)
        with uninterrupted():
            partial.replace(real_path(path))
            stack.pop_all()
        lines.path = path


def _leave_unfinished(partial: Path) -> None:
    if partial.stat().st_size:
        log.warning("this run's lines are in %s", partial)
    else:
        partial.unlink()


def _good_lines(path: Path, key: Sequence[str]) -> Counter[str]:
    good: Counter[str] = Counter()
    with path.open("rb") as file:
        for line in filter(bytes.strip, file):
            try:
                record = dict(json.loads(line))
            except (ValueError, TypeError):  # what cannot be read is not known to be a failure
                record = {}
            if record.get("status") not in FAILURES:
                good[repr([record.get(field) for field in key])] += 1
    return good
