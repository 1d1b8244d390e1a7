"""The ways in which the built-in parser finds objects."""

from collections.abc import Collection, Iterable, Iterator
from itertools import islice
from typing import NamedTuple

import cv2
import numpy as np
import torch
from torch import Tensor

from sceneparser_ros.core.boxes import area, intersection, iou
from sceneparser_ros.core.hierarchy import Box, Part
from sceneparser_ros.core.nms import nms
from sceneparser_ros.models.coco import BY_ID, COCO, SURFACES
from sceneparser_ros.models.siglip import ZeroShotClassifier
from sceneparser_ros.parsers.builtin.heads import Heads
from sceneparser_ros.parsers.builtin.view import View

# DETR's scores.
SURE = 0.9  # needs no second opinion
_HINT = 0.1  # the least that is worth one
_LEAST_SALIENCE = 0.02
# SigLIP's probabilities.
_TARGET = 0.2  # for a name that was asked for
_UNASKED = 0.7  # for a name of its own choice
_PEER = 0.5  # for a further object beside one that it has named
_PEER_AREAS = 3  # times larger or smaller than that one
_PEER_MISSES = 2  # in a row, which end the search
# The probabilities of heads that were taught by example.
_SPOT = 0.5
_LOOK = 0.5
_FIRST_SPOTS = 8  # which are looked at even if none is the thing
# Each costs a pass of a network. A list that reaches its limit is truncated.
MOST_BY_NAME = 12
_MOST_SPOTS = 32
_IS_SURFACE = torch.tensor([name in SURFACES for name in BY_ID])


class Detection(NamedTuple):
    name: str
    score: float
    box: Box
    parts: list[Part] = []  # that were found with it  # noqa: RUF012
    by_siglip: bool = False


def by_detr(view: View, least: float = SURE) -> list[Detection]:
    probabilities, boxes, _ = view.proposals
    scores, classes = probabilities.max(-1)
    found = []
    for index, score, box in zip(classes.tolist(), scores.tolist(), boxes.tolist(), strict=True):
        if score >= least and BY_ID[index] in COCO:
            found.append(Detection(BY_ID[index], score, tuple(box)))
    return _without_duplicates(found)


def by_name(
    view: View, name: str, classifier: ZeroShotClassifier, looks: int = 3
) -> list[Detection]:
    """SigLIP's second look for a target, which the classifier knows, at a few likely boxes."""
    if name in COCO:
        likely = [*islice(_hinted_boxes(view, name), 2), *islice(_salient_boxes(view), 1)]
    else:
        likely = list(islice(_salient_boxes(view), looks))
    scored = [_classified(view, box, name, classifier) for box in nms(likely, _same_proposal)]
    found = [detection for detection in scored if detection.score > _TARGET]
    if found or name in COCO:
        # A crop takes in its neighbours, so of boxes that overlap, only the best is the thing.
        return _with_peers(view, _without_duplicates(found, nested=0.25), classifier, _PEER)
    # DETR sees nothing in a thing that fills the image.
    close_up = _classified(view, (0, 0, *view.image.size), name, classifier)
    return [close_up] if close_up.score > _UNASKED else []


def by_salience(
    view: View, wanted: Collection[str], classifier: ZeroShotClassifier
) -> list[Detection]:
    """SigLIP's name for the most salient thing, unless DETR is sure of that, and its like."""
    box = next(_salient_boxes(view, surfaces=True), None)
    if box is None:
        return []
    probabilities, boxes, _ = view.proposals
    is_that_box = (boxes == torch.tensor(box)).all(1)
    detr_score, detr_class = probabilities[is_that_box][0].max(0)
    if detr_score >= SURE or _IS_SURFACE[detr_class]:  # which most tabletop images are of
        return []
    score, index = classifier.probabilities(view.embedding(box)).max(0)
    name = classifier.names[int(index)]
    if score > _UNASKED and name in wanted:
        first = Detection(name, float(score), box, by_siglip=True)
        return _with_peers(view, [first], classifier, _UNASKED)
    return []


def by_example(view: View, name: str, spot: Heads, look: Heads) -> list[Detection]:
    """Patches that look like the object's mark a place, whose crop must look like it too."""
    found: list[Detection] = []
    for looked_at, box in enumerate(spot_boxes(view, spot)):
        if looked_at >= spot_limit(len(found)):
            break
        _, features = view.crop(box)
        score = float(look(features.whole))
        if score > _LOOK:
            found.append(Detection(name, score, box))
    return _without_duplicates(found)


