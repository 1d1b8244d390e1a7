"""LabelMe files: one image's shapes each."""

import io
import math
from functools import partial
from pathlib import Path

import msgspec
import numpy as np
from PIL import Image

from sceneparser_eval.datasets.lines import read_document
from sceneparser_eval.datasets.masks import Mask
from sceneparser_eval.datasets.shapes import ImageShapes, LazyMask, Shape, polygon_mask, stated_size
from sceneparser_ros.core.arrays import Size
from sceneparser_ros.core.errors import InputError, naming
from sceneparser_ros.core.hierarchy import Box, Point
from sceneparser_ros.sensors.images import decode_image

_OUTLINES = ("polygon", "oriented_rectangle", "circle")
_BOXES = ("rectangle", "mask")


class _Shape(msgspec.Struct):
    label: str
    points: list[Point]
    shape_type: str | None = None
    group_id: int | None = None
    mask: bytes | None = None  # a PNG of the shape's box


class _Document(msgspec.Struct, rename="camel"):
    shapes: list[_Shape]
    image_path: str = ""
    image_width: int = 0
    image_height: int = 0


def read_labelme(path: Path) -> ImageShapes:
    document = read_document(path, _Document, "a LabelMe file")
    with naming(path):
        shapes = [_convert(shape) for shape in document.shapes]
    size = stated_size(document.image_width, document.image_height)
    return ImageShapes(document.image_path, size, shapes)


def _convert(shape: _Shape) -> Shape:
    kind = shape.shape_type or "polygon"
    points = np.array(shape.points).reshape(-1, 2)
    if kind not in _OUTLINES + _BOXES or len(points) < 2:
        raise InputError(f"{shape.label!r} is a {kind!r}; expected a shape with an area")
    if kind == "circle":  # given as its centre and a point on it
        radius = math.dist(points[0], points[1])
        angles = np.linspace(0, math.tau, 32)
        points = points[0] + radius * np.stack([np.cos(angles), np.sin(angles)], 1)
    box: Box = (*points.min(0).tolist(), *points.max(0).tolist())
    mask: LazyMask | None = None
    if shape.mask:
        mask = partial(_pasted_mask, shape.mask, box[:2])
    elif kind in _OUTLINES:
        mask = partial(polygon_mask, [points.ravel().tolist()])
    return Shape(shape.label, box, mask, shape.group_id)


def _pasted_mask(png: bytes, corner: Point, size: Size) -> Mask:
    image = Image.new("1", size)
    piece = Image.fromarray(decode_image(io.BytesIO(png)).any(axis=2))
    image.paste(piece, (int(corner[0]), int(corner[1])))
    return np.asarray(image)
