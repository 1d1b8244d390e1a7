"""Fills the model cache, since the tests run without a network."""

from helpers import SMOLVLM
from sceneparser_ros.parsers.frozen.detr import DETR
from sceneparser_ros.parsers.frozen.dino import DINO
from sceneparser_ros.parsers.frozen.minilm import MINILM
from sceneparser_ros.parsers.frozen.siglip import SIGLIP
from sceneparser_ros.parsers.hub import fetch
from sceneparser_training.outlines import SAM2

for source in (DETR, DINO, MINILM, SIGLIP, SAM2, (SMOLVLM,)):
    fetch(*source)
