"""Training a `Refiner` to bring shaken boxes back."""

from collections.abc import Iterable
from typing import NamedTuple

import torch
from PIL import Image, ImageOps

from sceneparser_ros.core.hierarchy import Box
from sceneparser_ros.parsers.builtin.refiner import LONG_SIDE, SHIFT, Refiner, patches, small_pixels

STEPS = 2500
_PATCHES, _BATCH = 30_000, 64


class Shrunk(NamedTuple):
    image: Image.Image
    full_width: int


def shrunk(image: Image.Image) -> Shrunk:
    """At the size that a refiner sees, so that some hundreds fit in memory."""
    return Shrunk(ImageOps.contain(image, (LONG_SIDE, LONG_SIDE)), image.width)


@torch.enable_grad()
def train_refiner(
    labelled: Iterable[tuple[Shrunk, list[Box]]],
    count: int,
    shake: float,
    device: torch.device,
) -> Refiner:
    """`count` is the number of boxes, and `shake` the share of its size by which one is moved."""
    torch.manual_seed(0)
    refiner, xs, ys = Refiner(), [], []
    for (image, width), boxes in (pair for pair in labelled if pair[1]):
        pixels = small_pixels(image)
        true = (
            torch.tensor(boxes).repeat(min(-(-_PATCHES // count), 80), 1) * pixels.shape[3] / width
        )
        middles, sides = (true[:, :2] + true[:, 2:]) / 2, true[:, 2:] - true[:, :2]
        growth, shift = (
            torch.randn_like(sides) * 2.2 * shake,
            torch.randn_like(sides) * (sides * shake + 1),
        )
        xs.append(patches(pixels, middles + shift, sides * growth.exp()).bfloat16())
        ys.append(-torch.cat([shift / (sides * growth.exp()), growth], 1) / SHIFT)
    if not xs:
        return refiner.eval()
    inputs, targets = torch.cat(xs), torch.cat(ys)
    optimiser = torch.optim.AdamW(refiner.to(device).parameters(), weight_decay=0.1)
    schedule = torch.optim.lr_scheduler.OneCycleLR(optimiser, 3e-3, STEPS)
    for step in range(STEPS):
        chosen = torch.randint(len(inputs), (_BATCH,))
        x, y = inputs[chosen].float(), targets[chosen]
        for axis in (axis for axis in range(2) if step >> axis & 1):
            x, y[:, axis] = x.flip(3 - axis), -y[:, axis]
        # An edge is an edge in any colour, and in the negative.
        x[:, :3] = x[:, torch.randperm(3)] * (2 * torch.randint(2, (_BATCH, 1, 1, 1)) - 1)
        errors = refiner(x.to(device, memory_format=torch.channels_last)).cpu() - y
        (errors.abs() * torch.tensor([2, 2, 1, 1])).mean().backward()
        optimiser.step()
        schedule.step()
        optimiser.zero_grad()
    return refiner.cpu().eval()
