"""Annotations in any of the formats that `teach` takes."""

import zlib
from collections.abc import Iterator
from functools import partial
from math import prod
from pathlib import Path

import numpy as np

from sceneparser_eval.datasets.annotations import AffordanceLabel, Annotation, PartLabel
from sceneparser_eval.datasets.instructpart import is_instructpart, read_instructpart
from sceneparser_eval.datasets.lines import numbered_lines
from sceneparser_eval.datasets.masks import Mask, read_region
from sceneparser_eval.datasets.paths import Paths
from sceneparser_eval.datasets.shapes import LazyMask
from sceneparser_ros.core.arrays import Size
from sceneparser_ros.core.errors import InputError, naming
from sceneparser_ros.core.masks import mask_box
from sceneparser_ros.protocol import placeholders
from sceneparser_training.examples import LabelledImage
from sceneparser_training.teaching.exports import read_export
from sceneparser_training.teaching.labels import MaskedObject, MaskedPart


def read_labelled(path: Path, root: Path | None) -> Iterator[LabelledImage]:
    if path.is_dir():
        files = sorted(path.glob("[!.]*.[jJ][sS][oO][nN]"))
        if not files:
            raise InputError(f"{path}: the folder holds no .json file")
        for file in files:
            yield from read_export(file, root)
    elif path.suffix.lower() == ".json":
        yield from read_export(path, root)
    elif is_instructpart(path):
        yield from _part_rows(path, root)
    else:
        paths = Paths.of(path, root)
        for number, annotation in numbered_lines(path, Annotation):
            image = paths.find(annotation.image_path)
            yield LabelledImage(f"{path}:{number}", image, _with_masks(annotation, paths))


def _read_mask(path: Path, size: Size | None = None) -> Mask:
    mask = read_region(path)
    if mask.all() or not mask.any():
        raise InputError(f"{path}: the mask is empty or full")
    return _of_size(mask, path, size or mask.shape[::-1])


def _of_size(mask: Mask, path: Path, size: tuple[int, ...]) -> Mask:
    if mask.shape[::-1] != size:
        raise InputError(f"{path}: the mask is {mask.shape[::-1]}, but its upright image {size}")
    return mask


def _compressed(mask: Mask, path: Path) -> LazyMask:
    """Compressed, a mask takes a few kilobytes, and need not be read again."""
    shape = mask.shape
    packed = zlib.compress(np.packbits(mask).tobytes(), 1)

    def unpack(size: Size) -> Mask:
        bits = np.unpackbits(np.frombuffer(zlib.decompress(packed), np.uint8), count=prod(shape))
        return _of_size(bits.view(bool).reshape(shape), path, size)

    return unpack


def _part_rows(path: Path, root: Path | None) -> Iterator[LabelledImage]:
    for source, image, mask_path, row in read_instructpart(path, root):
        with naming(source):
            mask = _read_mask(mask_path)
        box = mask_box(mask)
        part = MaskedPart(
            row.part, box, [AffordanceLabel(row.action)], _compressed(mask, mask_path)
        )
        item = MaskedObject(row.object, box, [part], boxed=False)
        yield LabelledImage(source, image, Annotation(row.image_path, [item]))


def _with_masks(annotation: Annotation, paths: Paths) -> Annotation:
    """Placeholder parts and actions are left out."""
    objects = []
    for item in annotation.objects or ():
        parts = [
            _masked_part(part, paths)
            for part in item.parts or ()
            if placeholders.normalise(part.part_name) not in placeholders.PARTS
        ]
        objects.append(MaskedObject(item.phrase, item.object_bbox, [*parts]))
    return Annotation(annotation.image_path, [*objects])


def _masked_part(part: PartLabel, paths: Paths) -> MaskedPart:
    """An affordance's mask is its part's, if it has the part's box."""
    affordances = [
        affordance
        for affordance in part.affordances or ()
        if placeholders.normalise(affordance.action) not in placeholders.ACTIONS
    ]
    mask = None
    for affordance in affordances:
        if affordance.mask_path and affordance.affordance_bbox in (None, part.part_bbox):
            mask = partial(_read_mask, paths.find(affordance.mask_path))
            break
    return MaskedPart(part.part_name, part.part_bbox, affordances, mask)
