"""All that a taught model finds in one image."""

from collections.abc import Collection, Sequence

import torch

from sceneparser_ros.core.boxes import area, iou
from sceneparser_ros.core.hierarchy import Part
from sceneparser_ros.core.synonyms import wide_name, with_wide_names
from sceneparser_ros.models.coco import COCO
from sceneparser_ros.parsers.builtin import detectors
from sceneparser_ros.parsers.builtin.boxnet import outputs_of
from sceneparser_ros.parsers.builtin.detectors import Detection
from sceneparser_ros.parsers.builtin.manifest import PartHead
from sceneparser_ros.parsers.builtin.regions import find_parts
from sceneparser_ros.parsers.builtin.taught_model import TaughtModel
from sceneparser_ros.parsers.builtin.view import View

MIN_SIDE = 32  # pixels; smaller objects are listed without parts


@torch.no_grad()
def detect_objects(
    taught: TaughtModel, view: View, wanted: Collection[str] = ()
) -> list[Detection]:
    """Objects with these of the model's names, or else all, from left to right."""
    manifest = taught.manifest

    def sought(name: str) -> bool:
        return not wanted or name in wanted

    found: list[Detection] = []
    for index, name in enumerate(manifest.shown):
        if sought(name):
            spot = taught.spots.only([index])
            look = taught.looks.only([index])
            found += detectors.by_example(view, name, spot, look)
    nets = list(zip(taught.nets, manifest.nets, strict=True))
    for net, described in reversed(nets):  # the last to be taught comes first
        if any(map(sought, with_wide_names(described.objects))):
            detections = outputs_of(net, described, view).detections
            detections = detections + _under_wide_names(detections, wanted)
            found = _merged(found, [d for d in detections if sought(d.name)])
    if not wanted and manifest.named:
        found = _merged(found, detectors.by_salience(view, manifest.named, taught.classifier))
    if any(map(sought, COCO)):
        # What was taught comes first, since DETR has a name of its own for most things.
        found = _merged(found, [d for d in detectors.by_detr(view) if sought(d.name)])
    for name in set(wanted) - {d.name for d in found}:
        if name in manifest.names and (name in COCO or name in manifest.named):
            found += detectors.by_name(view, name, taught.classifier)
    return sorted(found, key=lambda d: (d.box, d.name))


def detect_parts(
    taught: TaughtModel, view: View, detection: Detection, lent: Sequence[PartHead] = ()
) -> list[Part]:
    """Those that came with the detection, and what its own heads and the `lent` ones find."""
    given = {part.part_name for part in detection.parts}
    heads = [*taught.manifest.parts_of(detection.name), *lent]
    heads = [head for head in heads if head.part not in given]
    if not heads or area(detection.box) < MIN_SIDE**2:
        return list(detection.parts)
    crop, features = view.crop(detection.box)
    maps = taught.part_heads(heads)(features.patches).numpy()
    return detection.parts + find_parts(maps, heads, crop.region, detection.box)


def _under_wide_names(detections: list[Detection], wanted: Collection[str]) -> list[Detection]:
    """Copies of the detections that their shape gives a `wanted` name."""
    copies = []
    for detection in detections:
        name = wide_name(detection.name, detection.box)
        if name and name in wanted:
            copies.append(detection._replace(name=name))
    return copies


def _merged(first: list[Detection], further: list[Detection]) -> list[Detection]:
    """One detector's results, and those of the next that are new."""

    def repeats(new: Detection, old: Detection) -> bool:
        overlap = iou(new.box, old.box)
        if new.name == old.name:
            return overlap > 0.5
        # A fridge and its door are two things, though they may share a box.
        return overlap > 0.7 and new.name not in old.name

    return first + [new for new in further if not any(repeats(new, old) for old in first)]
