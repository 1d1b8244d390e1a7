"""The three kinds of model that the engine is made of. Each raises `ModelError` when it fails."""

from collections.abc import Sequence
from functools import cached_property
from typing import NamedTuple, Protocol

import numpy as np
from PIL import Image
from pydantic import BaseModel

from sceneparser_eval.datasets.masks import Mask
from sceneparser_ros.core.hierarchy import Box
from sceneparser_ros.parsers.builtin.crops import Crop


class Phrase(BaseModel):
    name: str
    expression: str  # such as "the red mug on the left"


class Use(BaseModel):
    action: str
    region: str  # where it is done, in words
    part: str | None = None


class Grounding(NamedTuple):
    name: str
    score: float
    box: Box


class Segment(NamedTuple):
    description: str
    score: float
    mask: Mask  # of the cut-out


class Cutout:
    """An object with a little of its surroundings."""

    def __init__(self, image: Image.Image, name: str, box: Box) -> None:
        self.image, self.name, self.box = image, name, box
        region = Crop.around(box, image.size).region
        self.region: tuple[int, int, int, int] = (
            *np.floor(region[:2]).astype(int).tolist(),
            *np.ceil(region[2:]).astype(int).tolist(),
        )

    @cached_property
    def picture(self) -> Image.Image:
        return self.image.crop(self.region)


class Proposer(Protocol):
    def objects(self, image: Image.Image) -> list[Phrase]: ...

    def parts(self, cutout: Cutout) -> list[str]: ...

    def uses(self, cutout: Cutout, parts: Sequence[str]) -> list[Use]: ...


class Grounder(Protocol):
    threshold: float

    def ground(self, image: Image.Image, phrases: Sequence[Phrase]) -> list[Grounding]: ...


class Segmenter(Protocol):
    threshold: float

    def segment(self, cutout: Cutout, descriptions: Sequence[str]) -> list[Segment]: ...
