"""Moving a box's sides onto the edges in the pixels, which feature maps are too coarse to show."""

import numpy as np
import torch
import torch.nn.functional as F
from PIL import Image, ImageOps
from torch import Tensor, nn

LONG_SIDE = 640  # of the image, in whose pixels boxes are here
SHIFT = 0.2  # of a box's size, for each unit of output
_SIDE = 32


def small_pixels(image: Image.Image) -> Tensor:
    """[1, 3, height, width], from 0 to 1."""
    small = ImageOps.contain(image, (LONG_SIDE, LONG_SIDE))
    return torch.tensor(np.asarray(small)).permute(2, 0, 1)[None] / 255


def patches(pixels: Tensor, centres: Tensor, sides: Tensor) -> Tensor:
    """[boxes, 5, 32, 32]: around each box with its contrast evened out, and how large that was."""
    reach = 1.1 * sides + 3
    steps = (torch.arange(_SIDE) + 0.5) / _SIDE * 2 - 1
    offsets = torch.stack(torch.meshgrid(steps, steps, indexing="xy"), -1)
    size = torch.tensor(pixels.shape[:1:-1])
    places = (centres[:, None, None] + offsets * reach[:, None, None]) / size
    grid = places.flatten(0, 1)[None] * 2 - 1  # all patches as one tall image
    x = F.grid_sample(pixels, grid, padding_mode="border", align_corners=False)
    x = x[0].unflatten(1, (-1, _SIDE)).transpose(0, 1)
    x = x - x.mean((2, 3), keepdim=True)
    sizes = (reach / 30).log()[..., None, None].expand(-1, -1, _SIDE, _SIDE)
    return torch.cat([x / (x.std((1, 2, 3), keepdim=True) + 0.03), sizes], 1)


class Refiner(nn.Sequential):
    """Says how far a box's centre is off, and the logarithms of how far its sides are."""

    def __init__(self) -> None:
        shapes = [(5, 24, 1), (24, 32, 2), (32, 48, 2), (48, 48, 1), (48, 64, 2)]
        convolutions = [
            nn.Sequential(nn.Conv2d(before, after, 3, stride, 1), nn.BatchNorm2d(after), nn.ReLU())
            for before, after, stride in shapes
        ]
        last = nn.Linear(1024, 4)
        super().__init__(*convolutions, nn.Flatten(), nn.Dropout(0.2), last)
        nn.init.zeros_(last.weight)  # so that it changes nothing until it is trained
        nn.init.zeros_(last.bias)

    def refined(self, pixels: Tensor, boxes: Tensor) -> Tensor:
        """Boxes [n, 4], as fractions of the image."""
        size = torch.tensor(pixels.shape[:1:-1])
        centres = (boxes[:, :2] + boxes[:, 2:]) / 2
        sides = boxes[:, 2:] - boxes[:, :2]
        x = patches(pixels, centres * size, sides * size).to(next(self.parameters()).device)
        plain, mirrored = self(torch.cat([x, x.flip(3)])).cpu().chunk(2)
        changes = SHIFT * (plain + mirrored * torch.tensor([-1, 1, 1, 1])) / 2
        centres = centres + changes[:, :2] * sides
        halves = sides * changes[:, 2:].exp() / 2
        return torch.cat([centres - halves, centres + halves], 1)
