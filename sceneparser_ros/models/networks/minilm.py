"""MiniLM, which turns a sentence into a vector."""

from collections.abc import Sequence

import torch
import torch.nn.functional as F
from tokenizers import Tokenizer
from torch import Tensor

from sceneparser_ros.models.networks.layers import Block, Checkpoint

MINILM = ("sentence-transformers/all-MiniLM-L6-v2", "1110a243fdf4706b3f48f1d95db1a4f5529b4d41")
_LAYERS = 6
_HEADS = 12
_EPS = 1e-12
_PROJECTIONS = "self.query self.key self.value output.dense"


class MiniLm:
    def __init__(self) -> None:
        checkpoint = Checkpoint(MINILM, torch.device("cpu"), torch.float32)
        self._words, positions, token_types = (
            checkpoint.own(checkpoint[f"embeddings.{x}_embeddings.weight"])
            for x in ("word", "position", "token_type")
        )
        self._positions = positions + token_types[0]
        self._norm = checkpoint.norm("embeddings.LayerNorm", _EPS)
        self._blocks = [
            Block(
                checkpoint.attention(f"{name}.attention", _PROJECTIONS, _HEADS),
                checkpoint.norm(f"{name}.attention.output.LayerNorm", _EPS),
                checkpoint.dense(f"{name}.intermediate.dense", "gelu"),
                checkpoint.dense(f"{name}.output.dense"),
                checkpoint.norm(f"{name}.output.LayerNorm", _EPS),
            )
            for name in (f"encoder.layer.{i}" for i in range(_LAYERS))
        ]
        self._tokenizer = Tokenizer.from_file(str(checkpoint.folder / "tokenizer.json"))
        self._tokenizer.enable_padding()
        self._tokenizer.enable_truncation(len(positions))

    def __call__(self, texts: Sequence[str]) -> Tensor:
        """Unit vectors [texts, 384]."""
        encoded = self._tokenizer.encode_batch(list(texts))
        tokens = torch.tensor([text.ids for text in encoded])
        mask = torch.tensor([text.attention_mask for text in encoded]).bool()
        x = self._norm(self._words[tokens] + self._positions[: tokens.shape[1]])
        for block in self._blocks:
            x = block.post_norm(x, x, x, x, mask[:, None, None])
        return F.normalize((x * mask[..., None]).sum(1), dim=-1)
