"""The frames of the files and folders that a user names."""

import logging
import math
from collections.abc import Callable, Iterable, Iterator
from itertools import islice, takewhile
from pathlib import Path

from sceneparser_ros.core.config import PipelineConfig
from sceneparser_ros.core.errors import InputError
from sceneparser_ros.core.files import real_path
from sceneparser_ros.core.frame import Frame
from sceneparser_ros.sensors.depth_names import depth_among
from sceneparser_ros.sensors.images import IMAGE_SUFFIXES, read_image
from sceneparser_ros.sensors.selection import Selection
from sceneparser_ros.sensors.videos import VIDEO_SUFFIXES, read_video

log = logging.getLogger(__name__)

# Photographs that we cannot read. Unlike stray files, their owner expects them to be parsed.
_UNREADABLE = frozenset({".heic", ".heif", ".jxl", ".dng"})
_BAG_FILES = ("*.mcap", "*.db3", "*.mcap.zstd", "*.db3.zstd")


def is_bag(path: Path) -> bool:
    if path.is_dir():
        return any(any(path.glob(pattern)) for pattern in _BAG_FILES)
    return path.suffix in (".bag", ".mcap", ".db3") and path.exists()


def _is_video(path: Path) -> bool:
    return path.suffix.lower() in VIDEO_SUFFIXES


def is_recording(path: Path) -> bool:
    return is_bag(path) or _is_video(path)


def list_files(inputs: Iterable[Path], depth: Path | None = None) -> list[Path]:
    """Each folder replaced by its photographs, in name order. A bag, or an empty one, stays.

    `depth` is the file or folder that depth is taken from, if any.
    """
    inputs = list(inputs)
    named_depth = depth_among([path for path in inputs if _is_image(path)])
    if depth:  # a shell's `*` names the depth files too
        inputs = [path for path in inputs if path not in named_depth] or inputs
    elif named_depth:
        log.warning("%s looks like depth, but is parsed as a photograph", min(named_depth))
    files = []
    for path in inputs:
        if path.is_dir() and not is_bag(path):
            files += _photographs_in(path, depth) or [path]
        else:
            files.append(path)
    return files


def _is_image(path: Path) -> bool:
    return path.suffix.lower() in IMAGE_SUFFIXES and path.is_file()


def _photographs_in(folder: Path, depth: Path | None) -> list[Path]:
    inside = sorted(path for path in folder.glob("[!.]*") if not path.is_dir())
    if unreadable := [path.name for path in inside if path.suffix.lower() in _UNREADABLE]:
        message = "%s: %d skipped, such as %s; convert them to JPEG"
        log.warning(message, folder, len(unreadable), unreadable[0])
    images = [path for path in inside if path.suffix.lower() in IMAGE_SUFFIXES]
    skipped = depth_among(images)
    if depth and real_path(depth.parent) == real_path(folder):
        skipped.add(folder / depth.name)
    if skipped and not depth:
        message = "%s: %d skipped as depth, such as %s; for 3D, see --depth of `sceneparser parse`"
        log.warning(message, folder, len(skipped), min(skipped).name)
    return [path for path in images if path not in skipped]


def read_still(path: Path) -> Frame:
    return Frame(read_image(path), str(path.parent), str(path))


def read_frames(
    files: Iterable[Path],
    selection: Selection,
    config: PipelineConfig,
    on_total: Callable[[int], object] | None = None,
    still_reader: Callable[[Path], Frame] = read_still,
) -> Iterator[Frame]:
    """A file that cannot be read gives a frame with an error, and the rest go on.

    For a progress bar, `on_total` gets the number of frames in all whenever a recording is opened.
    A file that has not been opened counts as one, and a time range is not counted out.
    """
    files = list(files)
    total = len(files)

    def on_length(length: int) -> None:
        nonlocal total
        total += math.ceil(length / selection.stride) - 1
        if on_total:
            on_total(total)

    for path in files:
        try:
            if is_bag(path):
                yield from _at_least_one(_bag_frames(path, selection, config, on_length))
            elif path.is_dir():
                raise InputError("the folder holds no images to parse")
            elif _is_video(path):
                yield from _at_least_one(_video_frames(path, selection, on_length))
            else:
                yield still_reader(path)
        except InputError as error:
            yield Frame(None, image_path=str(path), error=str(error))


def _at_least_one(frames: Iterator[Frame]) -> Iterator[Frame]:
    empty = True
    for frame in frames:
        empty = False
        yield frame
    if empty:
        raise InputError("no frame lies between --start and --end")


def _bag_frames(
    path: Path, selection: Selection, config: PipelineConfig, on_length: Callable[[int], None]
) -> Iterator[Frame]:
    # Imported here, since SciPy and the bag readers take as long to load as a parse.
    from sceneparser_ros.sensors.recordings import Recording

    recording = Recording(path, selection, config.tf_namespace)
    on_length(recording.length)
    return recording.frames(config)


def _video_frames(
    path: Path, selection: Selection, on_length: Callable[[int], None]
) -> Iterator[Frame]:
    video = read_video(path, on_length)
    early = takewhile(lambda frame: frame.stamp_ns <= selection.end * 1e9, video)
    wanted = (frame for frame in early if frame.stamp_ns >= selection.start * 1e9)
    for stamp_ns, rgb in islice(wanted, 0, None, selection.stride):
        yield Frame(rgb, str(path), str(path), stamp_ns)
