"""Qwen2.5-VL's language model, over a flat run of tokens and one pool of key-value slots.

There is no batch axis. Each token says which slot it fills and which slots it sees, so one pass
can hold several images, and several targets that share each image.
"""

from collections.abc import Iterable
from functools import partial

import torch
from torch import Tensor

from sceneparser_ros.parsers.vlm.config import TextConfig
from sceneparser_ros.parsers.vlm.kernels import Attend, frequencies, rotation
from sceneparser_ros.parsers.vlm.layers import Layers


class _Layer:
    def __init__(self, load: Layers, name: str, config: TextConfig) -> None:
        width = config.hidden_size
        eps = config.rms_norm_eps
        self._heads = config.num_attention_heads
        self._shared = config.num_key_value_heads
        narrow = width // self._heads * self._shared
        sizes = {"q": width, "k": narrow, "v": narrow}
        projections = {f"{name}.self_attn.{x}_proj": size for x, size in sizes.items()}
        self._rotate = load.kernels.rotate
        self._norm1 = load.norm(f"{name}.input_layernorm", width, eps)
        self._qkv = load.linear(projections, width, bias=True)
        self._out = load.linear({f"{name}.self_attn.o_proj": width}, width, bias=False)
        self._norm2 = load.norm(f"{name}.post_attention_layernorm", width, eps)
        self._mlp = load.mlp(f"{name}.mlp", width, config.intermediate_size, bias=False)

    def __call__(self, x: Tensor, turn: tuple[Tensor, Tensor], attend: Attend) -> Tensor:
        heads = self._heads
        shared = self._shared
        qkv = self._qkv(self._norm1(x)).unflatten(1, (heads + 2 * shared, -1))
        qk, v = qkv.split([heads + shared, shared], dim=1)
        q, k = self._rotate(qk, *turn).split([heads, shared], dim=1)
        x = x + self._out(attend(q, k, v))
        return x + self._mlp(self._norm2(x))


class LanguageModel:
    def __init__(self, load: Layers, config: TextConfig) -> None:
        self._config = config
        self.device = load.device
        self.dtype = load.dtype
        table = (config.vocab_size, config.hidden_size)
        self.embeddings = load.tensor("model.embed_tokens.weight", *table)
        self._head = load.matrix(self.embeddings, shared=True)
        if "lm_head.weight" in load or not config.tie_word_embeddings:
            head = load.tensor("lm_head.weight", *table)
            if not (config.tie_word_embeddings and torch.equal(head, self.embeddings)):
                self._head = load.matrix(head)
        names = (f"model.layers.{i}" for i in range(config.num_hidden_layers))
        self._layers = load.stack([_Layer(load, name, config) for name in names])
        self._cached_attention = load.kernels.cached_attention
        self._norm = load.norm("model.norm", config.hidden_size, config.rms_norm_eps)
        self._head_size = config.hidden_size // config.num_attention_heads
        self._rates = frequencies(config.rope_theta, self._head_size).to(self.device)
        # Each rotary frequency follows one of three axes: time, row or column.
        self._axes = torch.repeat_interleave(torch.tensor(config.mrope_section)).to(self.device)

    def new_cache(self, slots: int) -> Tensor:
        """[layers, key heads then value heads, slots, head]"""
        shape = (len(self._layers), 2 * self._config.num_key_value_heads, slots, self._head_size)
        return torch.zeros(shape, dtype=self.dtype, device=self.device)

    def through_cache(self, slots: Tensor, sees: Tensor, cache: Tensor) -> list[Attend]:
        """Each layer's attention. slots: [tokens]; sees: bool [tokens, slots in use]."""
        group = self._config.num_attention_heads // self._config.num_key_value_heads
        attend = self._cached_attention(slots, sees, group, self.dtype)
        return [partial(attend, layer_cache) for layer_cache in cache]

    def __call__(self, x: Tensor, positions: Tensor, attends: Iterable[Attend]) -> Tensor:
        """Hidden states for embeddings x [tokens, width] at positions [tokens, 3]."""
        turn = rotation(positions[:, self._axes] * self._rates, self.dtype)
        for layer, attend in zip(self._layers, attends, strict=False):
            x = layer(x, turn, attend)
        return x

    def logits(self, hidden: Tensor) -> Tensor:
        return self._head(self._norm(hidden)).float()
