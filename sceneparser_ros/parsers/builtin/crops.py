"""The view of one object that part heads are taught on and asked about."""

import math
from typing import NamedTuple

from PIL import Image

from sceneparser_ros.core.arrays import Size
from sceneparser_ros.core.boxes import with_margin
from sceneparser_ros.core.hierarchy import Box
from sceneparser_ros.models.interfaces import CROP_MARGIN
from sceneparser_ros.models.networks.dino import PATCH

# Along the side of a square of the crop's area.
MOST_PATCHES = 24
LEAST_PATCHES = 16
_PIXELS_A_PATCH = 6  # finer than this, enlarging adds cost but no detail


class Crop(NamedTuple):
    region: Box
    grid: tuple[int, int]  # patches across and down

    @classmethod
    def around(cls, box: Box, size: Size) -> "Crop":
        region = with_margin(box, CROP_MARGIN, size)
        width = region[2] - region[0]
        height = region[3] - region[1]
        side = math.sqrt(width * height)
        patches = min(max(side / _PIXELS_A_PATCH, LEAST_PATCHES), MOST_PATCHES)
        scale = patches / side
        columns = max(round(width * scale), 4)
        rows = max(round(height * scale), 4)
        return cls(region, (columns, rows))

    def picture(self, image: Image.Image) -> Image.Image:
        size = self.grid[0] * PATCH, self.grid[1] * PATCH
        return image.resize(size, Image.Resampling.BICUBIC, self.region, reducing_gap=2)
