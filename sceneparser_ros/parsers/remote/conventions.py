"""How families of multimodal models write coordinates."""

import re
from collections.abc import Sequence
from dataclasses import dataclass

from sceneparser_ros.core.arrays import Size
from sceneparser_ros.core.errors import ModelError
from sceneparser_ros.protocol.coordinates import BINS, Bins
from sceneparser_ros.protocol.images import PixelLimits

TOKENS = "tokens"  # our checkpoints' and Rex-Omni's <0> to <999>
# Small enough that servers do not shrink it again, which would move pixel coordinates.
GENERAL_LIMITS = PixelLimits(max_pixels=768 * 768)
_SLACK = 0.05  # of the image: models overshoot an edge a little


@dataclass(frozen=True)
class Convention:
    span: float | None  # what stands for the whole width or height; None: its pixels
    y_first: bool = False

    def describe(self, size: Size) -> str:
        box, point = ("y1, x1, y2, x2", "y, x") if self.y_first else ("x1, y1, x2, y2", "x, y")
        unit = "in pixels of this {}x{} image".format(*size)
        unit = f"scaled from 0 to {self.span:g}" if self.span else unit
        return f"A bbox is [{box}] and a point is [{point}], {unit}, from the top left corner."

    def numbers(self, pixels: Sequence[float], source: Size, sent: Size) -> list[float]:
        """A place in the source image, as this convention writes it."""
        scaled = [v / source[i % 2] * (self.span or sent[i % 2]) for i, v in enumerate(pixels)]
        return [
            round(scaled[i ^ self.y_first], 3 if self.span == 1 else None)
            for i in range(len(scaled))
        ]

    def bins(self, place: object, size: Size) -> Bins:
        """Raises if the numbers cannot be in this convention, which would spoil the others too."""
        if not isinstance(place, list) or not all(type(n) in (int, float) for n in place):
            return ()
        if len(place) not in (2, 4):
            return ()
        numbers = [place[i ^ self.y_first] for i in range(len(place))]
        shares = [n / (self.span or size[i % 2]) for i, n in enumerate(numbers)]
        fractions = self.span != 1 and len(place) == 4 and 0 < max(place) <= 1
        if fractions or not all(-_SLACK <= share <= 1 + _SLACK for share in shares):
            raise ModelError(f"{place} does not fit the image; check the coordinates setting")
        return tuple(round(min(max(share, 0), 1) * (BINS - 1)) for share in shares)


CONVENTIONS = {
    "pixels": Convention(None),
    "thousandths": Convention(1000),
    "thousandths_yx": Convention(1000, y_first=True),
    "fractions": Convention(1),
}
_FAMILIES = {
    r"sceneparser|rex.?omni": TOKENS,
    r"qwen.?2[._-]?5": "pixels",
    r"qwen|internvl|glm|seed|doubao": "thousandths",
    r"gemini|gemma": "thousandths_yx",
    r"llava": "fractions",
}


def convention_of(model: str) -> str:
    """By the last part of the model's name. Others, such as GPT, are asked for pixels."""
    name = model.lower().rstrip("/").rpartition("/")[2]
    return next((kind for family, kind in _FAMILIES.items() if re.search(family, name)), "pixels")
