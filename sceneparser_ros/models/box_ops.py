"""Boxes [..., 4] as tensors, for decoding and for losses that need gradients, such as GIoU."""

import torch
from torch import Tensor

from sceneparser_ros.core.arrays import Size


def to_corners(centres: Tensor, sides: Tensor) -> Tensor:
    """[x1, y1, x2, y2], from centres [..., 2] and widths and heights [..., 2]."""
    return torch.cat([centres - sides / 2, centres + sides / 2], -1)


def to_pixels(fractions: Tensor, size: Size) -> Tensor:
    """Boxes in fractions of an image, clipped to it and in its pixels, on the CPU."""
    return fractions.cpu().clamp(0, 1) * torch.tensor(size * 2)


def areas(boxes: Tensor) -> Tensor:
    return (boxes[..., 2:] - boxes[..., :2]).clamp(min=0).prod(-1)


def overlaps(a: Tensor, b: Tensor) -> tuple[Tensor, Tensor]:
    """The areas of the intersections and of the unions."""
    top_left = a[..., :2].maximum(b[..., :2])
    bottom_right = a[..., 2:].minimum(b[..., 2:])
    shared = areas(torch.cat([top_left, bottom_right], -1))
    return shared, areas(a) + areas(b) - shared
