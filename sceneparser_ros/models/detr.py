"""DETR as a `Detector`."""

import torch
from PIL import Image

from sceneparser_ros.models.box_ops import to_corners, to_pixels
from sceneparser_ros.models.interfaces import Proposals
from sceneparser_ros.models.networks.detr import Detr
from sceneparser_ros.models.networks.layers import NetworkLoader
from sceneparser_ros.models.preprocessing import normalised

# The input's sides, at most.
SHORT_SIDE = 800
LONG_SIDE = 1333


class DetrDetector:
    def __init__(
        self, device: torch.device, dtype: torch.dtype, network: NetworkLoader = Detr
    ) -> None:
        self._device = device
        self._dtype = dtype
        self._network = network(device, dtype)

    def __call__(self, image: Image.Image, resolution: float = 1.0) -> Proposals:
        pixels = normalised(_resized(image, resolution), self._device, self._dtype)
        logits, boxes, maps = self._network(pixels)
        probabilities = logits.softmax(-1)[:, :-1].cpu()  # the last class is "no object"
        centres, sides = boxes.cpu().chunk(2, dim=-1)
        return Proposals(probabilities, to_pixels(to_corners(centres, sides), image.size), maps)


def _resized(image: Image.Image, resolution: float) -> Image.Image:
    scale = resolution * min(SHORT_SIDE / min(image.size), LONG_SIDE / max(image.size))
    width = max(round(image.width * scale), 32)
    height = max(round(image.height * scale), 32)
    return image.resize((width, height), Image.Resampling.BILINEAR, reducing_gap=2)
