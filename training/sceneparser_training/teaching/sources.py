"""Annotations in any of the formats that `teach` takes."""

import zlib
from collections.abc import Iterator
from functools import partial
from math import prod
from pathlib import Path

import msgspec
import numpy as np

from sceneparser_eval.datasets.annotations import AffordanceLabel, Annotation
from sceneparser_eval.datasets.instructpart import PartRow
from sceneparser_eval.datasets.lines import numbered_lines, read_lines
from sceneparser_eval.datasets.masks import Mask, read_region
from sceneparser_eval.datasets.paths import Paths
from sceneparser_ros.core.arrays import Size
from sceneparser_ros.core.errors import InputError, naming
from sceneparser_ros.protocol import placeholders
from sceneparser_training.outlines import mask_box
from sceneparser_training.teaching.exports import read_export
from sceneparser_training.teaching.labels import Draw, Labelled, MaskedObject, MaskedPart


class _Kind(msgspec.Struct):
    part: str | None = None


def read_labelled(path: Path, root: Path | None) -> Iterator[Labelled]:
    if path.is_dir():
        if not (files := sorted(path.glob("[!.]*.[jJ][sS][oO][nN]"))):
            raise InputError(f"{path}: the folder holds no .json file")
        for file in files:
            yield from read_export(file, root)
    elif path.suffix.lower() == ".json":
        yield from read_export(path, root)
    elif next(read_lines(path, _Kind), _Kind()).part:
        yield from _part_rows(path, Paths.of(path, root))
    else:
        paths = Paths.of(path, root)
        for number, annotation in numbered_lines(path, Annotation):
            yield f"{path}:{number}", paths.find(annotation.image_path), _masked(annotation, paths)


def _read_mask(path: Path, size: Size | None = None) -> Mask:
    mask = read_region(path)
    if mask.all() or not mask.any():
        raise InputError(f"{path}: the mask is empty or full")
    return _of_size(mask, path, size or mask.shape[::-1])


def _of_size(mask: Mask, path: Path, size: tuple[int, ...]) -> Mask:
    if mask.shape[::-1] != size:
        raise InputError(f"{path}: the mask is {mask.shape[::-1]}, but its upright image {size}")
    return mask


def _kept(mask: Mask, path: Path) -> Draw:
    """Compressed, a mask takes a few kilobytes, and need not be read again."""
    shape, packed = mask.shape, zlib.compress(np.packbits(mask).tobytes(), 1)

    def draw(size: Size) -> Mask:
        bits = np.unpackbits(np.frombuffer(zlib.decompress(packed), np.uint8), count=prod(shape))
        return _of_size(bits.view(bool).reshape(shape), path, size)

    return draw


def _part_rows(path: Path, paths: Paths) -> Iterator[Labelled]:
    for number, row in numbered_lines(path, PartRow):
        with naming(f"{path}:{number}"):
            mask = _read_mask(file := paths.find(row.mask_path))
        box, draw = mask_box(mask), _kept(mask, file)
        part = MaskedPart(row.part, box, [AffordanceLabel(row.action)], draw)
        item = MaskedObject(row.object, box, [part], boxed=False)
        yield f"{path}:{number}", paths.find(row.image_path), Annotation(row.image_path, [item])


def _masked(annotation: Annotation, paths: Paths) -> Annotation:
    """An affordance's mask is its part's, if it has the part's box."""
    objects = []
    for item in annotation.objects or ():
        parts = []
        for part in item.parts or ():
            affordances = [
                a
                for a in part.affordances or ()
                if placeholders.normalise(a.action) not in placeholders.ACTIONS
            ]
            masks = (
                a.mask_path for a in affordances if a.affordance_bbox in (None, part.part_bbox)
            )
            draw = next((partial(_read_mask, paths.find(mask)) for mask in masks if mask), None)
            if placeholders.normalise(part.part_name) not in placeholders.PARTS:
                parts.append(MaskedPart(part.part_name, part.part_bbox, affordances, draw))
        objects.append(MaskedObject(item.phrase, item.object_bbox, [*parts]))
    return Annotation(annotation.image_path, [*objects])
