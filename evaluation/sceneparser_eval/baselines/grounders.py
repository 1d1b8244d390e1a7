"""Models that find named things, with no notion of what belongs to what."""

import re
from collections.abc import Callable, Sequence
from typing import Any, Protocol

from sceneparser_ros.core.arrays import Rgb
from sceneparser_ros.core.boxes import centre
from sceneparser_ros.core.errors import InputError, ModelError, NonsenseError
from sceneparser_ros.core.hierarchy import Box, Point
from sceneparser_ros.core.synonyms import plain
from sceneparser_ros.parsers.base import Parser
from sceneparser_ros.protocol.coordinates import dequantise, read_bins

_DETECT = "Detect {}. Output the bounding box coordinates in [x0, y0, x1, y1] format."
_POINT = "Point to {}."
_FOUND = re.compile(
    r"<\|object_ref_start\|>(.*?)<\|object_ref_end\|>\s*<\|box_start\|>(.*?)(?:<\|box_end\|>|$)",
    re.S,
)


class Grounder(Protocol):
    """Raises `ModelError` when the model gives no usable answer."""

    def boxes(self, rgb: Rgb, names: Sequence[str]) -> list[tuple[str, Box]]: ...

    def points(self, rgb: Rgb, names: Sequence[str]) -> list[tuple[str, Point]]: ...


class RexOmni:
    """Plain Rex-Omni, through any function from an image and a question to its raw answer."""

    def __init__(self, ask: Callable[[Rgb, str], str]) -> None:
        self._ask = ask

    def boxes(self, rgb: Rgb, names: Sequence[str]) -> list[tuple[str, Box]]:
        return self._find(rgb, _DETECT, names, 4)

    def points(self, rgb: Rgb, names: Sequence[str]) -> list[tuple[str, Point]]:
        return self._find(rgb, _POINT, names, 2)

    def _find(self, rgb: Rgb, question: str, names: Sequence[str], count: int) -> list[Any]:
        text = self._ask(rgb, question.format(", ".join(names)))
        found, asked = _FOUND.findall(text), {plain(name): name for name in names}
        if not found:
            raise NonsenseError(f"the answer is not in Rex-Omni's format: {text[:60]!r}")
        return [
            (asked[plain(name)], dequantise(bins, (rgb.shape[1], len(rgb))))
            for name, groups in found
            for bins in dict.fromkeys(map(read_bins, groups.split(",")))
            if len(bins) == count and plain(name) in asked
        ]


class ParserAsGrounder:
    """Any parser, asked for each name as if it were an object. A point is a box's centre."""

    def __init__(self, parser: Parser) -> None:
        self._parser = parser

    def boxes(self, rgb: Rgb, names: Sequence[str]) -> list[tuple[str, Box]]:
        known = [name for name in names if self._knows(name)]
        if not known:
            return []
        scene = self._parser.parse(rgb, known)
        if all(answer.status == "failed" for answer in scene.answers):
            raise ModelError(scene.error)
        answers = zip(known, scene.answers, strict=True)
        return [(name, item.bbox) for name, answer in answers for item in answer.objects]

    def points(self, rgb: Rgb, names: Sequence[str]) -> list[tuple[str, Point]]:
        return [(name, centre(box)) for name, box in self.boxes(rgb, names)]

    def _knows(self, name: str) -> bool:
        try:
            self._parser.check_targets([name])
        except InputError:
            return False
        return True
