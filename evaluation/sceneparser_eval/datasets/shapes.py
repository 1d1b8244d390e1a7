"""What COCO and LabelMe have in common: an image with a flat list of labelled shapes."""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np
from PIL import Image, ImageDraw

from sceneparser_eval.datasets.masks import Mask
from sceneparser_ros.core.arrays import Size
from sceneparser_ros.core.errors import InputError
from sceneparser_ros.core.hierarchy import Box

LazyMask = Callable[[Size], Mask]  # made when needed, since all masks would not fit in memory


class Shape(NamedTuple):
    label: str
    box: Box
    mask: LazyMask | None = None
    group: int | None = None  # shared by the shapes of one object
    crowd: bool = False


class ImageShapes(NamedTuple):
    file_name: str
    size: Size | None  # as the labelling tool saw the image, if it says
    shapes: list[Shape]


def stated_size(width: int | None, height: int | None) -> Size | None:
    return (width, height) if width and height else None


def polygon_mask(polygons: list[list[float]], size: Size) -> Mask:
    """Each polygon is x1, y1, x2, y2, and so on."""
    image = Image.new("1", size)
    for corners in polygons:
        if len(corners) < 6 or len(corners) % 2:
            raise InputError(f"a polygon has {len(corners)} numbers")
        ImageDraw.Draw(image).polygon(corners, 1)
    return np.asarray(image)
