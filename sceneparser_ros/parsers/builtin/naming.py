"""SigLIP, which says how well a name fits a piece of an image, for any name."""

from collections.abc import Sequence
from functools import cached_property

import numpy as np
import torch
import torch.nn.functional as F
from PIL import Image
from torch import Tensor

from sceneparser_ros.core.hierarchy import Box
from sceneparser_ros.core.synonyms import related
from sceneparser_ros.models.networks.siglip import SIDE, PictureTower, TextTower

SHARPNESS = 117.3  # its learned factor from a cosine to a logit
_MARGIN = 0.15  # of each side
_LEAST_SIDE = 48  # pixels; a tiny thing is known by its surroundings
_BATCH = 16


class Namer:
    """Each tower is loaded when it is first needed."""

    def __init__(self, device: torch.device, dtype: torch.dtype) -> None:
        self._device, self._dtype = device, dtype

    @cached_property
    def vision(self) -> PictureTower:
        return PictureTower(self._device, self._dtype)

    @cached_property
    def text(self) -> TextTower:
        return TextTower(self._device, self._dtype)

    def pictures(self, image: Image.Image, boxes: Sequence[Box]) -> Tensor:
        """Unit vectors [boxes, 768]."""
        pixels = torch.tensor(
            np.stack([np.asarray(_crop(image, box)) for box in boxes]), device=self._device
        )
        pixels = (pixels / 127.5 - 1).to(self._dtype).permute(0, 3, 1, 2)
        return _units([self.vision(batch) for batch in pixels.split(_BATCH)])

    def names(self, names: Sequence[str]) -> Tensor:
        """Unit vectors [names, 768]."""
        texts = [f"a photo of a {name}." for name in names]
        return _units([self.text(texts[i : i + _BATCH]) for i in range(0, len(texts), _BATCH)])


def _units(batches: list[Tensor]) -> Tensor:
    return F.normalize(torch.cat(batches).float(), dim=-1).cpu()


def _crop(image: Image.Image, box: Box) -> Image.Image:
    x, y = (max(_MARGIN * side, (_LEAST_SIDE - side) / 2) for side in np.subtract(box[2:], box[:2]))
    region = np.add(box, (-x, -y, x, y)).clip(0, image.size * 2)
    return image.resize((SIDE, SIDE), Image.Resampling.BICUBIC, tuple(region), reducing_gap=2)


def chances(picture: Tensor, names: Sequence[str], texts: Tensor, asked: str = "") -> Tensor:
    """Of each name. Other words for the one that is `asked` about do not compete with it."""
    logits = SHARPNESS * texts @ picture
    if asked:
        akin = [name != asked and related(name, asked) for name in names]
        logits[akin] = -torch.inf
    return logits.softmax(0)
