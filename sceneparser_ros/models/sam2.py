"""SAM 2 as a `BoxSegmenter`."""

from collections.abc import Callable
from functools import cache, partial

import cv2
import torch
import transformers
from PIL import Image
from torch import Tensor

from sceneparser_ros.core.arrays import Bools, Size
from sceneparser_ros.core.boxes import area
from sceneparser_ros.core.hierarchy import Box
from sceneparser_ros.core.masks import box_mask
from sceneparser_ros.models.kernels import network_dtype
from sceneparser_ros.models.preprocessing import normalised
from sceneparser_ros.models.pretrained import load_pretrained, tuned

SAM2 = ("facebook/sam2.1-hiera-tiny", "de431c4043854a71d8101e17995dfe596bf101a5")
_SIDE = 1024
_LEAST_FILL = 0.08  # of the box; less is a speck, and the box itself is the better mask


class Sam2:
    def __init__(self, device: torch.device) -> None:
        self._device = device
        self._dtype = network_dtype("auto", device)
        self._model = load_pretrained(transformers.Sam2Model, SAM2, device)
        tuned(self._model.vision_encoder, self._dtype)
        for layer in (self._model.mask_decoder.conv_s0, self._model.mask_decoder.conv_s1):
            layer.to(self._dtype)  # the encoder's last; the decoder stays float32

    def on(self, image: Image.Image) -> Callable[[Box], Bools]:
        """The image is encoded once, and only if a mask is asked for."""
        embeddings = cache(partial(self._encode, image))
        return lambda box: self._decode(embeddings(), box, image.size)

    @torch.inference_mode()
    def _encode(self, image: Image.Image) -> list[Tensor]:
        square = image.resize((_SIDE, _SIDE), Image.Resampling.BILINEAR)
        levels = self._model.get_image_embeddings(normalised(square, self._device, self._dtype))
        return [level.float() for level in levels]

    @torch.inference_mode()
    def _decode(self, embeddings: list[Tensor], box: Box, size: Size) -> Bools:
        prompt = torch.tensor([[box]]) * _SIDE / torch.tensor(size * 2)
        output = self._model(
            image_embeddings=embeddings, input_boxes=prompt.to(self._device), multimask_output=False
        )
        logits = cv2.resize(output.pred_masks[0, 0, 0].cpu().numpy(), size)
        inside = box_mask(box, size)
        mask = inside & (logits > 0)
        return mask if mask.sum() > _LEAST_FILL * area(box) else inside
