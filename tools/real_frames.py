"""Three public RGB-D sets as frames, for the measuring scripts."""

from collections.abc import Iterator
from dataclasses import replace
from functools import partial
from pathlib import Path

import numpy as np
from PIL import Image

from sceneparser_ros.core.camera import Camera
from sceneparser_ros.core.frame import Depth, Frame
from sceneparser_ros.geometry.depth import register
from sceneparser_ros.sensors.images import read_image

TABLETOP = Camera((640, 480), (612.937, 613.173), (323.049, 248.658))
KINECT = Camera((640, 480), (525.0, 525.0), (320.0, 240.0))
# 7-Scenes calibrates depth only. Colour gets a Kinect's usual focal length, and no offset.
KITCHEN_DEPTH, KITCHEN_COLOUR = (Camera((640, 480), (f, f), (320.5, 240.5)) for f in (585.0, 525.0))


def _metres(path: Path) -> np.ndarray:
    millimetres = np.asarray(Image.open(path))
    measured = (millimetres > 0) & (millimetres < 65535)
    return np.where(measured, millimetres, np.nan).astype(np.float32) * np.float32(0.001)


def _still(colour: Path, depth: Path, camera: Camera) -> Frame:
    frame = Frame.from_arrays(read_image(colour), _metres(depth), camera)
    return replace(frame, image_path=str(colour))


def tabletop(folder: Path) -> Iterator[Frame]:
    """UnseenObjectClustering's demo frames."""
    for path in sorted(folder.glob("*-color.jpg")):
        yield _still(path, Path(str(path).replace("-color.jpg", "-depth.png")), TABLETOP)


def clutter(folder: Path) -> Iterator[Frame]:
    """The Object Segmentation Database."""
    for path in sorted(folder.glob("images/*.jpg")):
        yield _still(path, folder / f"depth/{path.stem}.png", KINECT)


def kitchen(folder: Path) -> Iterator[Frame]:
    """A 7-Scenes sequence, at 30 Hz."""
    for number, path in enumerate(sorted(folder.glob("*.color.jpg"))):
        stem = str(path).removesuffix(".color.jpg")
        metres = _metres(Path(f"{stem}.depth.png"))
        read = partial(register, metres, KITCHEN_DEPTH, np.eye(4), KITCHEN_COLOUR)
        view = Depth(read, KITCHEN_COLOUR, "world", np.loadtxt(f"{stem}.pose.txt"), np.eye(4))
        stamp_ns = 10**9 + number * 10**9 // 30
        yield Frame(read_image(path), image_path=str(path), stamp_ns=stamp_ns, depth=view)
