"""Plain Rex-Omni as a `PointingGrounder`."""

import re
from collections.abc import Callable, Sequence
from typing import Any

import numpy as np
from PIL import Image

from sceneparser_ros.core.arrays import Rgb
from sceneparser_ros.core.errors import NonsenseError
from sceneparser_ros.core.hierarchy import Point
from sceneparser_ros.core.synonyms import plain
from sceneparser_ros.models.interfaces import Grounding, Phrase, phrase_texts
from sceneparser_ros.protocol.coordinates import dequantise, read_bins

REX_OMNI = "IDEA-Research/Rex-Omni"
_DETECT = "Detect {}. Output the bounding box coordinates in [x0, y0, x1, y1] format."
_POINT = "Point to {}."
_FOUND = re.compile(
    r"<\|object_ref_start\|>(.*?)<\|object_ref_end\|>\s*<\|box_start\|>(.*?)(?:<\|box_end\|>|$)",
    re.S,
)


class RexOmni:
    """It gives no scores, so its boxes yield to another grounder's of the same thing."""

    threshold = 0.0

    def __init__(self, ask: Callable[[Rgb, str], str]) -> None:
        """`ask` takes an image and a question to the model, and returns its raw answer."""
        self._ask = ask

    def ground(self, image: Image.Image, phrases: Sequence[Phrase]) -> list[Grounding]:
        boxes = self._locate(image, _DETECT, phrases, coordinates=4)
        return [Grounding(name, 0.0, box) for name, box in boxes]

    def point(self, image: Image.Image, phrases: Sequence[Phrase]) -> list[tuple[str, Point]]:
        return self._locate(image, _POINT, phrases, coordinates=2)

    def _locate(
        self, image: Image.Image, question: str, phrases: Sequence[Phrase], coordinates: int
    ) -> list[tuple[str, Any]]:
        # Commas separate the phrases of a question.
        names = {text.replace(",", ""): name for text, name in phrase_texts(phrases).items()}
        answer = self._ask(np.asarray(image), question.format(", ".join(names)))
        entries = _FOUND.findall(answer)
        if not entries:
            raise NonsenseError(f"the answer is not in Rex-Omni's format: {answer[:60]!r}")
        asked = {plain(text): name for text, name in names.items()}
        found = []
        for text, places in entries:
            for bins in dict.fromkeys(map(read_bins, places.split(","))):
                if len(bins) == coordinates and plain(text) in asked:
                    found.append((asked[plain(text)], dequantise(bins, image.size)))
        return found
