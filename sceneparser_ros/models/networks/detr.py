"""DETR with a ResNet-50, which finds COCO's objects."""

import math
from functools import lru_cache

import torch
import torch.nn.functional as F
from torch import Tensor, nn

from sceneparser_ros.models.kernels import Convolution
from sceneparser_ros.models.networks.layers import Block, Checkpoint

DETR = ("facebook/detr-resnet-50", "1d5f47bd3bdd2c4bbfa585418ffe6da5028b4c0b")
_STAGES = (3, 4, 6, 3)
_LAYERS = 6
_HEADS = 8
_WIDTH = 256
_EPS = 1e-5
_RESNET = "model.backbone.conv_encoder.model"
_PROJECTIONS = "q_proj k_proj v_proj out_proj"


def _convolution(checkpoint: Checkpoint, name: str, norm: str, stride: int = 1) -> Convolution:
    mean, variance, scale, shift = (
        checkpoint[f"{norm}.{x}"] for x in ("running_mean", "running_var", "weight", "bias")
    )
    weight, bias = nn.utils.fuse_conv_bn_weights(
        checkpoint[f"{name}.weight"], None, mean, variance, _EPS, scale, shift
    )
    return Convolution(checkpoint.own(weight.data), checkpoint.own(bias.data), stride)


class _Bottleneck:
    def __init__(self, checkpoint: Checkpoint, stage: int, index: int) -> None:
        name = f"{_RESNET}.layer{stage + 1}.{index}"
        stride = 2 if stage > 0 and index == 0 else 1
        self._first = _convolution(checkpoint, f"{name}.conv1", f"{name}.bn1")
        self._second = _convolution(checkpoint, f"{name}.conv2", f"{name}.bn2", stride)
        self._third = _convolution(checkpoint, f"{name}.conv3", f"{name}.bn3")
        self._downsample = None
        if index == 0:
            shortcut = f"{name}.downsample"
            self._downsample = _convolution(checkpoint, f"{shortcut}.0", f"{shortcut}.1", stride)

    def __call__(self, x: Tensor) -> Tensor:
        inner = self._second(self._first(x))
        residual = self._downsample(x, relu=False) if self._downsample else x
        return self._third(inner, residual)


def _block(checkpoint: Checkpoint, name: str, attention: str) -> Block:
    return Block(
        checkpoint.attention(f"{name}.{attention}", _PROJECTIONS, _HEADS),
        checkpoint.norm(f"{name}.{attention}_layer_norm", _EPS),
        checkpoint.dense(f"{name}.fc1", "relu"),
        checkpoint.dense(f"{name}.fc2"),
        checkpoint.norm(f"{name}.final_layer_norm", _EPS),
    )


@lru_cache(maxsize=4)
def _position_embeddings(
    rows: int, columns: int, device: torch.device, dtype: torch.dtype
) -> Tensor:
    """Sines and cosines of each cell's row and column: [cells, width]."""
    cells = torch.cartesian_prod(torch.arange(rows), torch.arange(columns)) + 1
    rates = 2 * math.pi / 10_000 ** (torch.arange(_WIDTH // 4) / (_WIDTH // 4))
    angles = (cells / torch.tensor([rows, columns]))[..., None] * rates
    return torch.stack([angles.sin(), angles.cos()], -1).flatten(1).to(device, dtype)


class Detr:
    def __init__(self, device: torch.device, dtype: torch.dtype) -> None:
        checkpoint = Checkpoint(DETR, device, dtype)
        self._stem = _convolution(checkpoint, f"{_RESNET}.conv1", f"{_RESNET}.bn1", 2)
        self._stages = [
            [_Bottleneck(checkpoint, stage, index) for index in range(count)]
            for stage, count in enumerate(_STAGES)
        ]
        self._project = checkpoint.dense("model.input_projection")
        self._encoder = [
            _block(checkpoint, f"model.encoder.layers.{i}", "self_attn") for i in range(_LAYERS)
        ]
        self._queries = checkpoint.own(checkpoint["model.query_position_embeddings.weight"])[None]
        self._decoder = [
            (
                checkpoint.attention(f"{name}.self_attn", _PROJECTIONS, _HEADS),
                checkpoint.norm(f"{name}.self_attn_layer_norm", _EPS),
                _block(checkpoint, name, "encoder_attn"),
            )
            for name in (f"model.decoder.layers.{i}" for i in range(_LAYERS))
        ]
        self._norm = checkpoint.norm("model.decoder.layernorm", _EPS)
        head = checkpoint.with_dtype(torch.float32)  # bfloat16 is too coarse for coordinates
        self._classes = head.dense("class_labels_classifier")
        self._boxes = [
            head.dense(f"bbox_predictor.layers.{i}", "relu" if i < 2 else "none") for i in range(3)
        ]

    def __call__(self, pixels: Tensor) -> tuple[Tensor, Tensor, list[Tensor]]:
        """For one image: logits [queries, names + 1], centres and sizes [queries, 4], and the
        backbone's maps [1, channels, rows, columns] at strides 8, 16 and 32."""
        x = F.max_pool2d(self._stem(pixels), 3, 2, 1)
        maps = []
        for stage in self._stages:
            for bottleneck in stage:
                x = bottleneck(x)
            maps.append(x)
        positions = _position_embeddings(*x.shape[2:], x.device, x.dtype)
        memory = self._project(x.flatten(2).mT)
        for block in self._encoder:
            keys = memory + positions
            memory = block.post_norm(memory, keys, keys, memory)
        x = torch.zeros_like(self._queries)
        keys = memory + positions
        for self_attention, norm, block in self._decoder:
            queries = x + self._queries
            x = norm(self_attention(queries, queries, x, x))
            x = block.post_norm(x, x + self._queries, keys, memory)
        x = self._norm(x)[0].float()
        boxes = x
        for layer in self._boxes:
            boxes = layer(boxes)
        return self._classes(x), boxes.sigmoid(), maps[1:]
