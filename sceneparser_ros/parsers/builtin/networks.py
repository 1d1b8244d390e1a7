"""The frozen networks that the built-in parser runs on."""

from dataclasses import dataclass

import torch

from sceneparser_ros.models.detr import DetrDetector
from sceneparser_ros.models.dinov2 import DinoEncoder
from sceneparser_ros.models.interfaces import Detector, Embedder, PatchEncoder
from sceneparser_ros.models.kernels import network_dtype
from sceneparser_ros.models.siglip import SiglipEmbedder


@dataclass(frozen=True)
class Networks:
    device: torch.device
    dtype: torch.dtype
    detector: Detector
    encoder: PatchEncoder
    embedder: Embedder

    @classmethod
    def load(cls, device: torch.device, dtype_name: str = "auto") -> "Networks":
        """DETR, DINOv2 and SigLIP, on whose outputs the taught heads were fitted."""
        dtype = network_dtype(dtype_name, device)
        detector = DetrDetector(device, dtype)
        encoder = DinoEncoder(device, dtype)
        return cls(device, dtype, detector, encoder, SiglipEmbedder(device, dtype))
