"""The ways in which the built-in parser finds objects."""

from collections.abc import Collection, Iterable, Iterator, Sequence
from itertools import islice
from typing import NamedTuple

import cv2
import numpy as np
import torch
from torch import Tensor

from sceneparser_ros.core.boxes import area, intersection, iou
from sceneparser_ros.core.hierarchy import Box, Part
from sceneparser_ros.parsers.builtin.coco import BY_ID, COCO
from sceneparser_ros.parsers.builtin.heads import Heads
from sceneparser_ros.parsers.builtin.naming import chances
from sceneparser_ros.parsers.builtin.view import View

SURE = 0.9  # DETR's score that needs no second opinion
_HINT = 0.1  # and the least that is worth one
_NAMED, _NAMED_UNASKED = 0.2, 0.7  # SigLIP's chance for a target, and for a name of its own choice
_SPOT, _LOOK = 0.5, 0.5
_PEER = 0.5  # and for a further one beside a thing that it has named
_PEER_AREAS = 3  # times larger or smaller than that thing
_PEER_MISSES = 2  # in a row, which end the search
_FIRST_SPOTS = 8  # which are looked at even if none is the thing
# Each costs a pass of a network. A list that reaches its limit is truncated.
MOST_BY_NAME = 12
_MOST_SPOTS = 32
_TABLE = BY_ID.index("dining table")


class Detection(NamedTuple):
    name: str
    score: float
    box: Box
    parts: list[Part] = []  # that were found with it  # noqa: RUF012
    by_siglip: bool = False


def distinct(detections: Iterable[Detection], inside: float = 0.9) -> list[Detection]:
    """Without the less sure of two detections of one thing."""

    def same(a: Detection, b: Detection) -> bool:
        nested = intersection(a.box, b.box) > inside * min(area(a.box), area(b.box))
        return iou(a.box, b.box) > 0.7 or (nested and a.name == b.name)

    kept: list[Detection] = []
    for detection in sorted(detections, key=lambda d: -d.score):
        if area(detection.box) and not any(same(detection, other) for other in kept):
            kept.append(detection)
    return kept


def by_detr(view: View, least: float = SURE) -> list[Detection]:
    classes, boxes, _ = view.proposals
    scores, indices = classes.max(-1)
    return distinct(
        Detection(BY_ID[index], score, tuple(box))
        for index, score, box in zip(indices, scores.tolist(), boxes.tolist(), strict=True)
        if score >= least and BY_ID[index] in COCO
    )


def _ranked(view: View, merit: Tensor, least: float) -> Iterator[Box]:
    """DETR's boxes by their merit [queries], without near repeats."""
    given: list[Box] = []
    for index in merit.argsort(descending=True)[: int((merit > least).sum())]:
        box = tuple(view.proposals.boxes[index].tolist())
        if area(box) > 1 and all(iou(box, other) < 0.6 for other in given):
            given.append(box)
            yield box


def salient(view: View, *, tables: bool = False) -> Iterator[Box]:
    """Boxes that hold something, of whatever kind. The large and sure come first.

    A table's crop shows what stands on it, and would be given that thing's name.
    """
    classes, boxes, _ = view.proposals
    share = (boxes[:, 2:] - boxes[:, :2]).prod(1) / (view.image.width * view.image.height)
    return _ranked(
        view, classes.sum(1) * share**0.25 * ((classes.argmax(1) != _TABLE) | tables), 0.02
    )


def _hinted(view: View, name: str) -> Iterator[Box]:
    return _ranked(view, view.proposals.classes[:, BY_ID.index(name)], _HINT)


def _judged(view: View, box: Box, name: str, names: Sequence[str], texts: Tensor) -> Detection:
    chance = chances(view.meaning(box), names, texts, name)[names.index(name)]
    return Detection(name, float(chance), box, by_siglip=True)


