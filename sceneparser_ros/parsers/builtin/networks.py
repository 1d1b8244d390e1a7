"""The two frozen networks: DETR for objects and DINOv2 for patch features."""

from typing import NamedTuple

import numpy as np
import torch
import torch.nn.functional as F
from PIL import Image
from torch import Tensor

from sceneparser_ros.models.networks.detr import Detr
from sceneparser_ros.models.networks.dino import PATCH, Dino

SHORT_SIDE, LONG_SIDE = 800, 1333  # at most, for DETR
_MEAN, _STD = (0.485, 0.456, 0.406), (0.229, 0.224, 0.225)


class Proposals(NamedTuple):
    """What DETR makes of an image."""

    classes: Tensor  # probabilities [queries, names]
    boxes: Tensor  # [queries, 4], in the image's pixels
    maps: list[Tensor]  # the backbone's, [1, channels, rows, columns] at strides 8, 16 and 32


class Features(NamedTuple):
    """What DINOv2 makes of an image, as unit vectors."""

    whole: Tensor  # [384]
    patches: Tensor  # [rows, columns, 384]
    layers: Tensor  # [1, 4 * 384, rows, columns]: the last four layers', as they are


def normalised(image: Image.Image, device: torch.device, dtype: torch.dtype) -> Tensor:
    """[1, 3, height, width], normalised."""
    mean, std = (torch.tensor(values, device=device) * 255 for values in (_MEAN, _STD))
    pixels = torch.tensor(np.asarray(image), device=device).sub(mean).div_(std)
    return pixels.to(dtype)[None].permute(0, 3, 1, 2)


def detr_size(image: Image.Image, resolution: float = 1.0) -> Image.Image:
    scale = resolution * min(SHORT_SIDE / min(image.size), LONG_SIDE / max(image.size))
    size = max(round(image.width * scale), 32), max(round(image.height * scale), 32)
    return image.resize(size, Image.Resampling.BILINEAR, reducing_gap=2)


class Detector:
    def __init__(self, device: torch.device, dtype: torch.dtype) -> None:
        self._device, self._dtype, self._model = device, dtype, Detr(device, dtype)

    def __call__(self, image: Image.Image, resolution: float = 1.0) -> Proposals:
        """`resolution` is a share of DETR's usual input size."""
        pixels = normalised(detr_size(image, resolution), self._device, self._dtype)
        logits, boxes, maps = self._model(pixels)
        centres, sizes = boxes.cpu().chunk(2, dim=-1)
        corners = torch.cat([centres - sizes / 2, centres + sizes / 2], dim=-1).clamp(0, 1)
        classes = logits.softmax(-1)[:, :-1].cpu()
        return Proposals(classes, corners * torch.tensor(image.size * 2), maps)


class Encoder:
    def __init__(self, device: torch.device, dtype: torch.dtype) -> None:
        self._device, self._dtype, self._model = device, dtype, Dino(device, dtype)

    def __call__(self, image: Image.Image) -> Features:
        """For sides that are multiples of PATCH."""
        grid = image.height // PATCH, image.width // PATCH
        result, outputs = self._model(normalised(image, self._device, self._dtype))
        last = F.normalize(result[0].float(), dim=-1).cpu()
        layers = torch.cat(outputs[-4:], -1)[:, 1:].unflatten(1, grid)
        return Features(last[0], last[1:].unflatten(0, grid), layers.permute(0, 3, 1, 2))
