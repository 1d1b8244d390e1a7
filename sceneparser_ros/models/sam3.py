"""SAM 3 as a `Grounder` and a `Segmenter`."""

from collections.abc import Sequence
from typing import Any, NamedTuple

import cv2
import numpy as np
import torch
import transformers
from PIL import Image
from torch import Tensor

from sceneparser_ros.models.box_ops import to_pixels
from sceneparser_ros.models.hub import model_folder
from sceneparser_ros.models.interfaces import Cutout, Grounding, Phrase, Segment, phrase_texts
from sceneparser_ros.models.pretrained import load_pretrained, load_tokenizer

_LEAST_SCORE = 0.05  # lower ones are not even returned
_TOKENS = 32


class _Instance(NamedTuple):
    text: str
    score: float
    box: Tensor  # [4], in fractions of the image
    mask_logits: Tensor  # [rows, columns]


class Sam3:
    threshold = 0.5

    def __init__(self, model: str, device: torch.device) -> None:
        folder = model_folder(model or "facebook/sam3")
        self._model = load_pretrained(transformers.Sam3Model, folder, device)
        self._tokenizer = load_tokenizer(folder)

    def ground(self, image: Image.Image, phrases: Sequence[Phrase]) -> list[Grounding]:
        names = phrase_texts(phrases)
        found = []
        for instance in self._instances(image, list(names)):
            box = tuple(to_pixels(instance.box, image.size).tolist())
            found.append(Grounding(names[instance.text], instance.score, box))
        return found

    def segment(self, cutout: Cutout, descriptions: Sequence[str]) -> list[Segment]:
        segments = []
        for instance in self._instances(cutout.picture, descriptions):
            logits = cv2.resize(instance.mask_logits.cpu().numpy(), cutout.picture.size)
            segments.append(Segment(instance.text, instance.score, logits > 0))
        return segments

    @torch.no_grad()
    def _instances(self, image: Image.Image, texts: Sequence[str]) -> list[_Instance]:
        features = self._encode(image)
        instances = []
        for text in texts:
            tokens = self._tokenizer(
                text, padding="max_length", max_length=_TOKENS, truncation=True, return_tensors="pt"
            ).to(self._model.device)
            output = self._model(
                vision_embeds=features,
                input_ids=tokens.input_ids,
                attention_mask=tokens.attention_mask,
            )
            scores = output.pred_logits[0].sigmoid() * output.presence_logits[0].sigmoid()
            for query in (scores > _LEAST_SCORE).nonzero()[:, 0]:
                box = output.pred_boxes[0, query]
                mask_logits = output.pred_masks[0, query]
                instances.append(_Instance(text, float(scores[query]), box, mask_logits))
        return instances

    def _encode(self, image: Image.Image) -> Any:
        """Without the model's own processor, which needs torchvision."""
        side = self._model.config.vision_config.backbone_config.image_size
        square = image.resize((side, side), Image.Resampling.BILINEAR)
        pixels = torch.tensor(np.asarray(square), device=self._model.device) / 127.5 - 1
        return self._model.get_vision_features(pixels.permute(2, 0, 1)[None])
