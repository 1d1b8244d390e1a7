"""Answers that cost no time, for timing all that surrounds a model."""

import math
import time
from collections.abc import Iterator, Sequence
from threading import Event

import numpy as np

from sceneparser_ros.core.boxes import centre
from sceneparser_ros.core.hierarchy import Affordance, Answer, Object, Part, Scene
from sceneparser_ros.parsers.base import Parser, Request


def mugs(width: int, height: int, count: int) -> Iterator[Object]:
    """A grid of them, each with two parts."""
    across = max(math.ceil(math.sqrt(count)), 4)
    for number in range(count):
        row, column = divmod(number, across)
        x1, x2, x3 = ((column + share) * width / across for share in (0.2, 0.6, 0.8))
        y1, y2 = ((row + share) * height / across for share in (0.2, 0.8))
        parts = [
            Part(part_name=n, bbox=box, affordances=[Affordance(action="grasp", point=centre(box))])
            for n, box in {"body": (x1, y1, x2, y2), "handle": (x2, y1, x3, y2)}.items()
        ]
        yield Object(name="mug", bbox=(x1, y1, x3, y2), parts=parts)


def millimetres(count: int) -> np.ndarray:
    """A 640x480 depth image in which that many mugs stand out from a wall."""
    depth = np.full((480, 640), 800, np.uint16)
    for item in mugs(640, 480, count):
        x1, y1, x2, y2 = map(round, item.bbox)
        depth[y1:y2, x1:x2] = 740
    return depth


class Known(Parser):
    """Finds `count` mugs at once.

    Without a count, an image's first byte says how many, and its second how many ms they take.
    """

    name = "known"

    def __init__(self, count: int | None = None) -> None:
        self._count = count

    def _parse(self, requests: Sequence[Request], cancel: Event | None) -> list[Scene]:
        return [self._scene(request) for request in requests]

    def _scene(self, request: Request) -> Scene:
        count = self._count
        if count is None:
            count, ms, _ = request.rgb[0, 0].tolist()
            time.sleep(ms / 1000)
        objects = list(mugs(*request.size, count))
        return Scene(objects=objects, answers=[Answer(objects=objects)])
