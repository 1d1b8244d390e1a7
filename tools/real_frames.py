"""Three public RGB-D sets as frames, for the measuring scripts."""

from collections.abc import Iterator
from pathlib import Path
from types import SimpleNamespace

import numpy as np
from PIL import Image

from sceneparser_ros.geometry.camera import Camera
from sceneparser_ros.geometry.depth import DepthView
from sceneparser_ros.sensors.frames import Frame
from sceneparser_ros.sensors.images import read_image

TABLETOP = Camera((640, 480), (612.937, 613.173), (323.049, 248.658))
KINECT = Camera((640, 480), (525.0, 525.0), (320.0, 240.0))
# 7-Scenes calibrates depth only. Colour gets a Kinect's usual focal length, and no offset.
KITCHEN_DEPTH, KITCHEN_COLOUR = (Camera((640, 480), (f, f), (320.5, 240.5)) for f in (585.0, 525.0))


def _depth(path: Path) -> SimpleNamespace:
    data = np.asarray(Image.open(path), "<u2").tobytes()
    shape = {"height": 480, "width": 640, "step": 1280, "is_bigendian": 0}
    return SimpleNamespace(encoding="16UC1", data=data, **shape)


def _still(colour: Path, depth: Path, camera: Camera) -> Frame:
    view = DepthView(_depth(depth), camera, None, "optical", np.eye(4), None)
    return Frame(read_image(colour), image_path=str(colour), depth=view)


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
        depth, pose = _depth(Path(f"{stem}.depth.png")), np.loadtxt(f"{stem}.pose.txt")
        sensor = KITCHEN_DEPTH, np.eye(4)
        view = DepthView(depth, KITCHEN_COLOUR, sensor, "world", pose, np.eye(4))
        stamp_ns = 10**9 + number * 10**9 // 30
        yield Frame(read_image(path), image_path=str(path), stamp_ns=stamp_ns, depth=view)
