"""Telling that an image holds more of a kind than the built-in parser has listed.

In a crowd the detectors' scores fall below their thresholds, and in a dense one they see only
texture. So many unsure boxes of one kind are a crowd. Where a detector is sure of little, it also
looks at a ninth of the image (as in sliced inference, SAHI), in which a crowd is thin again.
"""

from collections import Counter
from collections.abc import Collection, Sequence

import numpy as np
import torch

from sceneparser_ros.core.boxes import area, centre, iou
from sceneparser_ros.core.hierarchy import Box
from sceneparser_ros.core.synonyms import with_wide_names
from sceneparser_ros.models.coco import COCO
from sceneparser_ros.parsers.builtin import detectors
from sceneparser_ros.parsers.builtin.boxnet import LEAST_OBJECT, BoxNet, outputs_of, peaks
from sceneparser_ros.parsers.builtin.detectors import SURE, Detection
from sceneparser_ros.parsers.builtin.manifest import Net
from sceneparser_ros.parsers.builtin.taught_model import TaughtModel
from sceneparser_ros.parsers.builtin.view import View

# DETR. A crowd is so many unsure boxes of one name, or fewer that are likely and not tiny.
_UNSURE_SCORE = 0.5
_UNSURE = 26
_LIKELY_SCORE = 0.7
_LIKELY = 12
_TINY = 0.003  # of the image; DETR is unsure of such things even when they are few
_FAINT = 0.1
_BUSY_SCORE = 0.3
_BUSY_QUERIES = 60  # of its 100: with so many taken, things of any kind are lost
_FEW_SURE = 3
_FAINT_A_SURE = 12  # so many faint boxes for each of those few call for a closer look
# A box net.
_NET_UNSURE_SCORE = 0.2
_NET_UNSURE = 20
_NET_FAINT_SCORE = 0.08
_NET_FAINT = 20
_NET_FAINT_A_SURE = 7
# Objects that were taught by example.
_FOUND_AMONG_SPOTS = 4  # with these found, spots that were not looked at are likely to be more
_WIDE_SPOT = 0.15  # of the image: neighbours' patches may have joined
# The closer look.
_ZOOM = 3
_LEAST_WINDOW = 32  # pixels
_ZOOM_RESOLUTION = 0.5  # DETR then takes a fourth of its time
_ZOOM_SCORE = 0.7
# So many unlisted things in the window make a crowd.
_ZOOM_DETR = 7
_ZOOM_NET = 4
_ZOOM_OTHERS = 3


@torch.no_grad()
def crowded_names(
    taught: TaughtModel, view: View, found: Sequence[Detection], wanted: Collection[str] = ()
) -> set[str]:
    """Of the `wanted` names, or else of all, those of which `found` lacks many."""
    manifest = taught.manifest
    sought = set(wanted or manifest.vocabulary())
    crowded: set[str] = set()
    by_heads = set(manifest.shown)
    for net, described in zip(taught.nets, manifest.nets, strict=True):
        names = with_wide_names(described.objects)
        by_heads |= names
        if names & sought and _net_is_crowded(net, described, view):
            crowded |= names
    for index, name in enumerate(manifest.shown):
        if name in sought and _shown_is_crowded(taught, index, view, found):
            crowded.add(name)
    crowded |= _frequent([d for d in found if d.by_siglip], detectors.MOST_BY_NAME)
    if sought & (COCO | (set(manifest.named) - by_heads)):
        by_detr = _detr_crowds(taught, view, found, set(wanted), by_heads)
        crowded |= by_detr
        if by_detr and wanted:  # DETR may have another name for what SigLIP calls the target
            crowded |= {detection.name for detection in found if detection.by_siglip}
    return crowded & sought


