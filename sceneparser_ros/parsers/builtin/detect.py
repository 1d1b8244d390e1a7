"""All that a model's knowledge finds in one image."""

from collections.abc import Collection, Sequence

import torch

from sceneparser_ros.core.boxes import area, iou
from sceneparser_ros.core.hierarchy import Part
from sceneparser_ros.core.synonyms import is_drawer
from sceneparser_ros.parsers.builtin import detectors
from sceneparser_ros.parsers.builtin.boxnet import outputs_of
from sceneparser_ros.parsers.builtin.coco import COCO
from sceneparser_ros.parsers.builtin.detectors import Detection
from sceneparser_ros.parsers.builtin.knowledge import Knowledge
from sceneparser_ros.parsers.builtin.manifest import PartHead
from sceneparser_ros.parsers.builtin.regions import find_parts
from sceneparser_ros.parsers.builtin.view import View

MIN_SIDE = 32  # pixels; smaller objects are listed without parts


@torch.no_grad()
def find(known: Knowledge, view: View, wanted: Collection[str] = ()) -> list[Detection]:
    """Objects with these of the model's names, or else all, from left to right."""
    manifest = known.manifest

    def sought(name: str) -> bool:
        return not wanted or name in wanted

    found: list[Detection] = []
    for index, name in enumerate(manifest.shown):
        if sought(name):
            found += detectors.by_example(
                view, name, known.spots.only([index]), known.looks.only([index])
            )
    for net, described in reversed(list(zip(known.nets, manifest.nets, strict=True))):
        drawers = "drawer" in wanted and "cabinet door" in described.objects
        if drawers or any(map(sought, described.objects)):
            seen = list(outputs_of(net, described, view).detections)
            seen += [
                d._replace(name="drawer") for d in seen if drawers and is_drawer(d.name, d.box)
            ]
            found = _with(found, [d for d in seen if sought(d.name)])
    if not wanted and manifest.named:
        found = _with(found, detectors.unasked(view, manifest.named, manifest.names, known.texts))
    if any(map(sought, COCO)):
        # What was taught comes first, since DETR has a name of its own for most things.
        found = _with(found, [d for d in detectors.by_detr(view) if sought(d.name)])
    for name in set(wanted) - {d.name for d in found}:
        if name in manifest.names and (name in COCO or name in manifest.named):
            found += detectors.by_name(view, name, manifest.names, known.texts)
    return sorted(found, key=lambda d: (d.box, d.name))


def parts_of(
    known: Knowledge, view: View, found: Detection, lent: Sequence[PartHead] = ()
) -> list[Part]:
    given = {part.part_name for part in found.parts}
    heads = [
        head for head in [*known.manifest.parts_of(found.name), *lent] if head.part not in given
    ]
    if not heads or area(found.box) < MIN_SIDE**2:
        return list(found.parts)
    crop, features = view.crop(found.box)
    maps = known.part_heads(heads)(features.patches).numpy()
    return found.parts + find_parts(maps, heads, crop.region, found.box)


def _with(first: list[Detection], further: list[Detection]) -> list[Detection]:
    """A fridge and its door are two things, though they may share a box."""

    def repeats(d: Detection, other: Detection) -> bool:
        overlap = iou(d.box, other.box)
        return overlap > 0.5 if d.name == other.name else overlap > 0.7 and d.name not in other.name

    return first + [d for d in further if not any(repeats(d, other) for other in first)]
