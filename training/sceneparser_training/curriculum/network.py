"""The decoder's own two towers, run over a transformers model's live parameters."""

from functools import partial
from typing import Any

import torch
import torch.nn.functional as F
from torch import Tensor, nn
from torch.utils.checkpoint import checkpoint

from sceneparser_ros.parsers.vlm.config import Config
from sceneparser_ros.parsers.vlm.kernels import Kernels, attention, joined, rotate, swiglu
from sceneparser_ros.parsers.vlm.language import LanguageModel
from sceneparser_ros.parsers.vlm.layers import Block, Layers, Linear
from sceneparser_ros.parsers.vlm.vision import VisionTower
from sceneparser_ros.parsers.vlm.weights import classic_name
from sceneparser_training.curriculum.packs import Pack


class LiveLayers(Layers):
    def __init__(self, model: Any, kernels: Kernels) -> None:
        self.device = model.device
        self.dtype = model.dtype
        self.kernels = kernels
        self._modules = {classic_name(name): module for name, module in model.named_modules()}
        self._parameters = {classic_name(name): p for name, p in model.named_parameters()}
        self.recomputed = 0.0  # the share of blocks whose activations are not kept

    def __contains__(self, name: str) -> bool:
        return name in self._parameters

    def tensor(self, name: str, *shape: int) -> Tensor:
        parameter: Tensor = self._parameters[name]
        return parameter

    def matrix(self, weight: Tensor, *, shared: bool = False) -> Linear:
        return lambda x: F.linear(x, weight.flatten(1))

    def linear(self, outputs: dict[str, int], inputs: int, *, bias: bool) -> Linear:
        first, *others = (self._modules[name] for name in outputs)
        return (lambda x: torch.cat([m(x) for m in (first, *others)], -1)) if others else first

    def mlp(self, name: str, width: int, inner: int, *, bias: bool) -> Linear:
        gate, up, down = (self._modules[f"{name}.{x}_proj"] for x in ("gate", "up", "down"))
        return lambda x: down(self.kernels.swiglu(gate(x), up(x)))

    def stack(self, blocks: list[Block]) -> list[Block]:
        def run(index: int, *inputs: Any) -> Tensor:
            if index >= self.recomputed * len(blocks):
                return blocks[index](*inputs)
            output: Tensor = checkpoint(
                blocks[index], *inputs, use_reentrant=False, preserve_rng_state=False
            )
            return output

        return [partial(run, index) for index in range(len(blocks))]


def compiled_kernels() -> Kernels:
    """Fused forwards and backwards by torch.compile, once for all shapes."""
    return Kernels(torch.compile(rotate, dynamic=True), torch.compile(swiglu, dynamic=True))


def _causal(lengths: list[int], q: Tensor, k: Tensor, v: Tensor) -> Tensor:
    """Each of a pack's samples attends to itself alone."""
    mixed = []
    for qkv in zip(q.split(lengths), k.split(lengths), v.split(lengths), strict=True):
        q, k, v = (x.transpose(0, 1)[None] for x in qkv)
        mixed.append(attention(q, k, v, causal=True)[0].transpose(0, 1).flatten(1))
    return joined(mixed)


class Network(nn.Module):
    def __init__(self, model: Any, config: Config, kernels: Kernels) -> None:
        super().__init__()
        self.model = model
        self.layers = LiveLayers(model, kernels)
        self._vision = VisionTower(self.layers, config)
        self._language = LanguageModel(self.layers, config.text)
        self._depth = config.text.num_hidden_layers

    def forward(self, pack: Pack) -> Tensor:
        """The weighted cross-entropy. Logits are computed at the answers' positions only."""
        tokens, positions, image_rows, answer_rows, *images = (
            tensor.to(self.layers.device, non_blocking=True)
            for tensor in (
                pack.tokens,
                pack.positions,
                pack.image_rows,
                pack.answer_rows,
                *pack.images,
            )
        )
        features = self._vision([self._vision.layout(*i.shape[:2]) for i in images], *images)
        x = F.embedding(tokens, self._language.embeddings).index_copy(0, image_rows, features)
        hidden = self._language(x, positions, [partial(_causal, pack.lengths)] * self._depth)
        logits = self._language.logits(hidden.index_select(0, answer_rows))
        return F.cross_entropy(logits, tokens[answer_rows + 1], reduction="sum") * pack.weight
