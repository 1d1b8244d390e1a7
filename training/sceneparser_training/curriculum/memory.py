"""How long a pass may be, and how much of it must be recomputed, to fit in memory."""

import math
import os
from collections.abc import Sequence

import torch
from torch import nn

from sceneparser_ros.parsers.vlm.config import Config
from sceneparser_training.curriculum.packs import Pack
from sceneparser_training.curriculum.recipe import Recipe

_USABLE = 0.8  # of what is left for activations; the rest covers fragments and workspaces
_LEAST_TOKENS = 2048  # shorter passes leave a GPU idle


def spare_bytes(device: torch.device, model: nn.Module, processes: int) -> float:
    """What is left once the model's gradients and optimiser state are there too."""
    trained: Sequence[torch.Tensor] = [p for p in model.parameters() if p.requires_grad]
    if device.type == "cuda":
        torch.cuda.empty_cache()
        free = torch.cuda.mem_get_info(device)[0] - 1e9
    else:  # the total, which is the same when a run resumes
        machine = os.sysconf("SC_PHYS_PAGES") * os.sysconf("SC_PAGE_SIZE") * 0.8
        free = machine / processes - sum(p.nbytes for p in model.parameters())
    # A float32 copy, its gradient and Adam's two moments; and the largest gradient in flight.
    state = 16 * sum(p.numel() for p in trained) / processes
    return float((free - state - 3 * max(p.nbytes for p in trained)) * _USABLE)


class Budget:
    def __init__(self, recipe: Recipe, config: Config, dtype: torch.dtype, spare: float) -> None:
        self._mode = recipe.gradient_checkpointing
        self._spare = spare
        text = config.text
        vision = config.vision
        size = dtype.itemsize
        # Bytes that the backward pass needs for each token: of all blocks, and of their inputs.
        patches = vision.spatial_merge_size**2 * vision.depth * size
        self._cell = patches * (11 * vision.hidden_size + 4 * vision.intermediate_size)
        self._token = (
            text.num_hidden_layers * size * (8 * text.hidden_size + 4 * text.intermediate_size)
        )
        self._inputs = (
            patches * vision.hidden_size + text.num_hidden_layers * size * text.hidden_size
        )
        self._answer = 14 * text.vocab_size
        # Shorter passes cost less than recomputing.
        fitting = int(spare / (self._cell + self._token)) if self._mode == "auto" else math.inf
        self.pass_tokens = int(min(recipe.pass_tokens, max(fitting, _LEAST_TOKENS)))

    def recomputed(self, pack: Pack) -> float:
        """The share of blocks to run twice."""
        if self._mode != "auto":
            return float(self._mode == "always")
        kept = len(pack.image_rows) * self._cell + len(pack.tokens) * self._token
        fixed = len(pack.tokens) * self._inputs + len(pack.answer_rows) * self._answer
        return float(min(max(1 - (self._spare - fixed) / kept, 0), 1))
