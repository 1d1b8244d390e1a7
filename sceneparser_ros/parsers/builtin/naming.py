"""SigLIP, which says how well a name fits a piece of an image, for any name."""

from collections.abc import Sequence
from functools import cached_property
from typing import Any

import numpy as np
import torch
import torch.nn.functional as F
import transformers
from PIL import Image
from tokenizers import Tokenizer
from torch import Tensor

from sceneparser_ros.hierarchy import Box
from sceneparser_ros.parsers.hub import fetch
from sceneparser_ros.parsers.pretrained import load_pretrained
from sceneparser_ros.parsers.tuning import tuned
from sceneparser_ros.words import related

SIGLIP = ("google/siglip-base-patch16-224", "7fd15f0689c79d79e38b1c2e2e2370a7bf2761ed")
SHARPNESS = 117.3  # its learned factor from a cosine to a logit
_SIDE, _TOKENS, _END = 224, 64, 1
_MARGIN = 0.15  # of each side
_LEAST_SIDE = 48  # pixels; a tiny thing is known by its surroundings
_BATCH = 16


class Namer:
    """Each tower is loaded when it is first needed."""

    def __init__(self, device: torch.device, dtype: torch.dtype) -> None:
        self._device, self._dtype = device, dtype

    @cached_property
    def vision(self) -> Any:
        return self._load(transformers.SiglipVisionModel)

    @cached_property
    def text(self) -> tuple[Tokenizer, Any]:
        tokenizer = Tokenizer.from_file(str(fetch(*SIGLIP) / "tokenizer.json"))
        tokenizer.enable_padding(pad_id=_END, length=_TOKENS)
        tokenizer.enable_truncation(_TOKENS)
        return tokenizer, self._load(transformers.SiglipTextModel)

    @torch.no_grad()
    def pictures(self, image: Image.Image, boxes: Sequence[Box]) -> Tensor:
        """Unit vectors [boxes, 768]."""
        pixels = torch.tensor(
            np.stack([np.asarray(_crop(image, box)) for box in boxes]), device=self._device
        )
        pixels = (pixels / 127.5 - 1).to(self._dtype).permute(0, 3, 1, 2)
        return self._embed(self.vision, pixels)

    @torch.no_grad()
    def names(self, names: Sequence[str]) -> Tensor:
        """Unit vectors [names, 768]."""
        tokenizer, model = self.text
        texts = tokenizer.encode_batch([f"a photo of a {name}." for name in names])
        return self._embed(model, torch.tensor([text.ids for text in texts], device=self._device))

    def _embed(self, model: Any, inputs: Tensor) -> Tensor:
        vectors = torch.cat([model(batch).pooler_output for batch in inputs.split(_BATCH)])
        return F.normalize(vectors.float(), dim=-1).cpu()

    def _load(self, kind: Any) -> Any:
        return tuned(load_pretrained(kind, SIGLIP, self._device), self._dtype)


def _crop(image: Image.Image, box: Box) -> Image.Image:
    x, y = (max(_MARGIN * side, (_LEAST_SIDE - side) / 2) for side in np.subtract(box[2:], box[:2]))
    region = np.add(box, (-x, -y, x, y)).clip(0, image.size * 2)
    return image.resize((_SIDE, _SIDE), Image.Resampling.BICUBIC, tuple(region), reducing_gap=2)


def chances(picture: Tensor, names: Sequence[str], texts: Tensor, asked: str = "") -> Tensor:
    """Of each name. Other words for the one that is `asked` about do not compete with it."""
    logits = SHARPNESS * texts @ picture
    if asked:
        akin = [name != asked and related(name, asked) for name in names]
        logits[akin] = -torch.inf
    return logits.softmax(0)
