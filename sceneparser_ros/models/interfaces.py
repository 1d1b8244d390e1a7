"""What the built-in parser, the data engine and the baselines ask of a model.

Boxes are [x1, y1, x2, y2] in the image's pixels. A model that fails raises `ModelError`.
"""

import math
from collections.abc import Callable, Sequence
from functools import cached_property
from typing import TYPE_CHECKING, NamedTuple, Protocol

from PIL import Image
from pydantic import BaseModel

from sceneparser_ros.core.arrays import Bools
from sceneparser_ros.core.boxes import with_margin
from sceneparser_ros.core.hierarchy import Box, Point

if TYPE_CHECKING:  # a model on a server needs no torch
    from torch import Tensor

CROP_MARGIN = 0.08  # around an object, as a share of its box's longer side


class Proposals(NamedTuple):
    probabilities: "Tensor"  # [boxes, classes], with the columns of `coco.BY_ID`, on the CPU
    boxes: "Tensor"  # [boxes, 4], on the CPU
    maps: "list[Tensor]"  # the backbone's, [1, channels, rows, columns] at strides 8, 16 and 32


class Detector(Protocol):
    """Proposes boxes for a fixed list of classes, unsure ones included."""

    def __call__(self, image: Image.Image, resolution: float = 1.0) -> Proposals:
        """`resolution` is a share of the detector's usual input size."""


class Features(NamedTuple):
    whole: "Tensor"  # a unit vector [384]
    patches: "Tensor"  # unit vectors [rows, columns, 384]
    layers: "Tensor"  # [1, 4 * 384, rows, columns]: the last four layers' outputs, as they are


class PatchEncoder(Protocol):
    """Describes an image, and each of its patches."""

    def __call__(self, image: Image.Image) -> Features:
        """The image's sides are multiples of the patch size."""


class Embedder(Protocol):
    """Maps regions and names to unit vectors, which lie close where the name fits the region."""

    def preload(self, *, text: bool = False) -> None:
        """Load now what regions need, and with `text` what names need, rather than mid-stream."""

    def embed_regions(self, image: Image.Image, boxes: Sequence[Box]) -> "Tensor":
        """[boxes, 768]"""

    def embed_names(self, names: Sequence[str]) -> "Tensor":
        """[names, 768]"""


class Phrase(BaseModel):
    name: str
    expression: str  # such as "the red mug on the left"


def phrase_texts(phrases: Sequence[Phrase]) -> dict[str, str]:
    """Each name and each referring expression, with the name that it stands for."""
    names = {}
    for phrase in phrases:
        for text in (phrase.name, phrase.expression):
            if text.strip():
                names[text] = phrase.name
    return names


class Grounding(NamedTuple):
    name: str
    score: float
    box: Box


class Grounder(Protocol):
    """An open-vocabulary detector: it finds what the phrases describe."""

    threshold: float  # the least score that counts; it may return lower ones

    def ground(self, image: Image.Image, phrases: Sequence[Phrase]) -> list[Grounding]: ...


class PointingGrounder(Grounder, Protocol):
    def point(self, image: Image.Image, phrases: Sequence[Phrase]) -> list[tuple[str, Point]]:
        """Points, each with its phrase's name."""


class Cutout:
    """An object with a little of its surroundings."""

    def __init__(self, image: Image.Image, name: str, box: Box) -> None:
        self.image = image
        self.name = name
        self.box = box
        x1, y1, x2, y2 = with_margin(box, CROP_MARGIN, image.size)
        self.region = math.floor(x1), math.floor(y1), math.ceil(x2), math.ceil(y2)

    @cached_property
    def picture(self) -> Image.Image:
        return self.image.crop(self.region)


class Segment(NamedTuple):
    description: str
    score: float
    mask: Bools  # of the cut-out


class Segmenter(Protocol):
    """Finds the regions of an object that words describe."""

    threshold: float  # the least score that counts; it may return lower ones

    def segment(self, cutout: Cutout, descriptions: Sequence[str]) -> list[Segment]: ...


class BoxSegmenter(Protocol):
    """Turns a box into the mask of what it is drawn around."""

    def on(self, image: Image.Image) -> Callable[[Box], Bools]:
        """A function from boxes to masks, which shares the work on the image among them."""
