"""Teaching an object from a few photographs: one head for its patches, and one for its crops."""

import random
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
import torch
from PIL import Image, ImageOps
from torch import Tensor

from sceneparser_eval.datasets.masks import Mask
from sceneparser_ros.core.boxes import area, intersection, iou
from sceneparser_ros.core.hierarchy import Box
from sceneparser_ros.parsers.builtin.crops import Crop
from sceneparser_ros.parsers.builtin.detectors import by_example
from sceneparser_ros.parsers.builtin.heads import Heads
from sceneparser_ros.parsers.builtin.taught_model import TaughtModel
from sceneparser_ros.parsers.builtin.view import View
from sceneparser_training.examples import Example
from sceneparser_training.teaching.fitting import (
    LabelledFeatures,
    fit_head,
    negatives,
    spherical_kmeans,
    split_folds,
)
from sceneparser_training.teaching.photos import Photo, PhotoLoader, mask_coverage

# Cosines from which a stored negative may be this very thing.
_SAME_PATCH = 0.6
_SAME_WHOLE = 0.4
_MAX_INSTANCES = 4  # of one photograph whose crops are learned
_OTHER_PATCHES = 2048
_OTHER_WHOLES = 768


class SupportImage(NamedTuple):
    """One photograph of the object."""

    photo: Photo
    boxes: list[Box]
    patches: LabelledFeatures
    wholes: LabelledFeatures


def _crop_embedding(view: View, box: Box, *, mirrored: bool = False) -> Tensor:
    picture = Crop.around(box, view.image.size).picture(view.image)
    return view.networks.encoder(ImageOps.mirror(picture) if mirrored else picture).whole


def _random_box(size: tuple[int, int], rng: random.Random) -> Box:
    width, height = (side * rng.uniform(0.15, 0.7) for side in size)
    x = rng.uniform(0, size[0] - width)
    y = rng.uniform(0, size[1] - height)
    return x, y, x + width, y + height


def _patch_features(view: View, mask: Mask) -> LabelledFeatures:
    features = view.features.patches  # [rows, columns, features]
    shares = mask_coverage(mask, (features.shape[1], features.shape[0]))
    return LabelledFeatures(features.flatten(0, 1), shares.flatten())


def support_image(photo: Photo, name: str) -> SupportImage:
    labels = [label for other, label in photo.labels if other == name and label.boxed]
    boxes = [label.object_bbox for label in labels]
    image = photo.image
    rng = random.Random(0)
    mask = np.any([photo.mask(label, label.object_bbox) for label in labels], axis=0)
    # A robot sees the thing from further off than people photograph it.
    border = max(image.size) // 2
    far_image = ImageOps.mirror(ImageOps.expand(image, border))
    far_mask = np.asarray(ImageOps.mirror(ImageOps.expand(Image.fromarray(mask), border)))
    near = _patch_features(photo, mask)
    far = _patch_features(View(photo.networks, far_image), far_mask)
    patches = LabelledFeatures(
        torch.cat([near.features, far.features]), torch.cat([near.truth, far.truth])
    )

    like = []
    for box in boxes[:_MAX_INSTANCES]:
        for turn in range(4):
            jitter = [rng.uniform(-0.12, 0.12) for _ in box]
            shifts = np.tile(np.subtract(box[2:], box[:2]), 2) * jitter
            moved = np.clip(box + shifts * bool(turn), 0, image.size * 2)
            like.append(_crop_embedding(photo, tuple(moved.tolist()), mirrored=turn % 2 == 1))
    others = [label.object_bbox for other, label in photo.labels if other != name][:3]
    others += [_random_box(image.size, rng) for _ in range(40)]
    apart = [
        o
        for o in others
        if all(intersection(o, box) < 0.15 * min(area(o), area(box)) for box in boxes)
    ]
    unlike = [_crop_embedding(photo, box) for box in apart[:4]]
    truth = torch.tensor([1.0] * len(like) + [0.0] * len(unlike))
    return SupportImage(photo, boxes, patches, LabelledFeatures(torch.stack(like + unlike), truth))


def fit_few_shot(shown: Sequence[SupportImage], known: TaughtModel) -> tuple[Heads, Heads]:
    def fit(rows: list[LabelledFeatures], others: Tensor, same: float) -> Heads:
        positives = [r.features[r.truth >= r.truth.max().clamp(max=0.6)] for r in rows]
        own = spherical_kmeans(torch.cat(positives), 32)
        return fit_head([*rows, negatives(others[(others @ own.T).amax(1) < same])])

    return (
        fit([s.patches for s in shown], known.other_patches, _SAME_PATCH),
        fit([s.wholes for s in shown], known.other_wholes, _SAME_WHOLE),
    )


def cross_validate(
    name: str, shown: Sequence[SupportImage], known: TaughtModel, folds: int
) -> float | None:
    """F1 of boxes at IoU 0.5, in photographs that the heads were not fitted on."""
    hits = total = 0
    for hidden in split_folds([s.photo for s in shown], folds):
        heads = fit_few_shot([s for s in shown if s.photo not in hidden], known)
        for photo, boxes, *_ in (s for s in shown if s.photo in hidden):
            found = by_example(photo, name, *heads)
            hits += sum(any(iou(box, d.box) >= 0.5 for d in found) for box in boxes)
            total += len(found) + len(boxes)
    return 2 * hits / total if total else None


def background_features(loader: PhotoLoader, examples: Sequence[Example]) -> tuple[Tensor, Tensor]:
    """A summary of these photographs' patches and crops."""
    rng = random.Random(0)
    patches = []
    wholes = []
    for photo in loader.photos(rng.sample(examples, min(len(examples), 200)), "backgrounds"):
        patches.append(photo.features.patches.flatten(0, 1)[::7])
        boxes = [photo.labels[0][1].object_bbox] if photo.labels else []
        boxes += [_random_box(photo.image.size, rng) for _ in range(2)]
        wholes += [photo.features.whole, *(_crop_embedding(photo, box) for box in boxes)]
    patch_centres = spherical_kmeans(torch.cat(patches), _OTHER_PATCHES)
    whole_centres = spherical_kmeans(torch.stack(wholes), _OTHER_WHOLES)
    return patch_centres, whole_centres
