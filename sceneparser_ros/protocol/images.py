"""The size at which a checkpoint sees an image."""

import math

import numpy as np
from numpy.typing import NDArray
from PIL import Image
from pydantic import BaseModel, PositiveInt

from sceneparser_ros.core.arrays import Size

CELL = 28  # pixels along the side of one image token


class PixelLimits(BaseModel):
    """The paper's, by default."""

    min_pixels: PositiveInt = 12_544
    max_pixels: PositiveInt = 2_007_040


def model_size(size: Size, limits: PixelLimits, cell: int) -> Size:
    """The nearest (width, height) in whole cells whose area is within the limits."""
    width, height = (round(side / cell) * cell for side in size)
    if width * height > limits.max_pixels:
        shrink = math.sqrt(size[0] * size[1] / limits.max_pixels)
        width, height = (max(math.floor(side / shrink / cell), 1) * cell for side in size)
    elif width * height < limits.min_pixels:
        grow = math.sqrt(limits.min_pixels / (size[0] * size[1]))
        width, height = (math.ceil(side * grow / cell) * cell for side in size)
    return width, height


def resize(rgb: NDArray[np.uint8], size: Size) -> NDArray[np.uint8]:
    return np.array(Image.fromarray(rgb).resize(size, Image.Resampling.BICUBIC))
