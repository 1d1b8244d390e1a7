"""SAM 2, which turns a box into the mask of what it is drawn around."""

from collections.abc import Callable, Sequence

import cv2
import numpy as np
import torch
import transformers
from PIL import Image

from sceneparser_eval.datasets.masks import Mask
from sceneparser_ros.core.boxes import area
from sceneparser_ros.core.hierarchy import Box
from sceneparser_ros.models.kernels import network_dtype
from sceneparser_ros.models.pretrained import load_pretrained, tuned
from sceneparser_ros.parsers.builtin.networks import normalised

SAM2 = ("facebook/sam2.1-hiera-tiny", "de431c4043854a71d8101e17995dfe596bf101a5")
_SIDE = 1024
_LEAST_FILL = 0.08  # of the box; less is a speck, and the box itself is the better mask


def box_mask(box: Sequence[float], size: tuple[int, int]) -> Mask:
    mask = np.zeros(size[::-1], bool)
    (x1, y1), (x2, y2) = np.floor(box[:2]).clip(0).astype(int), np.ceil(box[2:]).astype(int)
    mask[y1:y2, x1:x2] = True
    return mask


def mask_box(mask: Mask) -> Box:
    x, y, width, height = cv2.boundingRect(mask.astype(np.uint8))
    return x, y, x + width, y + height


class Outliner:
    def __init__(self, device: torch.device) -> None:
        self._device, self._dtype = device, network_dtype("auto", device)
        self._model = load_pretrained(transformers.Sam2Model, SAM2, device)
        tuned(self._model.vision_encoder, self._dtype)
        for layer in (self._model.mask_decoder.conv_s0, self._model.mask_decoder.conv_s1):
            layer.to(self._dtype)  # the encoder's last; the decoder stays float32

    def on(self, image: Image.Image) -> Callable[[Box], Mask]:
        """The image is encoded once, and only if a mask is asked for."""
        encoded: list[torch.Tensor] = []

        @torch.inference_mode()
        def outline(box: Box) -> Mask:
            if not encoded:
                square = image.resize((_SIDE, _SIDE), Image.Resampling.BILINEAR)
                maps = self._model.get_image_embeddings(
                    normalised(square, self._device, self._dtype)
                )
                encoded.extend(level.float() for level in maps)
            prompt = torch.tensor([[box]]) * _SIDE / torch.tensor(image.size * 2)
            output = self._model(
                image_embeddings=encoded,
                input_boxes=prompt.to(self._device),
                multimask_output=False,
            )
            inside = box_mask(box, image.size)
            mask = inside & (cv2.resize(output.pred_masks[0, 0, 0].cpu().numpy(), image.size) > 0)
            return mask if mask.sum() > _LEAST_FILL * area(box) else inside

        return outline
