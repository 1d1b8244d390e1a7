"""The folder of pictures that `parse`, `plan` and `draw` fill."""

import re
from collections import Counter
from collections.abc import Callable, Iterable, Sequence
from functools import partial
from pathlib import Path

from sceneparser_ros.cli.pictures import (
    JPEG_OPTIONS,
    is_unmarked,
    refuse_foreign_picture,
    save_picture,
)
from sceneparser_ros.cli.results import Result
from sceneparser_ros.cli.unmarked_pictures import is_overlay_of
from sceneparser_ros.core.errors import InputError
from sceneparser_ros.core.files import real_path, refuse_clashes, refuse_folder, refuse_overwriting
from sceneparser_ros.core.frame import Frame
from sceneparser_ros.sensors.inputs import is_recording

_FRAME_NAME = re.compile(r"(.*)\.\d{6,}\.jpg", re.DOTALL)


def _stem(source: Path) -> str:
    return source.absolute().stem


class _Names:
    """Names each picture after its source, and never lets two share a name."""

    def __init__(self, folder: Path) -> None:
        self._folder = folder
        self._used: set[str] = set()
        self._copies: Counter[str] = Counter()
        self._frames: Counter[str] = Counter()

    def of_image(self, source: Path) -> Path:
        stem = _stem(source)
        name = stem
        while name in self._used:
            self._copies[stem] += 1
            name = f"{stem}_{self._copies[stem] + 1}"
        return self._take(name)

    def of_frame(self, frame: Frame) -> Path | None:
        """An unreadable frame takes a name too, or the next would replace its earlier picture."""
        source = Path(str(frame.image_path))
        if frame.stamp_ns is None:
            return None if is_recording(source) else self.of_image(source)
        stem = _stem(source)
        while (name := f"{stem}.{self._frames[stem]:06}") in self._used:
            self._frames[stem] += 1
        return self._take(name)

    def _take(self, name: str) -> Path:
        self._used.add(name)
        return self._folder / f"{name}.jpg"


class Overlays:
    """Call `check_overlays` first."""

    def __init__(self, folder: Path) -> None:
        self._names = _Names(folder)

    def __call__(self, result: Result) -> None:
        path = self._names.of_frame(result.frame)
        if path and result.overlay:
            save_picture(path, result.overlay, failed=result.failed)


def check_overlays(
    folder: Path,
    sources: Sequence[Path],
    inputs: Iterable[Path],
    frames: Callable[[], Iterable[Frame]],
) -> None:
    """Refuse the folder if the overlays of `sources` would replace anything but our pictures.

    `frames` gives those that will be drawn. It is called only if a file in the way has no mark.
    """
    if real_path(folder) in map(real_path, {source.parent for source in sources}):
        raise InputError(f"{folder} holds inputs, which overlays could overwrite")
    existing = _existing_targets(folder, sources)
    refuse_overwriting(existing, inputs)
    refuse_clashes([], [folder])
    for target in existing:
        refuse_folder(target)
    unmarked = set(filter(is_unmarked, existing))
    if not unmarked:
        return
    names = _Names(folder)
    for frame in frames():
        path = names.of_frame(frame)
        if path in unmarked and frame.rgb is not None:
            has_ids = frame.stamp_ns is not None
            looks_ours = partial(
                is_overlay_of, rgb=frame.rgb, options=JPEG_OPTIONS, has_ids=has_ids
            )
            refuse_foreign_picture(path, looks_ours)


def _existing_targets(folder: Path, sources: Sequence[Path]) -> list[Path]:
    """A recording's length is not known yet, so all of its numbered pictures count."""
    names = _Names(folder)
    targets = [names.of_image(source) for source in sources if not is_recording(source)]
    recordings = {_stem(source) for source in sources if is_recording(source)}
    for path in folder.glob("*.jpg"):
        match = _FRAME_NAME.fullmatch(path.name)
        if match and match[1] in recordings:
            targets.append(path)
    return [target for target in targets if target.exists()]