def _with_peers(
    view: View, found: list[Detection], names: Sequence[str], texts: Tensor, least: float
) -> list[Detection]:
    """Where there is one there may be more, so look on at boxes of its size while they fit."""
    if not found:
        return []
    name = found[0].name
    found = list(found)
    misses = 0
    for box in _hinted(view, name) if name in COCO else salient(view):
        if len(found) >= MOST_BY_NAME or misses == _PEER_MISSES:
            break
        alike = any(1 / _PEER_AREAS < area(box) / area(d.box) < _PEER_AREAS for d in found)
        apart = all(intersection(box, d.box) <= 0.25 * min(area(box), area(d.box)) for d in found)
        if not (alike and apart):
            continue
        peer = _judged(view, box, name, names, texts)
        if peer.score > least:
            found.append(peer)
            misses = 0
        else:
            misses += 1
    return found


def by_name(
    view: View, name: str, names: Sequence[str], texts: Tensor, looks: int = 3
) -> list[Detection]:
    """SigLIP's second look for a target, which is one of `names`, at a few likely boxes."""
    hinted = list(islice(_hinted(view, name), 2)) if name in COCO else []
    others = islice(salient(view), 1 if name in COCO else looks)
    boxes = hinted + [box for box in others if all(iou(box, other) < 0.6 for other in hinted)]
    judged = [_judged(view, box, name, names, texts) for box in boxes]
    found = [detection for detection in judged if detection.score > _NAMED]
    if found or name in COCO:
        # A crop takes in its neighbours, so of boxes that overlap, only the best is the thing.
        return _with_peers(view, distinct(found, inside=0.25), names, texts, _PEER)
    # DETR sees nothing in a thing that fills the image.
    close_up = _judged(view, (0, 0, *view.image.size), name, names, texts)
    return [close_up] if close_up.score > _NAMED_UNASKED else []


def unasked(
    view: View, wanted: Collection[str], names: Sequence[str], texts: Tensor
) -> list[Detection]:
    """SigLIP's name for the most salient thing, unless DETR is sure of that, and its like."""
    classes, boxes, _ = view.proposals
    for box in islice(salient(view, tables=True), 1):
        score, guess = classes[(boxes == torch.tensor(box)).all(1)][0].max(0)
        if score < SURE and guess != _TABLE:  # which most tabletop images are of
            chance, index = chances(view.meaning(box), names, texts).max(0)
            if chance > _NAMED_UNASKED and names[int(index)] in wanted:
                first = Detection(names[int(index)], float(chance), box, by_siglip=True)
                return _with_peers(view, [first], names, texts, _NAMED_UNASKED)
    return []


def spots(view: View, spot: Heads) -> list[Box]:
    """Connected patches that look like an object's, the strongest first."""
    heat = cv2.resize(spot(view.features.patches)[..., 0].numpy(), None, fx=2, fy=2)
    count, pieces, bounds, _ = cv2.connectedComponentsWithStats((heat > _SPOT).astype(np.uint8))
    mass = np.bincount(pieces.ravel().astype(int), (heat - _SPOT).clip(0).ravel(), count)
    scale = np.divide(view.image.size, heat.shape[::-1])
    boxes: list[Box] = []
    for piece in np.argsort(-mass):
        if piece and mass[piece] > max(mass.max() / 20, 0.5):
            corner, sides = bounds[piece, :2] * scale, bounds[piece, 2:4] * scale
            boxes.append(tuple(np.concatenate([corner, corner + sides]).tolist()))
    return boxes


def looks_for(found: int) -> int:
    """How many spots are looked at. Each that is the thing earns further looks."""
    return min(_FIRST_SPOTS + 2 * found, _MOST_SPOTS)


def by_example(view: View, name: str, spot: Heads, look: Heads) -> list[Detection]:
    """Patches that look like the object's mark a place, whose crop must look like it too."""
    found: list[Detection] = []
    for looked, box in enumerate(spots(view, spot)):
        if looked >= looks_for(len(found)):
            break
        score = float(look(view.crop(box)[1].whole))
        if score > _LOOK:
            found.append(Detection(name, score, box))
    return distinct(found)
