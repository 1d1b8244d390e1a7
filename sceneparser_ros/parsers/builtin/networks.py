"""The two frozen networks: DETR for objects and DINOv2 for patch features."""

from functools import lru_cache
from typing import Any, NamedTuple

import numpy as np
import torch
import torch.nn.functional as F
import transformers
from PIL import Image
from torch import Tensor

from sceneparser_ros.parsers.builtin.coco import BY_ID
from sceneparser_ros.parsers.pretrained import load_pretrained
from sceneparser_ros.parsers.tuning import tuned

# Pinned, because the heads were fitted on these weights.
DETR = ("facebook/detr-resnet-50", "1d5f47bd3bdd2c4bbfa585418ffe6da5028b4c0b")
DINO = ("facebook/dinov2-small", "ed25f3a31f01632728cabb09d1542f84ab7b0056")

PATCH = 14
SHORT_SIDE, LONG_SIDE = 800, 1333  # at most, for DETR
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


class Proposals(NamedTuple):
    """What DETR makes of an image."""

    classes: Tensor  # probabilities [queries, names]
    boxes: Tensor  # [queries, 4], in the image's pixels
    maps: list[Tensor]  # the backbone's, [1, channels, rows, columns] at strides 8, 16 and 32


class Features(NamedTuple):
    """What DINOv2 makes of an image, as unit vectors."""

    whole: Tensor  # [384]
    patches: Tensor  # [rows, columns, 384]
    layers: Tensor  # [1, 4 * 384, rows, columns]: the last four layers', as they are


def normalised(image: Image.Image, device: torch.device, dtype: torch.dtype) -> Tensor:
    """[1, 3, height, width], normalised."""
    mean, std = (torch.tensor(values, device=device) * 255 for values in (_MEAN, _STD))
    pixels = torch.tensor(np.asarray(image), device=device).sub(mean).div_(std)
    return pixels.to(dtype)[None].permute(0, 3, 1, 2)


def load_detr(device: torch.device) -> Any:
    backbone = transformers.ResNetConfig.from_dict({"out_indices": [2, 3, 4]})
    config = transformers.DetrConfig(backbone_config=backbone, id2label=dict(enumerate(BY_ID)))
    kind = transformers.DetrForObjectDetection
    return load_pretrained(kind, DETR, device, config=config, key_mapping=_RESNET_NAMES)


def detr_size(image: Image.Image) -> Image.Image:
    scale = min(SHORT_SIDE / min(image.size), LONG_SIDE / max(image.size))
    size = max(round(image.width * scale), 32), max(round(image.height * scale), 32)
    return image.resize(size, Image.Resampling.BILINEAR, reducing_gap=2)


class Detector:
    def __init__(self, device: torch.device, dtype: torch.dtype) -> None:
        self._device, self._dtype, self._model = device, dtype, load_detr(device)
        self._body = tuned(self._model.model, dtype)  # the last layers stay float32, for the boxes
        self._places = lru_cache(maxsize=4)(self._body.position_embedding)

    @torch.no_grad()
    def __call__(self, image: Image.Image) -> Proposals:
        pixels, body = normalised(detr_size(image), self._device, self._dtype), self._body
        maps = body.backbone.model(pixels).feature_maps
        # DetrModel's own steps, but with no mask, and with positions computed in float32.
        places = self._places(maps[-1].shape, self._device, torch.float32).flatten(2).mT
        shared = {"spatial_position_embeddings": places.to(self._dtype)}
        seen = body.encoder(inputs_embeds=body.input_projection(maps[-1]).flatten(2).mT, **shared)
        queries = body.query_position_embeddings.weight[None]
        decoded = body.decoder(
            inputs_embeds=torch.zeros_like(queries),
            object_queries_position_embeddings=queries,
            encoder_hidden_states=seen.last_hidden_state,
            **shared,
        )
        hidden = decoded.last_hidden_state[0].float()
        centres, sizes = self._model.bbox_predictor(hidden).sigmoid().cpu().chunk(2, dim=-1)
        corners = torch.cat([centres - sizes / 2, centres + sizes / 2], dim=-1).clamp(0, 1)
        classes = self._model.class_labels_classifier(hidden).softmax(-1)[:, :-1]
        return Proposals(classes.cpu(), corners * torch.tensor(image.size * 2), list(maps))


class Encoder:
    def __init__(self, device: torch.device, dtype: torch.dtype) -> None:
        self._device, self._dtype = device, dtype
        self._model = tuned(load_pretrained(transformers.Dinov2Model, DINO, device), dtype)

    @torch.no_grad()
    def __call__(self, image: Image.Image) -> Features:
        """For sides that are multiples of PATCH."""
        grid = image.height // PATCH, image.width // PATCH
        output = self._model(
            normalised(image, self._device, self._dtype), output_hidden_states=True
        )
        last = F.normalize(output.last_hidden_state[0].float(), dim=-1).cpu()
        layers = torch.cat(output.hidden_states[-4:], -1)[:, 1:].unflatten(1, grid)
        return Features(last[0], last[1:].unflatten(0, grid), layers.permute(0, 3, 1, 2))
