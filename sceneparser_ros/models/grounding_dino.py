"""Grounding DINO as a `Grounder`."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from typing import Any

import torch
import transformers
from PIL import Image
from torch import Tensor

from sceneparser_ros.models.box_ops import to_corners, to_pixels
from sceneparser_ros.models.hub import model_folder
from sceneparser_ros.models.interfaces import Grounding, Phrase, phrase_texts
from sceneparser_ros.models.pretrained import load_pretrained, load_tokenizer

_LEAST_SCORE = 0.05  # lower ones are not even returned
_LONGEST_PHRASE = 100  # characters


@dataclass
class _Caption:
    """Phrases joined by full stops, with each one's name and its range of characters."""

    text: str = ""
    names: list[str] = field(default_factory=list)
    spans: list[tuple[int, int]] = field(default_factory=list)

    def add(self, phrase: str, name: str) -> None:
        self.names.append(name)
        self.spans.append((len(self.text), len(self.text) + len(phrase)))
        self.text += f"{phrase}. "


class GroundingDino:
    threshold = 0.35

    def __init__(self, model: str, device: torch.device) -> None:
        folder = model_folder(model or "IDEA-Research/grounding-dino-base")
        self._model = load_pretrained(transformers.GroundingDinoForObjectDetection, folder, device)
        self._images = transformers.GroundingDinoImageProcessorPil.from_pretrained(folder)
        self._tokenizer = load_tokenizer(folder)

    @torch.no_grad()
    def ground(self, image: Image.Image, phrases: Sequence[Phrase]) -> list[Grounding]:
        pixels = self._images(image, return_tensors="pt")
        found = []
        for caption in self._captions(phrase_texts(phrases)):
            phrase_scores, boxes = self._detect(pixels, caption)
            scores, best_phrases = phrase_scores.max(-1)
            boxes = to_pixels(boxes, image.size)
            for query in (scores > _LEAST_SCORE).nonzero()[:, 0]:
                name = caption.names[best_phrases[query]]
                found.append(Grounding(name, float(scores[query]), tuple(boxes[query].tolist())))
        return found

    def _detect(self, pixels: Any, caption: _Caption) -> tuple[Tensor, Tensor]:
        """Scores [queries, phrases], which are each phrase's best token's, and boxes."""
        tokens = self._tokenizer(caption.text, return_tensors="pt", return_offsets_mapping=True)
        starts, ends = tokens.pop("offset_mapping")[0].T
        inputs = {key: value.to(self._model.device) for key, value in {**pixels, **tokens}.items()}
        output = self._model(**inputs)
        token_scores = output.logits[0, :, : len(starts)].sigmoid().cpu()  # [queries, tokens]
        in_phrase = torch.stack(
            [(starts >= first) & (ends <= last) & (ends > starts) for first, last in caption.spans]
        )  # [phrases, tokens]
        centres, sides = output.pred_boxes[0].chunk(2, -1)
        return (token_scores[:, None] * in_phrase).amax(-1), to_corners(centres, sides)

    def _captions(self, names: dict[str, str]) -> Iterator[_Caption]:
        """As many phrases at a time as the model reads."""
        caption = _Caption()
        for text, name in names.items():
            phrase = text.lower().replace(".", " ").replace("?", " ")[:_LONGEST_PHRASE]
            longer = self._tokenizer(f"{caption.text}{phrase}. ").input_ids
            if caption.names and len(longer) > self._model.config.max_text_len:
                yield caption
                caption = _Caption()
            caption.add(phrase, name)
        if caption.names:
            yield caption
