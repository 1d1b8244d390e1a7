"""The frames of the files and folders that a user names."""

import logging
from collections.abc import Callable, Iterable, Iterator
from itertools import islice, takewhile
from pathlib import Path

from sceneparser_ros.core.config import PipelineConfig
from sceneparser_ros.core.errors import InputError
from sceneparser_ros.core.frame import Frame
from sceneparser_ros.sensors.images import IMAGE_SUFFIXES, read_image
from sceneparser_ros.sensors.selection import Selection
from sceneparser_ros.sensors.videos import VIDEO_SUFFIXES, count_frames, read_video

log = logging.getLogger(__name__)

# Photographs that we cannot read. Unlike stray files, their owner expects them to be parsed.
_UNREADABLE = frozenset({".heic", ".heif", ".jxl", ".dng"})


def is_bag(path: Path) -> bool:
    if path.is_dir():
        return any(
            any(path.glob(name)) for name in ("*.mcap", "*.db3", "*.mcap.zstd", "*.db3.zstd")
        )
    return path.suffix in (".bag", ".mcap", ".db3") and path.exists()


def _is_video(path: Path) -> bool:
    return path.suffix.lower() in VIDEO_SUFFIXES


def is_recording(path: Path) -> bool:
    return is_bag(path) or _is_video(path)


def list_files(inputs: Iterable[Path]) -> list[Path]:
    """Each folder replaced by its images, in name order. A bag, or an empty one, stays."""
    files = []
    for path in inputs:
        inside = [*path.glob("[!.]*")] if path.is_dir() and not is_bag(path) else []
        images = [f for f in inside if f.suffix.lower() in IMAGE_SUFFIXES and not f.is_dir()]
        if skipped := [f.name for f in inside if f.suffix.lower() in _UNREADABLE]:
            log.warning(
                "%s: %d skipped, such as %s; convert them to JPEG", path, len(skipped), min(skipped)
            )
        files += sorted(images) or [path]
    return files


def read_frames(
    files: Iterable[Path],
    selection: Selection,
    options: PipelineConfig,
    expect: Callable[[int], object] | None = None,
) -> Iterator[Frame]:
    """A file that cannot be read gives a frame with an error, and the rest go on.

    For a progress bar, `expect` gets the number of frames in all whenever a recording is opened.
    A file that has not been opened counts as one, and a time range is not counted out.
    """
    files = list(files)
    total = len(files)

    def count(length: int) -> None:
        nonlocal total
        total += -(-length // selection.stride) - 1
        if expect:
            expect(total)

    for path in files:
        try:
            empty = True
            for frame in _frames(path, selection, options, count):
                empty = False
                yield frame
            if empty:
                raise InputError("no frame lies between --start and --end")
        except InputError as error:
            yield Frame(None, image_path=str(path), error=str(error))


def _frames(
    path: Path, selection: Selection, options: PipelineConfig, count: Callable[[int], None]
) -> Iterator[Frame]:
    if is_bag(path):
        # Imported here, since SciPy and the bag readers take as long to load as a parse.
        from sceneparser_ros.sensors.recordings import Recording

        recording = Recording(path, selection, options.tf_namespace)
        count(recording.length)
        yield from recording.frames(options)
    elif path.is_dir():
        raise InputError("the folder holds no images")
    elif _is_video(path):
        count(count_frames(path))
        early = takewhile(lambda frame: frame[0] <= selection.end * 1e9, read_video(path))
        wanted = (frame for frame in early if frame[0] >= selection.start * 1e9)
        for stamp_ns, rgb in islice(wanted, 0, None, selection.stride):
            yield Frame(rgb, str(path), str(path), stamp_ns)
    else:
        yield Frame(read_image(path), str(path.parent), str(path))
