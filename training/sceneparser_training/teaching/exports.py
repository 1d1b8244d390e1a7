"""COCO and LabelMe files. A shape's label is `object`, `object/part` or `object/part: actions`."""

import io
import math
from collections import Counter, defaultdict
from collections.abc import Iterator
from contextlib import suppress
from functools import partial
from pathlib import Path
from typing import Any, NamedTuple

import msgspec
import numpy as np
from PIL import Image, ImageDraw

from sceneparser_eval.datasets.annotations import AffordanceLabel, Annotation
from sceneparser_eval.datasets.lines import read_document
from sceneparser_eval.datasets.masks import Mask
from sceneparser_eval.datasets.paths import Paths
from sceneparser_ros.core.arrays import Size
from sceneparser_ros.core.boxes import area, centre, contains
from sceneparser_ros.core.errors import InputError, naming
from sceneparser_ros.core.extras import require
from sceneparser_ros.core.hierarchy import Box, Point
from sceneparser_ros.core.synonyms import object_name
from sceneparser_ros.sensors.images import checked_size, decode_image
from sceneparser_training.teaching.labels import Draw, Labelled, MaskedObject, MaskedPart


class _Shape(NamedTuple):
    label: str
    box: Box
    mask: Draw | None
    group: int | None = None


class _CocoImage(msgspec.Struct):
    id: int | str
    file_name: str
    width: int | None = None
    height: int | None = None


class _CocoShape(msgspec.Struct):
    image_id: int | str
    category_id: int | str
    bbox: Box  # x, y, width, height
    segmentation: list[list[float]] | dict[str, Any] | None = None


class _Category(msgspec.Struct):
    id: int | str
    name: str


class _LabelMeShape(msgspec.Struct):
    label: str
    points: list[Point]
    shape_type: str | None = None
    group_id: int | None = None
    mask: bytes | None = None


class _Export(msgspec.Struct, rename="camel"):
    images: list[_CocoImage] | None = None
    annotations: list[_CocoShape] = []
    categories: list[_Category] = []
    shapes: list[_LabelMeShape] | None = None
    image_path: str = ""
    image_width: int = 0
    image_height: int = 0


def read_export(path: Path, root: Path | None) -> Iterator[Labelled]:
    export = read_document(path, _Export, "a COCO or LabelMe file")
    # Beside the file; in images/, beside it or its folder; or there in a folder for the subset.
    above = path.absolute().parents[1]
    near = path.parent, path.parent / "images", above / "images", above
    paths = Paths((root,) if root else (*near, above / "images" / path.stem.rpartition("_")[2]))
    with naming(path):
        if export.shapes is not None:
            size = export.image_width, export.image_height
            pictures = [(export.image_path, size, [*map(_from_labelme, export.shapes)])]
        elif export.images is not None:
            pictures = _from_coco(export)
        else:
            raise InputError("expected COCO's `images` or LabelMe's `shapes`")
    for name, size, shapes in pictures:
        source, image, upright = f"{path}: {name}", paths.find(name), size
        with suppress(InputError):  # the checks that follow name it, or skip it
            upright = checked_size(image) if all(size) else size
        if size != upright:
            raise InputError(
                f"{source}: labelled as {size}, but upright by its EXIF it is {upright}"
            )
        yield source, image, Annotation(name, [*_nest(shapes)])


def _nest(shapes: list[_Shape]) -> list[MaskedObject]:
    """A part belongs to its group's object, or else to the smallest of that name around it."""
    wholes = [(s, MaskedObject(s.label, s.box, [], s.mask)) for s in shapes if "/" not in s.label]
    objects = [item for _, item in wholes]
    for shape in (shape for shape in shapes if "/" in shape.label):
        name, _, rest = shape.label.partition("/")
        part_name, _, actions = rest.partition(":")
        affordances = [AffordanceLabel(a.strip()) for a in actions.split(",") if a.strip()]
        part = MaskedPart(part_name.strip(), shape.box, affordances, shape.mask)
        named = [(s, item) for s, item in wholes if object_name(s.label) == object_name(name)]
        grouped = [
            (s, item) for s, item in named if shape.group is not None and s.group == shape.group
        ]
        around = grouped or [(s, item) for s, item in named if contains(s.box, centre(shape.box))]
        if around:
            _, owner = min(around, key=lambda pair: area(pair[0].box))
            owner.parts = [*(owner.parts or ()), part]
        else:
            objects.append(MaskedObject(name, shape.box, [part], boxed=False))
    return objects


def _from_coco(export: _Export) -> list[tuple[str, Size, list[_Shape]]]:
    for key, records in (("images", export.images or []), ("categories", export.categories)):
        for shared, count in Counter(record.id for record in records).most_common(1):
            if count > 1:  # as when two exports are joined
                raise InputError(f"{count} of the `{key}` have the id {shared}")
    names = {category.id: category.name for category in export.categories}
    shapes = defaultdict(list)
    for shape in export.annotations:
        if shape.category_id not in names:
            raise InputError(f"category_id {shape.category_id} is not in `categories`")
        x, y, width, height = shape.bbox
        draw = partial(_coco_mask, shape.segmentation) if shape.segmentation else None
        shapes[shape.image_id].append(
            _Shape(names[shape.category_id], (x, y, x + width, y + height), draw)
        )
    images = export.images or []
    if lost := set(shapes) - {image.id for image in images}:
        raise InputError(f"image_id {lost.pop()} is not in `images`")
    return [
        (image.file_name, (image.width or 0, image.height or 0), shapes[image.id])
        for image in images
    ]


def _coco_mask(segmentation: list[list[float]] | dict[str, Any], size: Size) -> Mask:
    if isinstance(segmentation, list):
        return _polygons(segmentation, size)
    require("train", "pycocotools")
    from pycocotools import mask as runs

    if segmentation.get("size") != [size[1], size[0]] or "counts" not in segmentation:
        raise InputError("a run-length mask is not its image's size")
    encoded: Any = segmentation
    if isinstance(segmentation["counts"], list):
        encoded = runs.frPyObjects(encoded, size[1], size[0])
    return np.asarray(runs.decode(encoded), bool)


def _polygons(polygons: list[list[float]], size: Size) -> Mask:
    image = Image.new("1", size)
    for corners in polygons:
        if len(corners) < 6 or len(corners) % 2:
            raise InputError(f"a polygon has {len(corners)} numbers")
        ImageDraw.Draw(image).polygon(corners, 1)
    return np.asarray(image)


def _pasted(picture: bytes, corner: Point, size: Size) -> Mask:
    image = Image.new("1", size)
    piece = Image.fromarray(decode_image(io.BytesIO(picture)).any(axis=2))
    image.paste(piece, (int(corner[0]), int(corner[1])))
    return np.asarray(image)


def _from_labelme(shape: _LabelMeShape) -> _Shape:
    kind, points = shape.shape_type or "polygon", np.array(shape.points).reshape(-1, 2)
    if (
        kind not in ("rectangle", "polygon", "oriented_rectangle", "circle", "mask")
        or len(points) < 2
    ):
        raise InputError(f"{shape.label!r} is a {kind!r}; expected a shape with an area")
    if kind == "circle":
        angles = np.linspace(0, math.tau, 32)
        points = points[0] + math.dist(*points[:2]) * np.stack([np.cos(angles), np.sin(angles)], 1)
    box: Box = (*points.min(0).tolist(), *points.max(0).tolist())
    draw = None if kind in ("rectangle", "mask") else partial(_polygons, [points.ravel().tolist()])
    if shape.mask:
        draw = partial(_pasted, shape.mask, box[:2])
    return _Shape(shape.label, box, draw, shape.group_id)