def spot_boxes(view: View, spot: Heads) -> list[Box]:
    """Connected components of the patches that look like an object's, the strongest first."""
    heat = cv2.resize(spot(view.features.patches)[..., 0].numpy(), None, fx=2, fy=2)
    count, labels, bounds, _ = cv2.connectedComponentsWithStats((heat > _SPOT).astype(np.uint8))
    mass = np.bincount(labels.ravel().astype(int), (heat - _SPOT).clip(0).ravel(), count)
    least_mass = max(mass.max() / 20, 0.5)
    scale = np.divide(view.image.size, heat.shape[::-1])
    boxes: list[Box] = []
    for label in np.argsort(-mass):
        if label and mass[label] > least_mass:  # label 0 is the background
            corner = bounds[label, :2] * scale
            sides = bounds[label, 2:4] * scale
            boxes.append(tuple(np.concatenate([corner, corner + sides]).tolist()))
    return boxes


def spot_limit(found: int) -> int:
    """How many spots are looked at. Each that is the thing earns further looks."""
    return min(_FIRST_SPOTS + 2 * found, _MOST_SPOTS)


def _without_duplicates(detections: Iterable[Detection], nested: float = 0.9) -> list[Detection]:
    """NMS. Two boxes of one name are also one thing if that share of the smaller is `nested`."""

    def duplicates(a: Detection, b: Detection) -> bool:
        if iou(a.box, b.box) > 0.7:
            return True
        return a.name == b.name and _share_more_than(nested, a.box, b.box)

    ranked = sorted((d for d in detections if area(d.box)), key=lambda d: -d.score)
    return list(nms(ranked, duplicates))


def _share_more_than(share: float, a: Box, b: Box) -> bool:
    """Intersection over the smaller box."""
    return intersection(a, b) > share * min(area(a), area(b))


def _same_proposal(a: Box, b: Box) -> bool:
    return iou(a, b) >= 0.6


def _ranked_boxes(view: View, merit: Tensor, least: float) -> Iterator[Box]:
    """DETR's boxes by their merit [queries], after NMS."""
    order = merit.argsort(descending=True)[: int((merit > least).sum())]
    boxes = [tuple(box) for box in view.proposals.boxes[order].tolist()]
    return nms((box for box in boxes if area(box) > 1), _same_proposal)


def _salient_boxes(view: View, *, surfaces: bool = False) -> Iterator[Box]:
    """Boxes that hold something, of whatever kind. The large and sure come first."""
    probabilities, boxes, _ = view.proposals
    image_share = (boxes[:, 2:] - boxes[:, :2]).prod(1) / (view.image.width * view.image.height)
    salience = probabilities.sum(1) * image_share**0.25
    if not surfaces:
        salience[_IS_SURFACE[probabilities.argmax(1)]] = 0
    return _ranked_boxes(view, salience, _LEAST_SALIENCE)


def _hinted_boxes(view: View, name: str) -> Iterator[Box]:
    """Boxes in which DETR sees at least a hint of one of its own classes."""
    return _ranked_boxes(view, view.proposals.probabilities[:, BY_ID.index(name)], _HINT)


def _classified(view: View, box: Box, name: str, classifier: ZeroShotClassifier) -> Detection:
    return Detection(name, classifier.probability(view.embedding(box), name), box, by_siglip=True)


def _with_peers(
    view: View, found: list[Detection], classifier: ZeroShotClassifier, least: float
) -> list[Detection]:
    """Where there is one there may be more, so look on at boxes of its size while they fit."""
    if not found:
        return []
    name = found[0].name
    found = list(found)
    misses = 0
    candidates = _hinted_boxes(view, name) if name in COCO else _salient_boxes(view)
    for box in candidates:
        if len(found) >= MOST_BY_NAME or misses == _PEER_MISSES:
            break
        alike = any(1 / _PEER_AREAS < area(box) / area(d.box) < _PEER_AREAS for d in found)
        if not alike or any(_share_more_than(0.25, box, d.box) for d in found):
            continue
        peer = _classified(view, box, name, classifier)
        if peer.score > least:
            found.append(peer)
            misses = 0
        else:
            misses += 1
    return found
