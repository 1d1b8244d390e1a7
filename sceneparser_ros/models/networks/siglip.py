"""SigLIP's two towers, whose vectors lie close together where a text fits a picture."""

from collections.abc import Sequence

import torch
from tokenizers import Tokenizer
from torch import Tensor

from sceneparser_ros.models.kernels import Dense
from sceneparser_ros.models.networks.layers import Attention, Block, Checkpoint, patches

SIGLIP = ("google/siglip-base-patch16-224", "7fd15f0689c79d79e38b1c2e2e2370a7bf2761ed")
SIDE = 224
_LAYERS = 12
_HEADS = 12
_HEAD = 64
_PATCH = 16
_EPS = 1e-6
_TOKENS = 64
_END = 1


def _mlp(checkpoint: Checkpoint, name: str) -> tuple[Dense, Dense]:
    return checkpoint.dense(f"{name}.mlp.fc1", "gelu_tanh"), checkpoint.dense(f"{name}.mlp.fc2")


class _Tower:
    def __init__(self, checkpoint: Checkpoint, tower: str, last_norm: str) -> None:
        self._positions = checkpoint.own(
            checkpoint[f"{tower}.embeddings.position_embedding.weight"]
        )
        self._blocks = [
            Block(
                checkpoint.attention(f"{name}.self_attn", "q_proj k_proj v_proj out_proj", _HEADS),
                checkpoint.norm(f"{name}.layer_norm1", _EPS),
                *_mlp(checkpoint, name),
                checkpoint.norm(f"{name}.layer_norm2", _EPS),
            )
            for name in (f"{tower}.encoder.layers.{i}" for i in range(_LAYERS))
        ]
        self._norm = checkpoint.norm(f"{tower}.{last_norm}", _EPS)

    def __call__(self, x: Tensor) -> Tensor:
        x = x + self._positions
        for block in self._blocks:
            x = block.pre_norm(x)
        return self._norm(x)


class VisionTower:
    def __init__(self, device: torch.device, dtype: torch.dtype) -> None:
        checkpoint = Checkpoint(SIGLIP, device, dtype)
        head = "vision_model.head"
        self._embed = checkpoint.dense("vision_model.embeddings.patch_embedding")
        self._tower = _Tower(checkpoint, "vision_model", "post_layernorm")
        self._probe = checkpoint.own(checkpoint[f"{head}.probe"])
        weights, biases = (checkpoint[f"{head}.attention.in_proj_{x}"] for x in ("weight", "bias"))
        thirds = zip(weights.chunk(3), biases.chunk(3), (_HEAD**-0.5, 1, 1), strict=True)
        q, k, v = (
            Dense(checkpoint.own(w * scale), checkpoint.own(b * scale)) for w, b, scale in thirds
        )
        self._pool = Attention(q, k, v, checkpoint.dense(f"{head}.attention.out_proj"), _HEADS)
        self._norm = checkpoint.norm(f"{head}.layernorm", _EPS)
        self._expand, self._contract = _mlp(checkpoint, head)

    def __call__(self, pixels: Tensor) -> Tensor:
        """[pictures, 768], from [pictures, 3, SIDE, SIDE] between -1 and 1."""
        x = self._tower(self._embed(patches(pixels, _PATCH)))
        probe = self._probe.repeat(len(x), 1, 1)
        x = self._pool(probe, x, x, torch.zeros_like(probe))[:, 0]
        return self._contract(self._expand(self._norm(x)), x)


class TextTower:
    def __init__(self, device: torch.device, dtype: torch.dtype) -> None:
        checkpoint = Checkpoint(SIGLIP, device, dtype)
        self._tokenizer = Tokenizer.from_file(str(checkpoint.folder / "tokenizer.json"))
        self._tokenizer.enable_padding(pad_id=_END, length=_TOKENS)
        self._tokenizer.enable_truncation(_TOKENS)
        self._table = checkpoint.own(checkpoint["text_model.embeddings.token_embedding.weight"])
        self._tower = _Tower(checkpoint, "text_model", "final_layer_norm")
        self._head = checkpoint.dense("text_model.head")

    def __call__(self, texts: Sequence[str]) -> Tensor:
        """[texts, 768]"""
        tokens = torch.tensor([text.ids for text in self._tokenizer.encode_batch(list(texts))])
        return self._head(self._tower(self._table[tokens])[:, -1])