def _detr_crowds(
    taught: TaughtModel,
    view: View,
    found: Sequence[Detection],
    wanted: set[str],
    by_heads: set[str],
) -> set[str]:
    """Among the names that rest on DETR's boxes, whether it or SigLIP names them."""
    faint = detectors.by_detr(view, _FAINT)
    busy = [d.name for d in faint if d.score >= _BUSY_SCORE]
    if len(busy) >= _BUSY_QUERIES:
        return wanted or {Counter(busy).most_common(1)[0][0]}
    unsure = [d for d in faint if _UNSURE_SCORE <= d.score < SURE]
    tiny = _TINY * view.image.width * view.image.height
    likely = [d for d in unsure if d.score >= _LIKELY_SCORE and area(d.box) > tiny]
    crowded = _frequent(unsure, _UNSURE) | _frequent(likely, _LIKELY)
    sure = sum(d.score >= SURE for d in faint)
    window = _window(view, [d.box for d in faint])
    if not window or sure > _FEW_SURE or len(faint) < _FAINT_A_SURE * sure:
        return crowded
    zoom = view.zoom(window, _ZOOM_RESOLUTION)
    if not wanted or wanted & (COCO - crowded):
        unlisted = _unlisted(detectors.by_detr(zoom, _ZOOM_SCORE), window, found)
        crowded |= _frequent(unlisted, _ZOOM_DETR)
    for name in (wanted & set(taught.manifest.named)) - by_heads:
        # A thing that fills the window has no crowd of its like in there.
        if all(area(d.box) < area(window) / 2 for d in found if d.name == name):
            seen = detectors.by_name(zoom, name, taught.classifier)
            crowded |= _frequent(_unlisted(seen, window, found), _ZOOM_OTHERS)
    return crowded


def _net_is_crowded(net: BoxNet, described: Net, view: View) -> bool:
    outputs = outputs_of(net, described, view)
    faint = [
        peak for peak in peaks(outputs.objects, _NET_FAINT_SCORE) if peak.score <= LEAST_OBJECT
    ]
    if sum(peak.score > _NET_UNSURE_SCORE for peak in faint) >= _NET_UNSURE:
        return True
    if len(faint) < max(_NET_FAINT, _NET_FAINT_A_SURE * len(outputs.detections)):
        return False
    boxes = [tuple(np.multiply(peak.box.tolist(), view.image.size * 2)) for peak in faint]
    window = _window(view, boxes)
    if not window:
        return False
    seen = outputs_of(net, described, view.zoom(window, 1.0)).detections
    return len(_unlisted(seen, window, outputs.detections)) >= _ZOOM_NET


def _shown_is_crowded(
    taught: TaughtModel, index: int, view: View, found: Sequence[Detection]
) -> bool:
    name = taught.manifest.shown[index]
    spot = taught.spots.only([index])
    spots = detectors.spot_boxes(view, spot)
    listed = [detection for detection in found if detection.name == name]
    if len(spots) > detectors.spot_limit(len(listed)) and len(listed) >= _FOUND_AMONG_SPOTS:
        return True
    whole = view.image.width * view.image.height
    window = _window(view, spots)
    many = len(spots) >= len(listed) + _FOUND_AMONG_SPOTS
    if not window or not (many or any(area(box) > _WIDE_SPOT * whole for box in spots)):
        return False
    seen = detectors.by_example(view.zoom(window, 1.0), name, spot, taught.looks.only([index]))
    return len(_unlisted(seen, window, listed)) >= _ZOOM_OTHERS


def _frequent(detections: Sequence[Detection], least: int) -> set[str]:
    counts = Counter(detection.name for detection in detections)
    return {name for name, count in counts.items() if count >= least}


def _window(view: View, boxes: Sequence[Box]) -> Box | None:
    """Whole pixels around the median of the boxes, or the image's middle. None in a tiny image."""
    size = np.array(view.image.size)
    sides = size // _ZOOM
    if sides.min() < _LEAST_WINDOW:
        return None
    middle = np.median([centre(box) for box in boxes], axis=0) if boxes else size / 2
    corner = np.clip(middle - sides / 2, 0, size - sides).round()
    return tuple(np.concatenate([corner, corner + sides]).tolist())


def _unlisted(
    seen: Sequence[Detection], window: Box, listed: Sequence[Detection]
) -> list[Detection]:
    """Of what was `seen` in the window's own pixels."""

    def is_listed(detection: Detection) -> bool:
        box = np.add(detection.box, window[:2] * 2).tolist()
        return any(iou(box, other.box) > 0.3 for other in listed)

    return [detection for detection in seen if not is_listed(detection)]
