"""The view of one object that part heads are taught on and asked about."""

import math
from typing import NamedTuple

from PIL import Image

from sceneparser_ros.core.hierarchy import Box
from sceneparser_ros.models.networks.dino import PATCH

MARGIN = 0.08  # of the box's longer side
MOST_PATCHES, LEAST_PATCHES = 24, 16  # along the side of a square of the same area
_PIXELS_A_PATCH = 6  # finer than this, enlarging adds cost but no detail


class Crop(NamedTuple):
    region: Box
    grid: tuple[int, int]  # patches across and down

    @classmethod
    def around(cls, box: Box, size: tuple[int, int]) -> "Crop":
        margin = MARGIN * max(box[2] - box[0], box[3] - box[1])
        x1, y1 = max(box[0] - margin, 0), max(box[1] - margin, 0)
        x2, y2 = min(box[2] + margin, size[0]), min(box[3] + margin, size[1])
        side = math.sqrt((x2 - x1) * (y2 - y1))
        scale = min(max(side / _PIXELS_A_PATCH, LEAST_PATCHES), MOST_PATCHES) / side
        grid = max(round((x2 - x1) * scale), 4), max(round((y2 - y1) * scale), 4)
        return cls((x1, y1, x2, y2), grid)

    def picture(self, image: Image.Image) -> Image.Image:
        size = self.grid[0] * PATCH, self.grid[1] * PATCH
        return image.resize(size, Image.Resampling.BICUBIC, self.region, reducing_gap=2)
