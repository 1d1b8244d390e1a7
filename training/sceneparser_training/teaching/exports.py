"""Exported shapes as trees. A label is `object`, `object/part` or `object/part: actions`."""

from collections.abc import Iterator
from pathlib import Path

import msgspec

from sceneparser_eval.datasets.annotations import AffordanceLabel, Annotation
from sceneparser_eval.datasets.coco import read_coco, subset_name
from sceneparser_eval.datasets.labelme import read_labelme
from sceneparser_eval.datasets.lines import read_document
from sceneparser_eval.datasets.paths import Paths
from sceneparser_eval.datasets.shapes import ImageShapes, Shape
from sceneparser_ros.core.boxes import area, centre, contains
from sceneparser_ros.core.errors import InputError
from sceneparser_ros.core.synonyms import object_name
from sceneparser_training.examples import LabelledImage
from sceneparser_training.teaching.labels import MaskedObject, MaskedPart


class _Keys(msgspec.Struct):
    """Enough to tell the formats apart. An absent key's value is empty."""

    shapes: msgspec.Raw = msgspec.Raw()
    images: msgspec.Raw = msgspec.Raw()


def read_export(path: Path, root: Path | None) -> Iterator[LabelledImage]:
    paths = Paths((root,) if root else _usual_folders(path))
    for name, size, shapes in _read_shapes(path):
        annotation = Annotation(name, [*_nest(shapes)])
        yield LabelledImage(f"{path}: {name}", paths.find(name), annotation, size)


def _usual_folders(path: Path) -> tuple[Path, ...]:
    """Beside the file; in images/, beside it or its folder; or there in a folder for the subset."""
    beside = path.parent
    above = path.absolute().parents[1]
    return beside, beside / "images", above / "images", above, above / "images" / subset_name(path)


def _read_shapes(path: Path) -> list[ImageShapes]:
    keys = read_document(path, _Keys, "a COCO or LabelMe file")
    if keys.shapes:
        return [read_labelme(path)]
    if not keys.images:
        raise InputError(f"{path}: expected COCO's `images` or LabelMe's `shapes`")
    dataset = read_coco(path, masks=True)
    if dataset.unlisted_images:
        raise InputError(f"{path}: image_id {dataset.unlisted_images[0]} is not in `images`")
    return dataset.images


def _nest(shapes: list[Shape]) -> list[MaskedObject]:
    wholes = [shape for shape in shapes if "/" not in shape.label]
    objects = [MaskedObject(whole.label, whole.box, [], whole.mask) for whole in wholes]
    for shape in shapes:
        if "/" not in shape.label:
            continue
        name, _, rest = shape.label.partition("/")
        part_name, _, actions = rest.partition(":")
        affordances = [AffordanceLabel(a.strip()) for a in actions.split(",") if a.strip()]
        part = MaskedPart(part_name.strip(), shape.box, affordances, shape.mask)
        index = _parent_index(shape, name, wholes)
        if index is None:
            objects.append(MaskedObject(name, shape.box, [part], boxed=False))
        else:
            parent = objects[index]
            parent.parts = [*(parent.parts or ()), part]
    return objects


def _parent_index(part: Shape, name: str, wholes: list[Shape]) -> int | None:
    """A part belongs to its group's object, or else to the smallest of that name around it."""
    named = [i for i, whole in enumerate(wholes) if object_name(whole.label) == object_name(name)]
    grouped = [i for i in named if part.group is not None and wholes[i].group == part.group]
    around = [i for i in named if contains(wholes[i].box, centre(part.box))]
    return min(grouped or around, key=lambda i: area(wholes[i].box), default=None)
