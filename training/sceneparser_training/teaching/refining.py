"""Training a `Refiner` to bring jittered boxes back."""

import math
from collections.abc import Iterable
from typing import NamedTuple

import torch
from PIL import Image, ImageOps

from sceneparser_ros.core.hierarchy import Box
from sceneparser_ros.parsers.builtin.refiner import LONG_SIDE, SHIFT, Refiner, patches, small_pixels

STEPS = 2500
_PATCHES = 30_000
_BATCH = 64


class Thumbnail(NamedTuple):
    image: Image.Image
    full_width: int


def thumbnail(image: Image.Image) -> Thumbnail:
    """At the size that a refiner sees, so that some hundreds fit in memory."""
    return Thumbnail(ImageOps.contain(image, (LONG_SIDE, LONG_SIDE)), image.width)


@torch.enable_grad()
def train_refiner(
    labelled: Iterable[tuple[Thumbnail, list[Box]]],
    count: int,
    jitter: float,
    device: torch.device,
) -> Refiner:
    """`count` is the number of boxes, and `jitter` the share of its size by which one is moved."""
    torch.manual_seed(0)
    refiner = Refiner()
    xs = []
    ys = []
    for (image, width), boxes in labelled:
        if not boxes:
            continue
        pixels = small_pixels(image)
        copies = min(math.ceil(_PATCHES / count), 80)
        true = torch.tensor(boxes).repeat(copies, 1) * pixels.shape[3] / width
        middles = (true[:, :2] + true[:, 2:]) / 2
        sides = true[:, 2:] - true[:, :2]
        growth = torch.randn_like(sides) * 2.2 * jitter
        shift = torch.randn_like(sides) * (sides * jitter + 1)
        xs.append(patches(pixels, middles + shift, sides * growth.exp()).bfloat16())
        ys.append(-torch.cat([shift / (sides * growth.exp()), growth], 1) / SHIFT)
    if not xs:
        return refiner.eval()
    inputs = torch.cat(xs)
    targets = torch.cat(ys)
    optimiser = torch.optim.AdamW(refiner.to(device).parameters(), weight_decay=0.1)
    schedule = torch.optim.lr_scheduler.OneCycleLR(optimiser, 3e-3, STEPS)
    for step in range(STEPS):
        chosen = torch.randint(len(inputs), (_BATCH,))
        x = inputs[chosen].float()
        y = targets[chosen]
        for axis in range(2):  # the four mirrorings, in turn
            if step >> axis & 1:
                x = x.flip(3 - axis)
                y[:, axis] = -y[:, axis]
        # An edge is an edge in any colour, and in the negative.
        x[:, :3] = x[:, torch.randperm(3)] * (2 * torch.randint(2, (_BATCH, 1, 1, 1)) - 1)
        errors = refiner(x.to(device, memory_format=torch.channels_last)).cpu() - y
        (errors.abs() * torch.tensor([2, 2, 1, 1])).mean().backward()
        optimiser.step()
        schedule.step()
        optimiser.zero_grad()
    return refiner.cpu().eval()
