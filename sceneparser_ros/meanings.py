"""Short texts as unit vectors, which lie close together where the texts mean the same."""

from collections.abc import Sequence

import torch
import torch.nn.functional as F
import transformers
from torch import Tensor

from sceneparser_ros.parsers.hub import fetch
from sceneparser_ros.parsers.pretrained import load_pretrained

MINILM = ("sentence-transformers/all-MiniLM-L6-v2", "1110a243fdf4706b3f48f1d95db1a4f5529b4d41")
_BATCH = 128


class Meanings:
    def __init__(self) -> None:
        self._model = load_pretrained(transformers.BertModel, MINILM, torch.device("cpu"))
        self._tokenizer = transformers.AutoTokenizer.from_pretrained(fetch(*MINILM))

    @torch.inference_mode()
    def __call__(self, texts: Sequence[str]) -> Tensor:
        """[texts, 384]"""
        vectors = []
        for start in range(0, len(texts), _BATCH):
            batch = list(texts[start : start + _BATCH])
            tokens = self._tokenizer(batch, padding=True, truncation=True, return_tensors="pt")
            hidden = self._model(**tokens).last_hidden_state
            vectors.append((hidden * tokens["attention_mask"][..., None]).sum(1))
        return F.normalize(torch.cat(vectors), dim=-1)
