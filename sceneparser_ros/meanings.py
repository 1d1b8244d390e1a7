"""Short texts as unit vectors, which lie close together where the texts mean the same."""

from collections.abc import Sequence

import torch
import torch.nn.functional as F
import transformers
from torch import Tensor

from sceneparser_ros.parsers.hub import fetch
from sceneparser_ros.parsers.pretrained import load_pretrained

MINILM = ("sentence-transformers/all-MiniLM-L6-v2", "1110a243fdf4706b3f48f1d95db1a4f5529b4d41")
_BATCH, _MOST_KEPT = 128, 20_000


class Meanings:
    def __init__(self) -> None:
        self._model = load_pretrained(transformers.BertModel, MINILM, torch.device("cpu"))
        self._tokenizer = transformers.AutoTokenizer.from_pretrained(fetch(*MINILM))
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

    @torch.no_grad()
    def _embed(self, texts: list[str]) -> Tensor:
        tokens = self._tokenizer(texts, padding=True, truncation=True, return_tensors="pt")
        hidden = self._model(**tokens).last_hidden_state
        return F.normalize((hidden * tokens["attention_mask"][..., None]).sum(1), dim=-1)
