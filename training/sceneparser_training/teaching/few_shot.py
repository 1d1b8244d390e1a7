"""Teaching an object from a few photographs: one head for its patches, and one for its crops."""

import random
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
import torch
from PIL import Image, ImageOps
from torch import Tensor

from sceneparser_ros.core.boxes import area, intersection, iou
from sceneparser_ros.core.hierarchy import Box
from sceneparser_ros.parsers.builtin.crops import Crop
from sceneparser_ros.parsers.builtin.detectors import by_example
from sceneparser_ros.parsers.builtin.heads import Heads
from sceneparser_ros.parsers.builtin.taught_model import TaughtModel
from sceneparser_ros.parsers.builtin.view import View
from sceneparser_training.examples import Example
from sceneparser_training.teaching.fitting import Rows, fit_head, held_out, means, negatives
from sceneparser_training.teaching.photos import Photo, Studio, cover

_SAME_PATCH, _SAME_WHOLE = 0.6, 0.4  # cosines from which a stored negative may be this very thing
_MOST_INSTANCES = 4  # of one photograph whose crops are learned
_OTHER_PATCHES, _OTHER_WHOLES = 2048, 768


class Showing(NamedTuple):
    """One photograph of the object."""

    photo: Photo
    boxes: list[Box]
    patches: Rows
    wholes: Rows


def _whole(view: View, box: Box, *, mirrored: bool = False) -> Tensor:
    picture = Crop.around(box, view.image.size).picture(view.image)
    return view.networks.encoder(ImageOps.mirror(picture) if mirrored else picture).whole


def _any_box(size: tuple[int, int], rng: random.Random) -> Box:
    width, height = (side * rng.uniform(0.15, 0.7) for side in size)
    x, y = rng.uniform(0, size[0] - width), rng.uniform(0, size[1] - height)
    return x, y, x + width, y + height


def showing(photo: Photo, name: str) -> Showing:
    labels = [label for its, label in photo.labels if its == name and label.boxed]
    boxes, image, rng = [label.object_bbox for label in labels], photo.image, random.Random(0)
    mask = np.any([photo.mask(label, label.object_bbox) for label in labels], axis=0)
    # A robot sees the thing from further off than people photograph it.
    far = [
        ImageOps.mirror(ImageOps.expand(i, max(image.size) // 2))
        for i in (image, Image.fromarray(mask))
    ]
    views = (photo, mask), (View(photo.networks, far[0]), np.asarray(far[1]))
    features = [view.features.patches for view, _ in views]
    covers = [cover(m, (f.shape[1], f.shape[0])) for f, (_, m) in zip(features, views, strict=True)]
    patches = Rows(
        torch.cat([f.flatten(0, 1) for f in features]), torch.cat([c.flatten() for c in covers])
    )

    like = []
    for box in boxes[:_MOST_INSTANCES]:
        for turn in range(4):
            shifts = np.tile(np.subtract(box[2:], box[:2]), 2) * [
                rng.uniform(-0.12, 0.12) for _ in box
            ]
            moved = np.clip(box + shifts * bool(turn), 0, image.size * 2)
            like.append(_whole(photo, tuple(moved.tolist()), mirrored=turn % 2 == 1))
    others = [label.object_bbox for its, label in photo.labels if its != name][:3]
    others += [_any_box(image.size, rng) for _ in range(40)]
    apart = [
        o
        for o in others
        if all(intersection(o, box) < 0.15 * min(area(o), area(box)) for box in boxes)
    ]
    unlike = [_whole(photo, box) for box in apart[:4]]
    truth = torch.tensor([1.0] * len(like) + [0.0] * len(unlike))
    return Showing(photo, boxes, patches, Rows(torch.stack(like + unlike), truth))


def fit_shown(shown: Sequence[Showing], known: TaughtModel) -> tuple[Heads, Heads]:
    def fit(rows: list[Rows], others: Tensor, same: float) -> Heads:
        own = means(
            torch.cat([r.features[r.truth >= r.truth.max().clamp(max=0.6)] for r in rows]), 32
        )
        return fit_head([*rows, negatives(others[(others @ own.T).amax(1) < same])])

    return (
        fit([s.patches for s in shown], known.other_patches, _SAME_PATCH),
        fit([s.wholes for s in shown], known.other_wholes, _SAME_WHOLE),
    )


def cross_validate(
    name: str, shown: Sequence[Showing], known: TaughtModel, folds: int
) -> float | None:
    """F1 of boxes at IoU 0.5, in photographs that the heads were not fitted on."""
    hits = total = 0
    for hidden in held_out([s.photo for s in shown], folds):
        heads = fit_shown([s for s in shown if s.photo not in hidden], known)
        for photo, boxes, *_ in (s for s in shown if s.photo in hidden):
            found = by_example(photo, name, *heads)
            hits += sum(any(iou(box, d.box) >= 0.5 for d in found) for box in boxes)
            total += len(found) + len(boxes)
    return 2 * hits / total if total else None


def other_things(studio: Studio, examples: Sequence[Example]) -> tuple[Tensor, Tensor]:
    """A summary of these photographs' patches and crops."""
    rng, patches, wholes = random.Random(0), [], []
    for photo in studio.photos(rng.sample(examples, min(len(examples), 200)), "backgrounds"):
        patches.append(photo.features.patches.flatten(0, 1)[::7])
        boxes = [photo.labels[0][1].object_bbox] if photo.labels else []
        boxes += [_any_box(photo.image.size, rng) for _ in range(2)]
        wholes += [photo.features.whole, *(_whole(photo, box) for box in boxes)]
    return means(torch.cat(patches), _OTHER_PATCHES), means(torch.stack(wholes), _OTHER_WHOLES)
