"""Short texts as unit vectors, which lie close together where the texts mean the same."""

from collections.abc import Sequence

import torch
from torch import Tensor

from sceneparser_ros.models.networks.minilm import MiniLm

_BATCH = 128
_MOST_KEPT = 20_000


class TextEmbeddings:
    def __init__(self) -> None:
        self._embed = MiniLm()
        self._kept: dict[str, Tensor] = {}

    def __call__(self, texts: Sequence[str]) -> Tensor:
        """[texts, 384]. A scene's words come again and again, so they are kept."""
        if len(self._kept) > _MOST_KEPT:
            self._kept.clear()
        new = [text for text in dict.fromkeys(texts) if text not in self._kept]
        for start in range(0, len(new), _BATCH):
            batch = new[start : start + _BATCH]
            self._kept.update(zip(batch, self._embed(batch), strict=True))
        return torch.stack([self._kept[text] for text in texts])
