"""The three kinds of model that the engine is made of. Each raises `ModelError` when it fails.

A class of your own can import all that it needs from here. `Grounder` and `Segmenter` are defined
in `sceneparser_ros.models.interfaces`.
"""

from collections.abc import Sequence
from typing import Protocol

from PIL import Image
from pydantic import BaseModel

from sceneparser_ros.models.interfaces import (
    Cutout,
    Grounder,
    Grounding,
    Phrase,
    Segment,
    Segmenter,
)

__all__ = ["Cutout", "Grounder", "Grounding", "Phrase", "Proposer", "Segment", "Segmenter", "Use"]


class Use(BaseModel):
    action: str
    region: str  # where it is done, in words
    part: str | None = None


class Proposer(Protocol):
    """Says in words what there is to look for."""

    def objects(self, image: Image.Image) -> list[Phrase]: ...

    def parts(self, cutout: Cutout) -> list[str]: ...

    def uses(self, cutout: Cutout, parts: Sequence[str]) -> list[Use]: ...
