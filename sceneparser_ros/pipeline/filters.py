"""What is removed from a scene. Each removal is listed in it."""

from pathlib import Path

import cv2
import numpy as np
from numpy.typing import NDArray

from sceneparser_ros.core.arrays import Rgb
from sceneparser_ros.core.errors import InputError, naming
from sceneparser_ros.core.hierarchy import Scene
from sceneparser_ros.core.reasons import Reason
from sceneparser_ros.sensors.images import read_image

_MOSTLY = 0.5


class IgnoreMask:
    def __init__(self, path: str) -> None:
        with naming(f"ignore_mask {path}"):
            self.mask: NDArray[np.bool_] = read_image(Path(path).expanduser()).max(axis=2) > 127
        if self.mask.all() or not self.mask.any():
            raise InputError(f"ignore_mask {path}: it must be white in places, and black in others")

    def hide(self, rgb: Rgb) -> Rgb:
        """The image with the masked pixels in the rest's median colour."""
        height, width = self.mask.shape
        if abs(rgb.shape[1] * height / (len(rgb) * width) - 1) > 0.01:
            raise InputError(f"the {width}x{height} ignore_mask does not have the image's shape")
        mask = cv2.resize(
            self.mask.view(np.uint8), rgb.shape[1::-1], interpolation=cv2.INTER_NEAREST
        )
        rest = rgb[::8, ::8][mask[::8, ::8] == 0]
        hidden = rgb.copy()
        hidden[mask > 0] = np.median(rest, axis=0) if len(rest) else 0
        return hidden

    def covers(self, place: tuple[float, ...], scene: Scene) -> bool:
        """Whether it holds a point, or most of a box."""
        height, width = self.mask.shape
        scale = np.array([width / scene.width, height / scene.height] * 2)
        x1, y1, x2, y2 = np.clip((place * 2)[:4] * scale, 0, [width - 1, height - 1] * 2).astype(
            int
        )
        return bool(self.mask[y1 : y2 + 1, x1 : x2 + 1].mean() > _MOSTLY)


def drop(scene: Scene, min_score: float, ignored: IgnoreMask | None) -> None:
    def keeps(name: str, score: float, place: tuple[float, ...]) -> bool:
        if score < min_score:
            scene.note_dropped(Reason("low_score", f"{name}: score {score:.2f} is under min_score"))
            return False
        if ignored and ignored.covers(place, scene):
            scene.note_dropped(Reason("ignore_mask", f"{name}: in the ignore_mask"))
            return False
        return True

    scene.objects = [o for o in scene.objects if keeps(o.name, o.score, o.bbox)]
    for item in scene.objects:
        item.parts = [
            p for p in item.parts if keeps(f"{item.name} > {p.part_name}", p.score, p.bbox)
        ]
        for part in item.parts:
            above = f"{item.name} > {part.part_name}"
            part.affordances = [
                a for a in part.affordances if keeps(f"{above} > {a.action}", a.score, a.point)
            ]
