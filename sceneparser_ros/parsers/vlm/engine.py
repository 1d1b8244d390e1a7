"""A loaded checkpoint, and everything that runs on its device."""

from collections.abc import Callable
from functools import partial
from pathlib import Path

import numpy as np
import torch
from torch import Tensor

from sceneparser_ros.core.arrays import Rgb, Size
from sceneparser_ros.core.errors import ModelError
from sceneparser_ros.parsers.vlm.automaton import Automaton
from sceneparser_ros.parsers.vlm.config import read_config
from sceneparser_ros.parsers.vlm.graphs import CudaRecorder, Graphs, pinned
from sceneparser_ros.parsers.vlm.language import LanguageModel
from sceneparser_ros.parsers.vlm.layers import LayerLoader, Layers
from sceneparser_ros.parsers.vlm.passes import Pass
from sceneparser_ros.parsers.vlm.resizing import resize_tensor
from sceneparser_ros.parsers.vlm.sampler import Sampler
from sceneparser_ros.parsers.vlm.transcript import Choice
from sceneparser_ros.parsers.vlm.vision import VisionTower
from sceneparser_ros.parsers.vlm.vocabulary import Vocabulary
from sceneparser_ros.parsers.vlm.weights import Weights
from sceneparser_ros.protocol.formats import FORMATS
from sceneparser_ros.protocol.images import resize

_FIRST_SLOTS = 4096


def bucket(size: int, least: int, steps: int = 2) -> int:
    """Round up to a multiple of `least`, with at most `steps` values to each doubling."""
    step = max(least, (1 << (size - 1).bit_length()) // (2 * steps))
    return -(-size // step) * step


class Engine:
    def __init__(
        self,
        folder: Path,
        device: torch.device,
        dtype: torch.dtype,
        quantize: str = "none",
        layers: Layers | None = None,
    ) -> None:
        """`layers` takes the place of the folder's weights."""
        self.device = device
        self.dtype = dtype
        self.config = config = read_config(folder)
        self.vocabulary = Vocabulary(folder, config)
        self.automaton = Automaton(FORMATS[config.answer_format], self.vocabulary)
        if layers:
            self._vision = VisionTower(layers, config)
            self._language = LanguageModel(layers, config.text)
        else:
            weights = Weights(folder, device)
            # The vision tower's last block can exceed float16's range.
            vision_dtype = torch.float32 if dtype == torch.float16 else dtype
            self._vision = VisionTower(LayerLoader(weights, vision_dtype), config)
            self._language = LanguageModel(LayerLoader(weights, dtype, quantize), config.text)
            weights.check_all_taken()
        self._sampler = Sampler(self.automaton, self.vocabulary, device, dtype)
        self.graphs = Graphs(device, CudaRecorder(device) if device.type == "cuda" else None)
        self.reset()

    def reset(self, slots: int = 0) -> None:
        """Drop the cache and the graphs that point into it. They come back as needed."""
        self.graphs.clear()
        self._cache = self._language.new_cache(slots)
        self._slot_tokens = torch.zeros(slots, dtype=torch.int64, device=self.device)

    def encode_image(self, rgb: Rgb, size: Size) -> Tensor:
        """Features [cells, width] of the image at `size`, which is whole cells each way."""
        if self.device.type == "cuda":
            source = pinned(torch.from_numpy(np.array(rgb, order="C")), self.device)
            pixels = resize_tensor(source.to(self.device, non_blocking=True), size)
        else:
            pixels = torch.from_numpy(resize(rgb, size))
        tower = partial(self._vision, [self._vision.layout(size[1], size[0])])
        return self.graphs.run("vision", tower, [pixels])

    def start(self, plan: Pass, images: list[tuple[int, Tensor]]) -> Callable[[], list[Choice]]:
        """Begin a forward pass, and return what waits for it.

        `images` holds features and the row at which they start.
        """
        width = len(plan.tokens)
        extent = plan.slots.extent
        asked = len(plan.questions)
        if self.graphs.enabled:
            width = bucket(width, 64, steps=4)
            extent = bucket(extent, 1024, steps=1)
            asked = bucket(asked, 128) if images else width
        else:  # oneDNN compiles and keeps a kernel for each width
            width, asked = (bucket(size, 2, steps=8) for size in (width, asked))
        if extent > len(self._slot_tokens):
            self._grow(max(2 * extent, _FIRST_SLOTS))
        inputs = [torch.from_numpy(array) for array in plan.arrays(width, extent, asked)]
        if images:
            features = self._language.embeddings.new_zeros(width, self.config.text.hidden_size)
            for row, image in images:
                features[row : row + len(image)] = image
            inputs.append(features)
        result = self.graphs.run("pass", self._forward, inputs)[: len(plan.questions)]
        result = result.to("cpu", non_blocking=True)
        copied = torch.cuda.current_stream().record_event() if self.device.type == "cuda" else None
        return partial(self._choices, result, copied)

    def _choices(self, result: Tensor, copied: torch.cuda.Event | None) -> list[Choice]:
        if copied:
            copied.synchronize()
        if result[:, 2].isnan().any():
            self.reset()  # masking does not hide a NaN that is left in the cache
            raise ModelError(f"the model's output is not finite in {self.dtype}; set dtype=float32")
        columns = *result[:, :2].T.long().tolist(), *result[:, 2:].T.tolist()
        return list(map(Choice._make, zip(*columns, strict=True)))

    def _grow(self, slots: int) -> None:
        cache = self._cache
        tokens = self._slot_tokens
        self.reset(slots)
        self._cache[:, :, : len(tokens)] = cache
        self._slot_tokens[: len(tokens)] = tokens

    def _forward(
        self, rows: Tensor, sees: Tensor, questions: Tensor, features: Tensor | None = None
    ) -> Tensor:
        tokens = rows[:, 0]
        slots = rows[:, 1]
        positions = rows[:, 2:]
        x = self._language.embeddings[tokens]
        if features is not None:
            x = torch.where(tokens[:, None] == self.vocabulary.image, features, x)
        hidden = self._language(
            x, positions, self._language.through_cache(slots, sees, self._cache)
        )
        self._slot_tokens.index_copy_(0, slots, tokens)
        asked, states, drafts = questions.T
        # Each position is penalised for its own prefix: exactly the slots that it sees.
        seen = torch.where(sees[asked], self._slot_tokens[: sees.shape[1]], self.vocabulary.image)
        return self._sampler(self._language.logits(hidden[asked]), seen, states, drafts)
