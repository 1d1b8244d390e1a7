"""DINOv2 as a `PatchEncoder`."""

import torch
import torch.nn.functional as F
from PIL import Image

from sceneparser_ros.models.interfaces import Features
from sceneparser_ros.models.networks.dino import PATCH, Dino
from sceneparser_ros.models.networks.layers import NetworkLoader
from sceneparser_ros.models.preprocessing import normalised


class DinoEncoder:
    def __init__(
        self, device: torch.device, dtype: torch.dtype, network: NetworkLoader = Dino
    ) -> None:
        self._device = device
        self._dtype = dtype
        self._network = network(device, dtype)

    def __call__(self, image: Image.Image) -> Features:
        grid = image.height // PATCH, image.width // PATCH
        output, hidden_states = self._network(normalised(image, self._device, self._dtype))
        tokens = F.normalize(output[0].float(), dim=-1).cpu()  # the class token, then the patches
        layers = torch.cat(hidden_states[-4:], -1)[:, 1:].unflatten(1, grid)
        return Features(tokens[0], tokens[1:].unflatten(0, grid), layers.permute(0, 3, 1, 2))
