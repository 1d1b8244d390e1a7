"""The paper's grounders and segmenter: Grounding DINO, SAM 3 and Rex-Omni."""

from collections.abc import Iterator, Sequence
from typing import Any

import cv2
import numpy as np
import torch
import transformers
from PIL import Image

from sceneparser_eval.baselines.grounders import RexOmni
from sceneparser_ros.core.hierarchy import Box
from sceneparser_ros.models.pretrained import load_pretrained
from sceneparser_ros.parsers.loading import model_folder
from sceneparser_training.labelling.roles import Cutout, Grounding, Phrase, Segment

_LEAST = 0.05  # scores below this are not even counted as removed
_SAM3_TOKENS = 32


def _texts(phrases: Sequence[Phrase]) -> dict[str, str]:
    """Each name and each referring expression, with the name that it stands for."""
    return {
        text: phrase.name
        for phrase in phrases
        for text in (phrase.name, phrase.expression)
        if text.strip()
    }


def _pixels(fractions: torch.Tensor, image: Image.Image) -> Box:
    return tuple((fractions.cpu().clamp(0, 1) * torch.tensor(image.size * 2)).tolist())


class GroundingDino:
    threshold = 0.35

    def __init__(self, model: str, device: torch.device) -> None:
        folder = model_folder(model or "IDEA-Research/grounding-dino-base")
        self._model = load_pretrained(transformers.GroundingDinoForObjectDetection, folder, device)
        self._images = transformers.GroundingDinoImageProcessorPil.from_pretrained(folder)
        self._tokenizer: Any = transformers.AutoTokenizer.from_pretrained(
            folder, trust_remote_code=False
        )

    @torch.no_grad()
    def ground(self, image: Image.Image, phrases: Sequence[Phrase]) -> list[Grounding]:
        pixels, found = self._images(image, return_tensors="pt"), []
        for names, caption, spans in self._captions(_texts(phrases)):
            tokens = self._tokenizer(caption, return_tensors="pt", return_offsets_mapping=True)
            starts, ends = tokens.pop("offset_mapping")[0].T
            inputs = {
                key: value.to(self._model.device) for key, value in {**pixels, **tokens}.items()
            }
            output = self._model(**inputs)
            chances = output.logits[0, :, : len(starts)].sigmoid().cpu()  # [queries, tokens]
            inside = torch.stack([(starts >= a) & (ends <= b) & (ends > starts) for a, b in spans])
            scores, which = (chances[:, None] * inside).amax(-1).max(-1)
            middles, sides = output.pred_boxes[0].chunk(2, -1)
            boxes = torch.cat([middles - sides / 2, middles + sides / 2], -1)
            for query in (scores > _LEAST).nonzero()[:, 0]:
                found.append(
                    Grounding(
                        names[which[query]], float(scores[query]), _pixels(boxes[query], image)
                    )
                )
        return found

    def _captions(
        self, texts: dict[str, str]
    ) -> Iterator[tuple[list[str], str, list[tuple[int, int]]]]:
        """Phrases joined by full stops, as many at a time as the model reads."""
        names: list[str] = []
        caption, spans = "", list[tuple[int, int]]()
        for text, name in texts.items():
            text = text.lower().replace(".", " ").replace("?", " ")[:100]
            longer = self._tokenizer(f"{caption}{text}. ").input_ids
            if names and len(longer) > self._model.config.max_text_len:
                yield names, caption, spans
                names, caption, spans = [], "", []
            names.append(name)
            spans.append((len(caption), len(caption) + len(text)))
            caption += f"{text}. "
        if names:
            yield names, caption, spans


class Sam3:
    """A grounder and a segmenter. Its own processor needs torchvision, so we do without."""

    threshold = 0.5

    def __init__(self, model: str, device: torch.device) -> None:
        folder = model_folder(model or "facebook/sam3")
        self._model = load_pretrained(transformers.Sam3Model, folder, device)
        self._tokenizer: Any = transformers.AutoTokenizer.from_pretrained(
            folder, trust_remote_code=False
        )

    def ground(self, image: Image.Image, phrases: Sequence[Phrase]) -> list[Grounding]:
        texts = _texts(phrases)
        return [
            Grounding(texts[t], score, _pixels(box, image))
            for t, score, box, _ in self._find(image, [*texts])
        ]

    def segment(self, cutout: Cutout, descriptions: Sequence[str]) -> list[Segment]:
        return [
            Segment(text, score, cv2.resize(logits.cpu().numpy(), cutout.picture.size) > 0)
            for text, score, _, logits in self._find(cutout.picture, descriptions)
        ]

    @torch.no_grad()
    def _find(
        self, image: Image.Image, texts: Sequence[str]
    ) -> list[tuple[str, float, torch.Tensor, torch.Tensor]]:
        device, side = (
            self._model.device,
            self._model.config.vision_config.backbone_config.image_size,
        )
        square = torch.tensor(np.asarray(image.resize((side, side), Image.Resampling.BILINEAR)))
        seen = self._model.get_vision_features(
            (square.to(device) / 127.5 - 1).permute(2, 0, 1)[None]
        )
        found = []
        for text in texts:
            tokens = self._tokenizer(
                text,
                padding="max_length",
                max_length=_SAM3_TOKENS,
                truncation=True,
                return_tensors="pt",
            ).to(device)
            output = self._model(
                vision_embeds=seen, input_ids=tokens.input_ids, attention_mask=tokens.attention_mask
            )
            scores = output.pred_logits[0].sigmoid() * output.presence_logits[0].sigmoid()
            for query in (scores > _LEAST).nonzero()[:, 0]:
                found.append(
                    (
                        text,
                        float(scores[query]),
                        output.pred_boxes[0, query],
                        output.pred_masks[0, query],
                    )
                )
        return found


class RexGrounder:
    """It gives no scores, so its boxes yield to another grounder's of the same thing."""

    threshold = 0.0

    def __init__(self, model: RexOmni) -> None:
        self._model = model

    def ground(self, image: Image.Image, phrases: Sequence[Phrase]) -> list[Grounding]:
        texts = {text.replace(",", ""): name for text, name in _texts(phrases).items()}
        found = self._model.boxes(np.asarray(image), [*texts])
        return [Grounding(texts[text], 0.0, box) for text, box in found]
