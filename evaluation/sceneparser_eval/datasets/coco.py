"""COCO instances files, as published and as labelling tools export them."""

from collections import Counter, defaultdict
from collections.abc import Sequence
from functools import partial
from pathlib import Path
from typing import Any, NamedTuple

import msgspec
import numpy as np

from sceneparser_eval.datasets.lines import read_document
from sceneparser_eval.datasets.masks import Mask
from sceneparser_eval.datasets.shapes import ImageShapes, LazyMask, Shape, polygon_mask, stated_size
from sceneparser_ros.core.arrays import Size
from sceneparser_ros.core.errors import InputError, naming
from sceneparser_ros.core.extras import require
from sceneparser_ros.core.hierarchy import Box

_Segmentation = list[list[float]] | dict[str, Any]  # polygons, or run lengths
_decode_segmentation = msgspec.json.Decoder(_Segmentation | None, strict=False).decode


class _Image(msgspec.Struct):
    id: int | str
    file_name: str
    width: int | None = None
    height: int | None = None


class _Instance(msgspec.Struct):
    image_id: int | str
    category_id: int | str
    bbox: Box  # x, y, width, height
    iscrowd: int | bool | None = None
    segmentation: msgspec.Raw = msgspec.Raw(b"null")  # most of the file, and often not needed


class _Category(msgspec.Struct):
    id: int | str
    name: str


class _Document(msgspec.Struct):
    images: list[_Image]
    annotations: list[_Instance]
    categories: list[_Category]


class CocoDataset(NamedTuple):
    images: list[ImageShapes]
    categories: list[str]
    unlisted_images: list[str]  # ids that annotations use and `images` lacks


def read_coco(path: Path, *, masks: bool = False) -> CocoDataset:
    """Ids are compared as text, since a table may write 7 in one place and "7" in another."""
    document = read_document(path, _Document, "a COCO instances file")
    names = {str(category.id): category.name for category in document.categories}
    shapes: dict[str, list[Shape]] = defaultdict(list)
    with naming(path):
        _refuse_repeated_ids("images", document.images)
        _refuse_repeated_ids("categories", document.categories)
        for instance in document.annotations:
            name = names.get(str(instance.category_id))
            if name is None:
                raise InputError(f"category_id {instance.category_id} is not in `categories`")
            x, y, width, height = instance.bbox
            mask = _lazy_mask(instance) if masks else None
            shape = Shape(name, (x, y, x + width, y + height), mask, crowd=bool(instance.iscrowd))
            shapes[str(instance.image_id)].append(shape)
    images = []
    for image in document.images:
        size = stated_size(image.width, image.height)
        images.append(ImageShapes(image.file_name, size, shapes.pop(str(image.id), [])))
    return CocoDataset(images, list(names.values()), list(shapes))


def subset_name(path: Path) -> str:
    """The images of instances_val2017.json are in a folder named val2017."""
    return path.stem.rpartition("_")[2]


def _refuse_repeated_ids(key: str, records: Sequence[_Image | _Category]) -> None:
    for shared, count in Counter(str(record.id) for record in records).most_common(1):
        if count > 1:  # as when two exports are joined
            raise InputError(f"{count} of the `{key}` have the id {shared}")


def _lazy_mask(instance: _Instance) -> LazyMask | None:
    try:
        segmentation = _decode_segmentation(instance.segmentation)
    except msgspec.DecodeError as error:
        raise InputError(f"a segmentation of image_id {instance.image_id}: {error}") from None
    return partial(_mask, segmentation) if segmentation else None


def _mask(segmentation: _Segmentation, size: Size) -> Mask:
    if isinstance(segmentation, list):
        return polygon_mask(segmentation, size)
    require("train", "pycocotools")
    from pycocotools import mask as rle

    width, height = size
    if segmentation.get("size") != [height, width] or "counts" not in segmentation:
        raise InputError("a run-length mask is not its image's size")
    encoded: Any = segmentation
    if isinstance(segmentation["counts"], list):
        encoded = rle.frPyObjects(encoded, height, width)
    return np.asarray(rle.decode(encoded), bool)
