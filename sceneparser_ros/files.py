"""Writing results so that nothing is lost and no half-written file looks whole."""

import os
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from pathlib import Path

from sceneparser_ros.errors import InputError


@contextmanager
def finished(path: Path) -> Iterator[Path]:
    """A path ending in `.partial` to write to, which becomes `path` if the block succeeds."""
    if path.is_dir():
        raise InputError(f"{path} is a folder, where a file is to be written")
    if path.exists() and (not path.is_file() or path.is_relative_to("/dev")):
        yield path  # a pipe or a device
        return
    path = path.resolve()
    path.parent.mkdir(parents=True, exist_ok=True)
    partial = path.with_name(path.name + ".partial")
    yield partial
    partial.replace(path)


def sync(path: Path) -> None:
    """Wait for the disk, so that a power cut cannot leave a renamed file empty."""
    descriptor = os.open(path, os.O_RDONLY)
    try:
        os.fsync(descriptor)
    finally:
        os.close(descriptor)


def refuse_overwriting(output: Path | None, inputs: Iterable[Path]) -> None:
    if output and output.exists() and any(i.exists() and output.samefile(i) for i in inputs):
        raise InputError(f"{output} is an input, and would be overwritten")
