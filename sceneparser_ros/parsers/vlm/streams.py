"""Each camera's previous answers, moved to where the new frame says that their objects are."""

from collections import OrderedDict
from typing import NamedTuple

import cv2
import numpy as np

from sceneparser_ros.core.arrays import Rgb
from sceneparser_ros.protocol.coordinates import BINS
from sceneparser_ros.protocol.grammar import Node

MAX_STREAMS = 64
_SIZE = (320, 240)  # of the grey copies that are compared
_MAX_ERROR = 12  # mean grey levels between a patch and its match
Answers = dict[str | None, list[Node]]  # by target


class _Frame(NamedTuple):
    grey: cv2.typing.MatLike
    answers: Answers


def thumbnail(pixels: Rgb) -> cv2.typing.MatLike:
    return cv2.cvtColor(cv2.resize(pixels, _SIZE), cv2.COLOR_RGB2GRAY)


class Streams:
    def __init__(self) -> None:
        self._last: OrderedDict[str, _Frame] = OrderedDict()

    def keep(self, stream: str, grey: cv2.typing.MatLike, answers: Answers) -> None:
        self._last[stream] = _Frame(grey, answers)
        self._last.move_to_end(stream)
        if len(self._last) > MAX_STREAMS:
            self._last.popitem(last=False)

    def expected(self, stream: str, grey: cv2.typing.MatLike) -> Answers:
        """The last answers without the objects that can no longer be found near their places."""
        last = self._last.get(stream)
        if last is None:
            return {}
        objects: list[tuple[str | None, list[Node]]] = []
        for target, nodes in last.answers.items():
            for node in nodes:
                if node.depth == 0:
                    objects.append((target, []))
                if objects:
                    objects[-1][1].append(node)
        answers: Answers = {}
        shifts = _shifts(last.grey, grey, [nodes for _, nodes in objects]) if objects else []
        for (target, nodes), shift in zip(objects, shifts, strict=True):
            if shift is not None:
                answers.setdefault(target, []).extend(_moved(node, shift) for node in nodes)
        return answers


def _shifts(
    before: cv2.typing.MatLike, after: cv2.typing.MatLike, objects: list[list[Node]]
) -> list[list[float] | None]:
    """How far each object has moved, in bins, by optical flow at the corners of its boxes."""
    corners = [[c for node in nodes for c in _corners(node)] for nodes in objects]
    scale = np.array(_SIZE, np.float32) / (BINS - 1)
    start = np.concatenate(corners, dtype=np.float32) * scale
    end, found, error = cv2.calcOpticalFlowPyrLK(before, after, start, start.copy(), maxLevel=2)
    good = (found.ravel() == 1) & (error.ravel() < _MAX_ERROR)
    cuts = np.cumsum([len(points) for points in corners])[:-1]
    return [
        np.median(flow[ok], axis=0).tolist() if ok.mean() >= 0.25 else None
        for flow, ok in zip(
            np.split((end - start) / scale, cuts), np.split(good, cuts), strict=True
        )
    ]


def _corners(node: Node) -> list[tuple[int, int]]:
    bins = node.bins or ()
    return [(x, y) for x in bins[::2] for y in bins[1::2]]


def _moved(node: Node, shift: list[float]) -> Node:
    bins = (round(n + shift[i % 2]) for i, n in enumerate(node.bins or ()))
    return node._replace(bins=tuple(min(max(n, 0), BINS - 1) for n in bins))
