"""The frozen networks as transformers runs them: our peer, and our reference."""

from collections.abc import Sequence
from typing import Any

import torch
import transformers
from torch import Tensor

from sceneparser_ros.models.coco import BY_ID
from sceneparser_ros.models.detr import DetrDetector
from sceneparser_ros.models.dinov2 import DinoEncoder
from sceneparser_ros.models.hub import fetch
from sceneparser_ros.models.networks.detr import DETR
from sceneparser_ros.models.networks.dino import DINO
from sceneparser_ros.models.networks.siglip import SIGLIP
from sceneparser_ros.models.pretrained import load_pretrained
from sceneparser_ros.models.siglip import SiglipEmbedder
from sceneparser_ros.parsers.builtin.networks import Networks

# The published DETR names its backbone as timm does. timm needs a torchvision that matches torch
# build for build, so transformers' own ResNet takes the weights.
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


def _load(
    kind: Any, source: tuple[str, str], device: torch.device, dtype: torch.dtype, **options: Any
) -> Any:
    return load_pretrained(kind, source, device, dtype=dtype, **options).requires_grad_(False)


def detr(device: torch.device, dtype: torch.dtype) -> Any:
    backbone = transformers.ResNetConfig.from_dict({"out_indices": [2, 3, 4]})
    config = transformers.DetrConfig(backbone_config=backbone, id2label=dict(enumerate(BY_ID)))
    kind = transformers.DetrForObjectDetection
    model = _load(kind, DETR, device, dtype, config=config, key_mapping=_RESNET_NAMES)
    seen: list[Any] = []
    model.model.backbone.model.register_forward_hook(lambda *call: seen.append(call[-1]))

    def run(pixels: Tensor) -> tuple[Tensor, Tensor, list[Tensor]]:
        output = model(pixels)
        maps = list(seen.pop().feature_maps)
        return output.logits[0].float(), output.pred_boxes[0].float(), maps

    return run


def dino(device: torch.device, dtype: torch.dtype) -> Any:
    model = _load(transformers.Dinov2Model, DINO, device, dtype)

    def run(pixels: Tensor) -> tuple[Tensor, list[Tensor]]:
        output = model(pixels, output_hidden_states=True)
        return output.last_hidden_state, list(output.hidden_states[1:])

    return run


def vision_tower(device: torch.device, dtype: torch.dtype) -> Any:
    model = _load(transformers.SiglipVisionModel, SIGLIP, device, dtype)
    return lambda pixels: model(pixels).pooler_output


def text_tower(device: torch.device, dtype: torch.dtype) -> Any:
    model = _load(transformers.SiglipTextModel, SIGLIP, device, dtype)
    file = str(fetch(*SIGLIP) / "tokenizer.json")
    tokenizer = transformers.PreTrainedTokenizerFast(tokenizer_file=file, pad_token="</s>")

    def run(texts: Sequence[str]) -> Any:
        tokens = tokenizer(list(texts), padding="max_length", max_length=64, return_tensors="pt")
        return model(tokens["input_ids"].to(device)).pooler_output

    return run


def stock_networks(device: torch.device, dtype: torch.dtype) -> Networks:
    """Only the networks differ from ours: the resizing and the decoding are shared."""
    detector = DetrDetector(device, dtype, detr)
    encoder = DinoEncoder(device, dtype, dino)
    embedder = SiglipEmbedder(device, dtype, vision_tower, text_tower)
    return Networks(device, dtype, detector, encoder, embedder)
