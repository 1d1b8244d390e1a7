"""Frames from colour images with depth files and a calibration."""

import re
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path

from sceneparser_ros.core.arrays import Size
from sceneparser_ros.core.config import PipelineConfig
from sceneparser_ros.core.errors import InputError, naming
from sceneparser_ros.core.files import real_path
from sceneparser_ros.core.frame import Frame
from sceneparser_ros.sensors.calibration_files import read_calibration
from sceneparser_ros.sensors.depth_images import DEPTH_SUFFIXES, read_depth
from sceneparser_ros.sensors.depth_names import DepthPairs
from sceneparser_ros.sensors.images import QUARTER_TURNS, UPRIGHT, read_with_orientation

# As in `image_rect_color/7.png` or `left_rect_7.png`, but not in `a_rectified_fault/7.png`.
_RECTIFIED_NAME = re.compile(r"_rect(ified)?(_(colou?r|mono|raw))?[-_.\d]*(/|$)")


class RgbdFiles:
    """`depth` is one image's file, or a folder. `intrinsics` is what `read_calibration` takes.

    What is wrong for all of the images raises here, and what is wrong for one raises in `frame`.
    """

    def __init__(
        self, images: Sequence[Path], depth: Path, intrinsics: str, config: PipelineConfig
    ) -> None:
        self._calibration = read_calibration(intrinsics)
        self._config = config
        self._depth = depth
        self._pairs: DepthPairs | None = None
        images = [image for image in images if image.is_file()]  # the others fail by themselves
        if depth.is_dir():
            inside = sorted(depth.glob("[!.]*"))
            self.files = [path for path in inside if path.suffix.lower() in DEPTH_SUFFIXES]
            self._pairs = DepthPairs(images, self.files, depth)
            if images and not self._pairs:
                raise InputError(
                    f"--depth {depth}: no file there is named after an image, as "
                    f"{images[0].stem}.png or {images[0].stem}_depth.png is after {images[0].name}"
                )
        else:
            _check_lone_depth(depth, images)
            self.files = [depth]

    def frame(self, image: Path) -> Frame:
        rgb, orientation = read_with_orientation(image)
        size = rgb.shape[1], len(rgb)
        depth = self._depth if self._pairs is None else self._pairs.depth_of(image)
        with naming(depth):
            metres = read_depth(depth, self._config.depth_scale, self._calibration.depth_unit)
        _check_orientation(orientation, size, (metres.shape[1], len(metres)))
        if metres.shape != rgb.shape[:2]:  # before the calibration, which may be the depth's
            sizes = "is {}x{}, but the colour image {}x{}; align depth to colour"
            raise InputError(f"the depth image {depth} " + sizes.format(*metres.shape[::-1], *size))
        camera = self._calibration.camera(size, rectified=self._is_rectified(image))
        frame = Frame.from_arrays(rgb, metres, camera, stream=str(image.parent))
        return replace(frame, image_path=str(image))

    def _is_rectified(self, image: Path) -> bool:
        """As a topic's name says it, so may the name of the file or of its folder."""
        if self._config.rectified != "auto":
            return self._config.rectified == "always"
        return bool(_RECTIFIED_NAME.search(f"{image.absolute().parent.name}/{image.stem}"))


def _check_lone_depth(depth: Path, images: Sequence[Path]) -> None:
    if not depth.exists():
        raise InputError(f"--depth {depth}: No such file or directory")
    distinct = set(map(real_path, images))
    if real_path(depth) in distinct:
        raise InputError(f"{depth} is given as both the colour image and its depth")
    if len(distinct) > 1:
        raise InputError(
            f"--depth {depth} is one file, but there are {len(distinct)} images; give a folder"
        )


def _check_orientation(orientation: int, upright: Size, depth: Size) -> None:
    """Only its shape can show that depth has been turned as the photograph is."""
    if orientation == UPRIGHT:
        return
    if orientation in QUARTER_TURNS and depth == upright and upright[0] != upright[1]:
        return
    raise InputError(
        f"its EXIF orientation ({orientation}) turns or mirrors it, and its depth is not known to "
        "be turned too; remove the tag so that both have the same pixels, and use --rotate"
    )
