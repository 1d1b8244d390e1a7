"""A labelled photograph, opened."""

from collections.abc import Callable, Iterator, Sequence
from functools import cached_property
from typing import Any

import numpy as np
import torch
from PIL import Image
from torch import Tensor

from sceneparser_eval.datasets.masks import Mask
from sceneparser_ros.cli.common import progress_bar
from sceneparser_ros.core.errors import InputError, naming
from sceneparser_ros.core.hierarchy import Box
from sceneparser_ros.core.synonyms import object_name
from sceneparser_ros.models.sam2 import Sam2
from sceneparser_ros.parsers.builtin.networks import Networks
from sceneparser_ros.parsers.builtin.view import View
from sceneparser_ros.sensors.images import read_image
from sceneparser_training.examples import Example


def labels_of(example: Example) -> list[tuple[str, Any]]:
    """Each `MaskedObject`, with our name for it."""
    return [(object_name(item.phrase or ""), item) for item in example.annotation.objects or ()]


class PhotoLoader:
    """Opens photographs, with the networks that teaching needs."""

    def __init__(self, networks: Networks) -> None:
        self.networks = networks

    @cached_property
    def outliner(self) -> Sam2:
        return Sam2(self.networks.device)

    def photos(self, examples: Sequence[Example], description: str) -> Iterator["Photo"]:
        with progress_bar() as progress:
            for example in progress.track(examples, description=description):
                yield Photo(example, self)


class Photo(View):
    def __init__(self, example: Example, loader: PhotoLoader) -> None:
        with naming(example.image):
            super().__init__(loader.networks, Image.fromarray(read_image(example.image)))
        self.example = example
        self.labels = labels_of(example)
        self._loader = loader

    @cached_property
    def _outline(self) -> Callable[[Box], Mask]:
        return self._loader.outliner.on(self.image)

    def mask(self, label: Any, box: Box) -> Mask:
        """The label's own, or else SAM 2's. A box alone teaches much of the background too."""
        if label.mask is None:
            return self._outline(box)
        with naming(self.example.source):
            mask: Mask = label.mask(self.image.size)
            if not mask.any():
                raise InputError("a mask is empty")
        return mask


def mask_coverage(mask: Mask, grid: tuple[int, int], region: Box | None = None) -> Tensor:
    """The share of each cell [rows, columns] of the region that the mask covers."""
    shares = Image.fromarray(mask.astype(np.float32)).resize(grid, Image.Resampling.BOX, region)
    return torch.tensor(np.asarray(shares))
