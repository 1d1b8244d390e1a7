"""DETR with a ResNet-50, which finds COCO's objects."""

import math
from functools import lru_cache

import torch
import torch.nn.functional as F
from torch import Tensor, nn

from sceneparser_ros.models.kernels import Convolution
from sceneparser_ros.models.networks.layers import Block, Checkpoint

DETR = ("facebook/detr-resnet-50", "1d5f47bd3bdd2c4bbfa585418ffe6da5028b4c0b")
_STAGES, _LAYERS, _HEADS, _WIDTH, _EPS = (3, 4, 6, 3), 6, 8, 256, 1e-5
_RESNET, _PROJECTIONS = "model.backbone.conv_encoder.model", "q_proj k_proj v_proj out_proj"


def _convolution(load: Checkpoint, name: str, norm: str, stride: int = 1) -> Convolution:
    mean, variance, scale, shift = (
        load[f"{norm}.{x}"] for x in ("running_mean", "running_var", "weight", "bias")
    )
    weight, bias = nn.utils.fuse_conv_bn_weights(
        load[f"{name}.weight"], None, mean, variance, _EPS, scale, shift
    )
    return Convolution(load.own(weight.data), load.own(bias.data), stride)


class _Bottleneck:
    def __init__(self, load: Checkpoint, stage: int, index: int) -> None:
        name, stride = f"{_RESNET}.layer{stage + 1}.{index}", 2 if stage and not index else 1
        self._first, self._second, self._third = (
            _convolution(load, f"{name}.conv{i}", f"{name}.bn{i}", stride if i == 2 else 1)
            for i in (1, 2, 3)
        )
        shortcut = f"{name}.downsample.0", f"{name}.downsample.1", stride
        self._shortcut = None if index else _convolution(load, *shortcut)

    def __call__(self, x: Tensor) -> Tensor:
        inner = self._second(self._first(x))
        return self._third(inner, self._shortcut(x, relu=False) if self._shortcut else x)


def _block(load: Checkpoint, name: str, attention: str) -> Block:
    return Block(
        load.attention(f"{name}.{attention}", _PROJECTIONS, _HEADS),
        load.norm(f"{name}.{attention}_layer_norm", _EPS),
        load.dense(f"{name}.fc1", "relu"),
        load.dense(f"{name}.fc2"),
        load.norm(f"{name}.final_layer_norm", _EPS),
    )


@lru_cache(maxsize=4)
def _places(rows: int, columns: int, device: torch.device, dtype: torch.dtype) -> Tensor:
    """Sines and cosines of each cell's row and column: [cells, width]."""
    cells = torch.cartesian_prod(torch.arange(rows), torch.arange(columns)) + 1
    rates = 2 * math.pi / 10_000 ** (torch.arange(_WIDTH // 4) / (_WIDTH // 4))
    angles = (cells / torch.tensor([rows, columns]))[..., None] * rates
    return torch.stack([angles.sin(), angles.cos()], -1).flatten(1).to(device, dtype)


class Detr:
    def __init__(self, device: torch.device, dtype: torch.dtype) -> None:
        load = Checkpoint(DETR, device, dtype)
        self._stem = _convolution(load, f"{_RESNET}.conv1", f"{_RESNET}.bn1", 2)
        self._stages = [
            [_Bottleneck(load, stage, index) for index in range(count)]
            for stage, count in enumerate(_STAGES)
        ]
        self._project = load.dense("model.input_projection")
        self._encoder = [
            _block(load, f"model.encoder.layers.{i}", "self_attn") for i in range(_LAYERS)
        ]
        self._queries = load.own(load["model.query_position_embeddings.weight"])[None]
        self._decoder = [
            (
                load.attention(f"{name}.self_attn", _PROJECTIONS, _HEADS),
                load.norm(f"{name}.self_attn_layer_norm", _EPS),
                _block(load, name, "encoder_attn"),
            )
            for name in (f"model.decoder.layers.{i}" for i in range(_LAYERS))
        ]
        self._norm = load.norm("model.decoder.layernorm", _EPS)
        load.dtype = torch.float32  # for the boxes' sake
        self._classes = load.dense("class_labels_classifier")
        self._boxes = [
            load.dense(f"bbox_predictor.layers.{i}", "relu" if i < 2 else "none") for i in range(3)
        ]

    def __call__(self, pixels: Tensor) -> tuple[Tensor, Tensor, list[Tensor]]:
        """For one image: logits [queries, names + 1], centres and sizes [queries, 4], and the
        backbone's maps [1, channels, rows, columns] at strides 8, 16 and 32."""
        x, maps = F.max_pool2d(self._stem(pixels), 3, 2, 1), []
        for stage in self._stages:
            for bottleneck in stage:
                x = bottleneck(x)
            maps.append(x)
        places = _places(*x.shape[2:], x.device, x.dtype)
        seen = self._project(x.flatten(2).mT)
        for block in self._encoder:
            placed = seen + places
            seen = block.norms_last(seen, placed, placed, seen)
        x, placed = torch.zeros_like(self._queries), seen + places
        for among_queries, norm, block in self._decoder:
            asking = x + self._queries
            x = norm(among_queries(asking, asking, x, x))
            x = block.norms_last(x, x + self._queries, placed, seen)
        boxes = x = self._norm(x)[0].float()
        for layer in self._boxes:
            boxes = layer(boxes)
        return self._classes(x), boxes.sigmoid(), maps[1:]
