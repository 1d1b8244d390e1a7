"""From an image to a network's input."""

import numpy as np
import torch
from PIL import Image
from torch import Tensor

_IMAGENET_MEAN = (0.485, 0.456, 0.406)
_IMAGENET_STD = (0.229, 0.224, 0.225)


def normalised(image: Image.Image, device: torch.device, dtype: torch.dtype) -> Tensor:
    """[1, 3, height, width], standardised with ImageNet's statistics."""
    mean = torch.tensor(_IMAGENET_MEAN, device=device) * 255
    std = torch.tensor(_IMAGENET_STD, device=device) * 255
    pixels = torch.tensor(np.asarray(image), device=device).sub(mean).div_(std)
    return pixels.to(dtype)[None].permute(0, 3, 1, 2)
