"""The two frozen networks: DETR for objects and DINOv2 for patch features."""

import json
from typing import NamedTuple

import numpy as np
import torch
import transformers
from PIL import Image
from torch import Tensor

from sceneparser_ros.hierarchy import Box
from sceneparser_ros.parsers.devices import pick_dtype
from sceneparser_ros.parsers.hub import fetch
from sceneparser_ros.parsers.pretrained import load_pretrained

# Pinned, because the heads were fitted on these weights.
DETR = ("facebook/detr-resnet-50", "1d5f47bd3bdd2c4bbfa585418ffe6da5028b4c0b")
DINO = ("facebook/dinov2-small", "ed25f3a31f01632728cabb09d1542f84ab7b0056")

# DETR lists names, such as door and plate, for ids that COCO never labelled and it never finds.
_UNTRAINED = {0, 12, 26, 29, 30, 45, 66, 68, 69, 71, 83}
NO_NAME = ""

PATCH = 14
SHORT_SIDE, LONG_SIDE = 480, 800  # at most, for DETR
_MEAN, _STD = (0.485, 0.456, 0.406), (0.229, 0.224, 0.225)

# The published DETR names its backbone as timm does. timm needs torchvision, which must match
# torch build for build and often cannot on a robot, so transformers' own ResNet takes the weights.
_BLOCK = r"conv_encoder\.model\.layer{}\.(\d+)\."
_RESNET_NAMES = {
    r"conv_encoder\.model\.conv1": "model.embedder.embedder.convolution",
    r"conv_encoder\.model\.bn1": "model.embedder.embedder.normalization",
} | {
    _BLOCK.format(stage + 1) + old: rf"model.encoder.stages.{stage}.layers.\1.{new}"
    for stage in range(4)
    for old, new in {
        r"downsample\.0": "shortcut.convolution",
        r"downsample\.1": "shortcut.normalization",
        **{f"conv{i + 1}": f"layer.{i}.convolution" for i in range(3)},
        **{f"bn{i + 1}": f"layer.{i}.normalization" for i in range(3)},
    }.items()
}


class Detection(NamedTuple):
    name: str
    score: float
    box: Box


def network_dtype(name: str, device: torch.device) -> torch.dtype:
    """bfloat16 doubles the speed on a CPU that has instructions for it, and is slow on others."""
    has_instructions = getattr(torch.cpu, "_is_avx512_bf16_supported", bool)
    if name == "auto" and device.type == "cpu" and has_instructions():
        return torch.bfloat16
    return pick_dtype(name, device)


def _pixels(image: Image.Image, device: torch.device) -> Tensor:
    """[1, 3, height, width], normalised."""
    mean, std = (torch.tensor(values, device=device) * 255 for values in (_MEAN, _STD))
    return ((torch.tensor(np.asarray(image), device=device) - mean) / std)[None].permute(0, 3, 1, 2)


class Detector:
    def __init__(self, device: torch.device, dtype: torch.dtype) -> None:
        labels = json.loads((fetch(*DETR) / "config.json").read_bytes())["id2label"]
        config = transformers.DetrConfig(
            backbone_config=transformers.ResNetConfig(),
            id2label={int(index): name for index, name in labels.items()},
        )
        self.names: list[str] = [
            NO_NAME if i in _UNTRAINED else labels[str(i)] for i in range(len(labels))
        ]
        self._device, self._dtype = device, dtype
        self._model = load_pretrained(
            transformers.DetrForObjectDetection,
            DETR,
            device,
            config=config,
            key_mapping=_RESNET_NAMES,
        ).to(memory_format=torch.channels_last)

    @torch.inference_mode()
    def __call__(self, image: Image.Image) -> tuple[Tensor, Tensor]:
        """Class probabilities [queries, names] and boxes [queries, 4] in the image's pixels."""
        scale = min(SHORT_SIDE / min(image.size), LONG_SIDE / max(image.size))
        size = (max(round(image.width * scale), 32), max(round(image.height * scale), 32))
        pixels = _pixels(image.resize(size, Image.Resampling.BILINEAR, None, 2), self._device)
        with torch.autocast(self._device.type, self._dtype, self._dtype != torch.float32):
            hidden = self._model.model(pixels).last_hidden_state[0].float()
        centres, sizes = self._model.bbox_predictor(hidden).sigmoid().cpu().chunk(2, dim=-1)
        corners = torch.cat([centres - sizes / 2, centres + sizes / 2], dim=-1).clamp(0, 1)
        classes = self._model.class_labels_classifier(hidden).softmax(-1)[:, :-1]
        return classes.cpu(), corners * torch.tensor(image.size * 2)

    def detect(self, image: Image.Image, least: float) -> list[Detection]:
        classes, boxes = self(image)
        scores, indices = classes.max(-1)
        return [
            Detection(self.names[index], score, tuple(box))
            for index, score, box in zip(indices, scores.tolist(), boxes.tolist(), strict=True)
            if score >= least and self.names[index] != NO_NAME
        ]


class Encoder:
    def __init__(self, device: torch.device, dtype: torch.dtype) -> None:
        self._device, self._dtype = device, dtype
        self._model = load_pretrained(transformers.Dinov2Model, DINO, device)

    @torch.inference_mode()
    def __call__(self, image: Image.Image) -> Tensor:
        """Unit features [rows, columns, 384], for sides that are multiples of PATCH."""
        with torch.autocast(self._device.type, self._dtype, self._dtype != torch.float32):
            hidden = self._model(_pixels(image, self._device)).last_hidden_state[0, 1:]
        features = torch.nn.functional.normalize(hidden.float(), dim=-1)
        return features.reshape(image.height // PATCH, image.width // PATCH, -1).cpu()
