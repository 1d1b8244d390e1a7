"""A parser as a `PointingGrounder`, which has no notion of what belongs to what."""

from collections.abc import Sequence

import numpy as np
from PIL import Image

from sceneparser_ros.core.boxes import centre
from sceneparser_ros.core.errors import InputError, ModelError
from sceneparser_ros.core.hierarchy import Point
from sceneparser_ros.models.interfaces import Grounding, Phrase
from sceneparser_ros.parsers.base import Parser


class ParserGrounder:
    """The parser is asked for each name as if it were an object. A point is a box's centre."""

    threshold = 0.0

    def __init__(self, parser: Parser) -> None:
        self._parser = parser

    def ground(self, image: Image.Image, phrases: Sequence[Phrase]) -> list[Grounding]:
        names = [phrase.name for phrase in phrases if self._knows(phrase.name)]
        if not names:
            return []
        scene = self._parser.parse(np.asarray(image), names)
        if all(answer.status == "failed" for answer in scene.answers):
            raise ModelError(scene.error)
        found = []
        for name, answer in zip(names, scene.answers, strict=True):
            found += [Grounding(name, item.score, item.bbox) for item in answer.objects]
        return found

    def point(self, image: Image.Image, phrases: Sequence[Phrase]) -> list[tuple[str, Point]]:
        return [(name, centre(box)) for name, _, box in self.ground(image, phrases)]

    def _knows(self, name: str) -> bool:
        try:
            self._parser.check_targets([name])
        except InputError:
            return False
        return True
