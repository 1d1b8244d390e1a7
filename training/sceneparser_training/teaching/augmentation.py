"""Augmented copies of photographs as feature maps, made once and small enough to keep in memory."""

import random
from collections.abc import Sequence
from pathlib import Path
from typing import NamedTuple

import torch
import torch.nn.functional as F
from PIL import Image, ImageEnhance, ImageOps
from torch import Tensor

from sceneparser_ros.core.synonyms import plain
from sceneparser_ros.models.box_ops import areas
from sceneparser_ros.parsers.builtin.boxnet import maps_of
from sceneparser_ros.parsers.builtin.manifest import Net
from sceneparser_ros.parsers.builtin.view import View
from sceneparser_training.teaching.photos import Photo

CHANNELS = (96, 192, 192, 384)  # that each map is reduced to
_STEPS = 24  # of eight bits, to a standard deviation


class Projection(NamedTuple):
    """Onto a map's principal components, half whitened."""

    weight: Tensor  # [reduced, channels]
    bias: Tensor


class AugmentedView(NamedTuple):
    photograph: Path
    size: tuple[int, int]
    maps: list[Tensor]  # int8
    # For objects and for parts: boxes [n, 4] as fractions, and their classes [n].
    truth: list[tuple[Tensor, Tensor]]

    def inputs(self, dtype: torch.dtype, device: torch.device) -> list[Tensor]:
        return [m.to(device, dtype).div_(_STEPS) for m in self.maps]


def pca_projections(photos: Sequence[Photo]) -> list[Projection]:
    found = []
    samples = [
        [m[0].flatten(1).T[:: m[0, 0].numel() // 400 + 1].float().cpu() for m in maps_of(p)]
        for p in photos
    ]
    for pieces, channels in zip(zip(*samples, strict=True), CHANNELS, strict=True):
        x = torch.cat(pieces)
        mean = x.mean(0)
        spread = x.std(0) + 0.3 * x.std(0).mean()
        values, vectors = torch.linalg.eigh(((x - mean) / spread).T.cov())
        weight = (
            vectors[:, -channels:] / values[-channels:].clamp(min=1e-4) ** 0.25 / spread[:, None]
        )
        weight /= ((x - mean) @ weight).std()
        found.append(Projection(weight.T, -mean @ weight))
    return found


def augment(photo: Photo, turn: int, net: Net, onto: Sequence[Projection]) -> AugmentedView:
    """Turn 0 is the photograph itself, odd turns are mirrored, and later ones zoomed and tinted."""
    image = photo.image
    rng = random.Random(f"{photo.example.image.name} {turn}")
    width, height = image.size
    region = [0, 0, width, height]
    if turn > 1:
        zoom = rng.uniform(0.62, 1.25)
        stretch = rng.uniform(0.8, 1.25) ** 0.5
        w = width * zoom * stretch
        h = height * zoom / stretch
        x = rng.random() * (width - w)
        y = rng.random() * (height - h)
        region = [round(value) for value in (x, y, x + w, y + h)]
        image = image.crop((region[0], region[1], region[2], region[3])).resize(
            image.size, Image.Resampling.BICUBIC
        )
        for kind in (ImageEnhance.Brightness, ImageEnhance.Contrast, ImageEnhance.Color):
            image = kind(image).enhance(rng.uniform(0.65, 1.35))
    if turn % 2:
        image = ImageOps.mirror(image)
        region[::2] = region[2::-2]

    pairs = [(head.object, head.part) for head in net.parts]
    labels = [(name, label) for name, label in photo.labels if name in net.objects]
    objects = [(*label.object_bbox, net.objects.index(name)) for name, label in labels]
    parts = [
        (*p.part_bbox, pairs.index((name, plain(p.part_name))))
        for name, label in labels
        for p in label.parts
    ]
    maps = []
    for m, (weight, bias) in zip(maps_of(View(photo.networks, image)), onto, strict=True):
        reduced = F.conv2d(m, weight[..., None, None].to(m), bias.to(m)) * _STEPS
        maps.append(reduced.round().clamp(-127, 127).to("cpu", torch.int8))
    return AugmentedView(
        photo.example.image, image.size, maps, [_inside(rows, region) for rows in (objects, parts)]
    )


def _inside(rows: Sequence[Sequence[float]], region: list[int]) -> tuple[Tensor, Tensor]:
    table = torch.tensor(rows).reshape(-1, 5)
    start, end = torch.tensor(region).view(2, 2)
    boxes = ((table[:, :4].view(-1, 2, 2) - start) / (end - start)).sort(1).values.flatten(1)
    kept = areas(boxes.clamp(0, 1)) > areas(boxes) / 4
    return boxes.clamp(0, 1)[kept], table[kept, 4].long()
