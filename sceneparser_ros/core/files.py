"""Writing results so that nothing is lost and no half-written file looks whole."""

import json
import os
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

from sceneparser_ros.core.errors import InputError, ModelError

_DESCRIPTOR_FOLDERS = (Path("/dev"), Path("/dev/fd"), Path("/proc/self/fd"))


def is_stream(path: Path) -> bool:
    """A pipe, a device, or a name such as /dev/stdout. These are written in place."""
    if not path.exists() or path.is_dir():
        return False
    return not path.is_file() or path.parent in _DESCRIPTOR_FOLDERS


def holds_data(path: Path) -> bool:
    return path.is_file() and not is_stream(path) and path.stat().st_size > 0


def real_path(path: Path) -> Path:
    """Unlike `Path.resolve`, this never raises on a loop of links."""
    return Path(os.path.realpath(path))


def refuse_folder(path: Path) -> None:
    if path.is_dir():
        raise InputError(f"{path} is a folder, where a file is to be written")


def new_partial(path: Path) -> Path:
    """Create `NAME.partial`, or else `NAME.2.partial` and so on: one that exists is somebody's."""
    refuse_folder(path)
    path = real_path(path)
    path.parent.mkdir(parents=True, exist_ok=True)
    partial = path.with_name(f"{path.name}.partial")
    number = 1
    while True:
        try:
            partial.touch(exist_ok=False)
            return partial
        except FileExistsError:
            number += 1
            partial = path.with_name(f"{path.name}.{number}.partial")


@contextmanager
def finished(path: Path) -> Iterator[Path]:
    """A path ending in `.partial` to write to, which becomes `path` if the block succeeds."""
    if is_stream(path):
        yield path
        return
    partial = new_partial(path)
    try:
        yield partial
        partial.replace(real_path(path))
    except BaseException:
        partial.unlink(missing_ok=True)
        raise


def sync(path: Path) -> None:
    """Wait for the disk, so that a power cut cannot leave a renamed file empty."""
    descriptor = os.open(path, os.O_RDONLY)
    try:
        os.fsync(descriptor)
    finally:
        os.close(descriptor)


def _identity(path: Path) -> tuple[int, int] | Path:
    """The same for all the names of one file, by symbolic or hard links."""
    if not path.exists():
        return real_path(path)
    status = path.stat()
    return status.st_dev, status.st_ino


def refuse_overwriting(outputs: Iterable[Path | None], inputs: Iterable[Path | None]) -> None:
    written = {_identity(output): output for output in outputs if output}
    if not written:
        return
    for source in filter(None, inputs):
        if output := written.get(_identity(source)):
            raise InputError(f"{output} is an input, and would be overwritten")


def refuse_clashes(files: Iterable[Path | None], folders: Iterable[Path | None] = ()) -> None:
    """Each output needs a place of its own, and no file may stand where it needs a folder."""
    written = [file for file in files if file and not is_stream(file)]
    made = [folder for folder in folders if folder]
    seen = set()
    for output in (*written, *made):
        if _identity(output) in seen:
            raise InputError(f"{output} is named for two outputs; one would overwrite the other")
        seen.add(_identity(output))
    for file in written:
        refuse_folder(file)
    places = {real_path(file) for file in written}
    for folder in (*(real_path(file).parent for file in written), *map(real_path, made)):
        for parent in (folder, *folder.parents):
            if parent in places or (parent.exists() and not parent.is_dir()):
                raise InputError(f"{parent} is a file, where an output needs a folder")


def read_json(path: Path, *, required: bool = True) -> dict[str, Any]:
    """One of a model's files."""
    if not required and not path.exists():
        return {}
    try:
        return dict(json.loads(path.read_bytes()))
    except (OSError, ValueError, TypeError) as error:
        raise ModelError(f"{path}: {getattr(error, 'strerror', error)}") from None
