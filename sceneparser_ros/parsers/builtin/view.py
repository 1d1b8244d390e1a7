"""One image, and what the networks make of it. Each runs only if something asks, and only once."""

import math
from functools import cached_property
from threading import Event
from typing import Any

from PIL import Image
from torch import Tensor, nn

from sceneparser_ros.core.hierarchy import Box
from sceneparser_ros.models.interfaces import Features, Proposals
from sceneparser_ros.models.networks.dino import PATCH
from sceneparser_ros.parsers.base import raise_if_cancelled
from sceneparser_ros.parsers.builtin.crops import Crop
from sceneparser_ros.parsers.builtin.networks import Networks

_PATCHES = 1036  # of a whole image: 37 by 28 at 4:3


class View:
    def __init__(
        self,
        networks: Networks,
        image: Image.Image,
        cancel: Event | None = None,
        resolution: float = 1.0,
    ) -> None:
        """`resolution` is a share of the detector's usual input size."""
        self.image = image
        self.net_outputs: dict[nn.Module, Any] = {}  # kept here for `boxnet.outputs_of`
        self._networks = networks
        self._cancel = cancel
        self._resolution = resolution
        self._zooms: dict[tuple[Box, float], View] = {}
        self._crops: dict[Box, tuple[Crop, Features]] = {}
        self._embeddings: dict[Box, Tensor] = {}

    def set_cancel(self, cancel: Event | None) -> None:
        """For a later parse of the same image, which the earlier one's event must not stop."""
        self._cancel = cancel
        for zoom in self._zooms.values():
            zoom.set_cancel(cancel)

    @property
    def networks(self) -> Networks:
        raise_if_cancelled(self._cancel)
        return self._networks

    @cached_property
    def proposals(self) -> Proposals:
        return self.networks.detector(self.image, self._resolution)

    @cached_property
    def features(self) -> Features:
        scale = math.sqrt(_PATCHES / (self.image.width * self.image.height))
        width, height = (max(round(side * scale), 1) * PATCH for side in self.image.size)
        resized = self.image.resize((width, height), Image.Resampling.BICUBIC, reducing_gap=2)
        return self.networks.encoder(resized)

    def crop(self, box: Box) -> tuple[Crop, Features]:
        if box not in self._crops:
            crop = Crop.around(box, self.image.size)
            self._crops[box] = crop, self.networks.encoder(crop.picture(self.image))
        return self._crops[box]

    def zoom(self, window: Box, resolution: float) -> "View":
        """A part of the image, as an image of its own."""
        if (window, resolution) not in self._zooms:
            part = self.image.crop(window)
            self._zooms[window, resolution] = View(self._networks, part, self._cancel, resolution)
        return self._zooms[window, resolution]

    def embedding(self, box: Box) -> Tensor:
        """The embedder's unit vector of what the box holds."""
        if box not in self._embeddings:
            self._embeddings[box] = self.networks.embedder.embed_regions(self.image, [box])[0]
        return self._embeddings[box]
