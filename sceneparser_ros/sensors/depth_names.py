"""Telling depth files from photographs, and which belongs to which, by their names."""

import re
from collections import defaultdict
from collections.abc import Iterable, Sequence
from pathlib import Path

from sceneparser_ros.core.errors import InputError
from sceneparser_ros.core.files import real_path
from sceneparser_ros.sensors.depth_images import could_hold_depth, image_mode

_DEPTH_WORD = re.compile(r"depth(?![-_ ]?of[-_ ]?field)", re.IGNORECASE)
_ROLE_WORD = re.compile(
    r"[-_. ]*(depth(map|s)?|(?<![a-z])(colou?r|rgb|image|img|frame|aligned))(?![a-z])"
)


def shot_name(path: Path) -> str:
    """What a colour image and its depth share: `7` for `7-color.jpg` and for `depth_7.png`."""
    return _ROLE_WORD.sub("", path.stem.lower()).strip("-_. ")


def _says_depth(name: str) -> bool:
    return bool(_DEPTH_WORD.search(name))


def _by_shot(paths: Iterable[Path]) -> dict[str, list[Path]]:
    shots = defaultdict(list)
    for path in paths:
        shots[shot_name(path)].append(path)
    return shots


def depth_among(images: Sequence[Path]) -> set[Path]:
    """Those that show depth. Pixels cannot tell it from a 16-bit photograph, so names must too."""
    found: set[Path] = set()
    for shot in _by_shot(images).values():
        folders = defaultdict(list)
        for path in shot:
            folders[path.parent].append(path)
        for namesakes in folders.values():
            found.update(path for path in namesakes if _is_depth(path, namesakes))
    return found


def _is_depth(path: Path, namesakes: Sequence[Path]) -> bool:
    partners = [other for other in namesakes if other != path and not _says_depth(other.stem)]
    if _says_depth(path.stem):
        return bool(partners) or could_hold_depth(path)  # with a partner, even a colourised one
    if path.absolute().parent.name.lower().endswith(("depth", "depths")) and not partners:
        return could_hold_depth(path)
    if not (partners and could_hold_depth(path)):
        return False
    return any(image_mode(partner).startswith("RGB") for partner in partners)


class DepthPairs:
    """Which of a folder's depth files belongs to each colour image."""

    def __init__(self, images: Sequence[Path], depths: Sequence[Path], folder: Path) -> None:
        self._folder = folder
        self._stems = {image.stem for image in images}
        distinct = {real_path(image): image for image in images}
        self._depths = _by_shot(path for path in depths if real_path(path) not in distinct)
        self._claims: dict[Path, list[Path]] = defaultdict(list)
        for image in distinct.values():
            for depth in self._candidates(image):
                self._claims[depth].append(image)

    def __bool__(self) -> bool:
        return bool(self._claims)

    def depth_of(self, image: Path) -> Path:
        candidates = self._candidates(image)
        if not candidates:
            raise InputError(f"no depth file in {self._folder} is named after it")
        if len(candidates) > 1:
            names = " or ".join(path.name for path in candidates)
            raise InputError(f"its depth could be {names}; keep one in {self._folder}")
        [depth] = candidates
        if len(self._claims[depth]) > 1:
            images = " or ".join(map(str, self._claims[depth][:3]))
            raise InputError(f"{depth} could be the depth of {images}; give one of them")
        return depth

    def _candidates(self, image: Path) -> list[Path]:
        namesakes = self._depths.get(shot_name(image), [])
        fitting = [path for path in namesakes if self._fits(path, image)]
        if len(fitting) > 1:  # a colourised copy often lies beside the real one
            return list(filter(could_hold_depth, fitting)) or fitting
        return fitting

    def _fits(self, depth: Path, image: Path) -> bool:
        if depth.stem in self._stems:
            return depth.stem == image.stem
        # Beside the colour images, a file that does not say that it is depth may be their labels.
        return _says_depth(depth.stem) or not self._folder.samefile(image.parent)
