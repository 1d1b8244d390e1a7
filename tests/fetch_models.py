"""Fills the model cache, since the tests run without a network."""

from helpers import SMOLVLM
from sceneparser_ros.models.hub import fetch
from sceneparser_ros.models.networks.detr import DETR
from sceneparser_ros.models.networks.dino import DINO
from sceneparser_ros.models.networks.minilm import MINILM
from sceneparser_ros.models.networks.siglip import SIGLIP
from sceneparser_ros.models.sam2 import SAM2

for source in (DETR, DINO, MINILM, SIGLIP, SAM2, (SMOLVLM,)):
    fetch(*source)
