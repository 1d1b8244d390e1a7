"""SigLIP as an `Embedder`, and zero-shot classification with its vectors."""

from collections.abc import Sequence
from functools import cache, partial
from typing import NamedTuple

import numpy as np
import torch
import torch.nn.functional as F
from PIL import Image
from torch import Tensor

from sceneparser_ros.core.hierarchy import Box
from sceneparser_ros.core.synonyms import related
from sceneparser_ros.models.networks.layers import NetworkLoader
from sceneparser_ros.models.networks.siglip import SIDE, TextTower, VisionTower

_LOGIT_SCALE = 117.3  # SigLIP's learned factor from a cosine to a logit
_MARGIN = 0.15  # of each side
_LEAST_SIDE = 48  # pixels; a tiny thing is known by its surroundings
_BATCH = 16


class SiglipEmbedder:
    """Each tower is loaded when it is first needed."""

    def __init__(
        self,
        device: torch.device,
        dtype: torch.dtype,
        vision: NetworkLoader = VisionTower,
        text: NetworkLoader = TextTower,
    ) -> None:
        self._device = device
        self._dtype = dtype
        self._vision_tower = cache(partial(vision, device, dtype))
        self._text_tower = cache(partial(text, device, dtype))

    def preload(self, *, text: bool = False) -> None:
        self._vision_tower()
        if text:
            self._text_tower()

    def embed_regions(self, image: Image.Image, boxes: Sequence[Box]) -> Tensor:
        crops = np.stack([np.asarray(_crop(image, box)) for box in boxes])
        pixels = torch.tensor(crops, device=self._device) / 127.5 - 1
        pixels = pixels.to(self._dtype).permute(0, 3, 1, 2)
        tower = self._vision_tower()
        return _unit_vectors([tower(batch) for batch in pixels.split(_BATCH)])

    def embed_names(self, names: Sequence[str]) -> Tensor:
        prompts = [f"a photo of a {name}." for name in names]
        batches = [prompts[start : start + _BATCH] for start in range(0, len(prompts), _BATCH)]
        tower = self._text_tower()
        return _unit_vectors([tower(batch) for batch in batches])


class ZeroShotClassifier(NamedTuple):
    """Chooses among names by their embeddings' cosines to a region's."""

    names: Sequence[str]
    embeddings: Tensor  # [names, 768]

    def probabilities(self, region: Tensor) -> Tensor:
        """[names]"""
        return self._logits(region).softmax(0)

    def probability(self, region: Tensor, name: str) -> float:
        """Of one of the names. Other words for the same thing do not compete with it."""
        logits = self._logits(region)
        synonyms = [other != name and related(other, name) for other in self.names]
        logits[synonyms] = -torch.inf
        return float(logits.softmax(0)[self.names.index(name)])

    def extended(self, names: Sequence[str], embeddings: Tensor) -> "ZeroShotClassifier":
        return ZeroShotClassifier([*self.names, *names], torch.cat([self.embeddings, embeddings]))

    def _logits(self, region: Tensor) -> Tensor:
        return _LOGIT_SCALE * self.embeddings @ region


def _unit_vectors(batches: list[Tensor]) -> Tensor:
    return F.normalize(torch.cat(batches).float(), dim=-1).cpu()


def _crop(image: Image.Image, box: Box) -> Image.Image:
    sides = np.subtract(box[2:], box[:2])
    x, y = np.maximum(_MARGIN * sides, (_LEAST_SIDE - sides) / 2)
    region = np.add(box, (-x, -y, x, y)).clip(0, image.size * 2)
    return image.resize((SIDE, SIDE), Image.Resampling.BICUBIC, tuple(region), reducing_gap=2)
