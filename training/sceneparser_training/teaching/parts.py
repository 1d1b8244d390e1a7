"""Teaching parts: a head on the patches of an object's crop."""

from collections import Counter
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
import torch
from PIL import ImageOps
from torch import Tensor

from sceneparser_eval.datasets.masks import Mask
from sceneparser_ros.core.hierarchy import Box
from sceneparser_ros.core.synonyms import action_name, plain
from sceneparser_ros.models.coco import BY_ID, COCO
from sceneparser_ros.parsers.builtin.crops import Crop
from sceneparser_ros.parsers.builtin.heads import LIKE, UNLIKE, Heads
from sceneparser_ros.parsers.builtin.manifest import ANY, PartHead
from sceneparser_ros.parsers.builtin.regions import find_parts
from sceneparser_ros.parsers.builtin.taught_model import TaughtModel
from sceneparser_training.teaching.fitting import LabelledFeatures, fit_head, negatives, split_folds
from sceneparser_training.teaching.photos import Photo, mask_coverage

_SURE = 0.7  # share of a patch that a mask must cover for the patch to be surely that part
_BORROWED = 0.1  # weight of the same part on other objects: a fork's handle is like a spoon's
_FINE = 8  # cells along a patch's side, of the mask that points are judged on


class PartSample(NamedTuple):
    """One part of one object in one photograph."""

    head: PartHead
    rows: LabelledFeatures  # the patches of the crop, and then of its mirror image
    photograph: Path | None = None  # None: it stands for what an earlier model was taught
    mask: Tensor | None = None  # over the crop


def describe(name: str, parts: Sequence[Any], photographs: int) -> PartHead:
    """With the commonest action, and the others that at least half of the parts have."""
    seen = Counter(
        a for p in parts for a in dict.fromkeys(action_name(a.action) for a in p.affordances)
    )
    actions: list[str] = []
    for action, count in seen.most_common():
        if not actions or 2 * count > len(parts):
            actions.append(action)
    action, *also = actions or [""]
    part = plain(parts[0].part_name)
    return PartHead(object=name, part=part, action=action, also=also, photographs=photographs)


def merged(name: str, seen: Sequence[PartSample]) -> PartHead:
    """The newest photographs' commonest actions."""
    new = [s for s in seen if s.photograph]
    actions = Counter(tuple(s.head.actions) for s in new or seen if s.head.action)
    action, *also = actions.most_common()[0][0] if actions else [""]
    earlier = sum(s.head.photographs for s in seen if not s.photograph)
    count = len({s.photograph for s in new}) + earlier
    return PartHead(
        object=name, part=seen[0].head.part, action=action, also=also, photographs=count
    )


def part_samples(photo: Photo, name: str, label: Any) -> Iterator[PartSample]:
    masks: dict[str, Mask] = {}
    for part in label.parts:  # scissors have two handles
        key = plain(part.part_name)
        mask = photo.mask(part, part.part_bbox)
        masks[key] = masks.get(key, mask) | mask
    box = label.object_bbox if label.boxed else _object_box(photo, next(iter(masks.values())), name)
    crop = Crop.around(box, photo.image.size)
    encoder = photo.networks.encoder
    picture = crop.picture(photo.image)
    both = encoder(picture).patches, encoder(ImageOps.mirror(picture)).patches.flip(1)
    features = torch.stack(both).flatten(0, 2)
    for key, mask in masks.items():
        head = describe(name, [part for part in label.parts if plain(part.part_name) == key], 1)
        coverage = mask_coverage(mask, crop.grid, crop.region)
        rows = LabelledFeatures(features, coverage.flatten().repeat(2))
        fine = mask_coverage(mask, (crop.grid[0] * _FINE, crop.grid[1] * _FINE), crop.region) > 0.5
        yield PartSample(head, rows, photo.example.image, fine)


def _object_box(photo: Photo, mask: Mask, name: str) -> Box:
    """Where only the part was labelled: the detection that holds most of it."""
    classes, boxes, _ = photo.proposals
    corners = boxes.round().long().tolist()
    held = torch.tensor([mask[y1:y2, x1:x2].sum() / mask.sum() for x1, y1, x2, y2 in corners])
    likely = 0.05 * classes.sum(1) + (classes[:, BY_ID.index(name)] if name in COCO else 0)
    best = int((held * likely).argmax())
    return tuple(boxes[best].tolist()) if held[best] > 0.3 else (0, 0, *photo.image.size)


def replay_samples(known: TaughtModel) -> list[PartSample]:
    """A model keeps no photographs, so its prototypes stand for them."""
    truth = torch.tensor([1.0] * LIKE + [0.0] * UNLIKE)
    return [
        PartSample(head, LabelledFeatures(prototypes, truth, 4.0 * min(head.photographs, 8)))
        for head, prototypes in zip(known.manifest.parts, known.parts.prototypes, strict=True)
        if head.object != ANY
    ]


def fit_part(head: PartHead, seen: Sequence[PartSample]) -> Heads:
    chosen = []
    for other, (features, truth, weight), *_ in seen:
        own = other.object == head.object
        alike = other.part == head.part
        if alike and own:
            chosen.append(LabelledFeatures(features, truth, weight))
        elif alike and (head.object == ANY or other.action == head.action):
            share = 1 if head.object == ANY else _BORROWED
            chosen.append(LabelledFeatures(features[::2], truth[::2], weight * share))
        elif own or (not alike and other.action != head.action):
            # The photograph may show our part too, unlabelled. Only this other part surely isn't.
            stride = 1 if own else 8
            chosen.append(negatives(features[truth > _SURE][::stride]))
    return fit_head(chosen)


def cross_validate(head: PartHead, seen: Sequence[PartSample], folds: int) -> float | None:
    """How often the point is on the part, in photographs that the head was not fitted on."""
    own = [
        s for s in seen if s.photograph and (s.head.object, s.head.part) == (head.object, head.part)
    ]
    asked = head.model_copy(update={"action": head.action or "any"})
    hits = []
    for hidden in split_folds([s.photograph for s in own], folds):
        fitted = fit_part(head, [s for s in seen if s.photograph not in hidden])
        for _, rows, photograph, mask in own:
            if photograph in hidden and mask is not None:
                height, width = mask.shape
                maps = fitted(rows.features.chunk(2)[0]).reshape(height // _FINE, -1, 1).numpy()
                whole = (0, 0, width, height)
                found = find_parts(maps, [asked], whole, whole)
                points = [part.affordances[0].point for part in found]
                hits.append(any(mask[int(y), int(x)] for x, y in points))
    return float(np.mean(hits)) if hits else None
