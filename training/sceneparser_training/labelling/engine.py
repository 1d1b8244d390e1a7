"""The three stages, and the checks that make one tree of what they find."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import NamedTuple

import cv2
import numpy as np
from PIL import Image

from sceneparser_eval.datasets.masks import Mask
from sceneparser_ros.core.boxes import area, contains, intersection, iou
from sceneparser_ros.core.hierarchy import Box, Point
from sceneparser_ros.core.synonyms import action_name, plain, singulars
from sceneparser_training.labelling.roles import (
    Cutout,
    Grounder,
    Grounding,
    Proposer,
    Segmenter,
    Use,
)
from sceneparser_training.outlines import mask_box

MOST_OBJECTS = 100
_SAME = 0.85  # IoU from which two nodes of one name and parent are one
_WITHIN = 0.8  # share of a child's box that must lie in its parent's
_LEAST_PIXELS = 9
_POINTS = 3


class Spot(NamedTuple):
    action: str
    box: Box
    points: list[Point]
    mask: Mask  # of the object's cut-out


@dataclass
class Piece:
    name: str
    box: Box
    spots: list[Spot] = field(default_factory=list)


class Thing(NamedTuple):
    cutout: Cutout
    pieces: list[Piece]


class _Region(NamedTuple):
    description: str
    box: Box  # in the image
    mask: Mask


class Engine:
    def __init__(
        self, proposer: Proposer, grounders: Sequence[Grounder], segmenter: Segmenter
    ) -> None:
        self._proposer, self._grounders, self._segmenter = proposer, grounders, segmenter

    def __call__(self, image: Image.Image) -> tuple[list[Thing], Counter[str]]:
        """The image's objects, and how much each check removed."""
        self._removed: Counter[str] = Counter()
        things = []
        for name, _, box in self._objects(image):
            pieces = self._pieces(cutout := Cutout(image, name, box))
            if pieces:
                self._add_spots(cutout, pieces)
            things.append(Thing(cutout, pieces))
        return things, self._removed

    def _drops(self, reason: str, applies: object) -> bool:
        self._removed[reason] += bool(applies)
        return bool(applies)

    def _objects(self, image: Image.Image) -> list[Grounding]:
        phrases = [phrase for phrase in self._proposer.objects(image) if plain(phrase.name)]
        found = [
            grounding._replace(name=plain(grounding.name))
            for grounder in (self._grounders if phrases else ())
            for grounding in grounder.ground(image, phrases)
            if not self._drops(
                "object: under its grounder's threshold", grounding.score < grounder.threshold
            )
            and not self._drops("object: too small", area(grounding.box) < _LEAST_PIXELS)
        ]
        kept: list[Grounding] = []
        for new in sorted(found, key=lambda grounding: -grounding.score):
            repeats = any(
                iou(new.box, old.box) > (0.5 if new.name == old.name else _SAME) for old in kept
            )
            if not self._drops("object: duplicate", repeats):
                kept.append(new)
        self._removed["object: proposed, but not found"] += len(
            {plain(p.name) for p in phrases} - {g.name for g in found}
        )
        self._removed["object: too many in one image"] += len(kept[MOST_OBJECTS:])
        return sorted(kept[:MOST_OBJECTS], key=lambda grounding: grounding.box)

    def _regions(self, level: str, cutout: Cutout, descriptions: Sequence[str]) -> list[_Region]:
        """The masks that pass, surest first."""
        descriptions = list(dict.fromkeys(filter(None, descriptions)))
        segments = self._segmenter.segment(cutout, descriptions) if descriptions else []
        self._removed[f"{level}: proposed, but not found"] += len(
            {*descriptions} - {s.description for s in segments}
        )
        regions = []
        for description, score, mask in sorted(segments, key=lambda segment: -segment.score):
            box: Box = tuple(np.add(mask_box(mask), cutout.region[:2] * 2).astype(float).tolist())
            if not (
                self._drops(
                    f"{level}: under the segmenter's threshold", score < self._segmenter.threshold
                )
                or self._drops(f"{level}: too small", mask.sum() < _LEAST_PIXELS)
            ):
                regions.append(_Region(description, box, mask))
        return regions

    def _pieces(self, cutout: Cutout) -> list[Piece]:
        pieces: list[Piece] = []
        for name, box, _ in self._regions(
            "part", cutout, [*map(plain, self._proposer.parts(cutout))]
        ):
            repeats = any(old.name == name and iou(box, old.box) > _SAME for old in pieces)
            if not (
                self._drops("part: outside its object", not _within(box, cutout.box))
                or self._drops("part: duplicate", repeats)
            ):
                pieces.append(Piece(name, _clipped(box, cutout.box)))
        return pieces

    def _add_spots(self, cutout: Cutout, pieces: list[Piece]) -> None:
        uses = self._proposer.uses(cutout, list(dict.fromkeys(piece.name for piece in pieces)))
        for description, box, mask in self._regions(
            "affordance", cutout, [use.region for use in uses]
        ):
            points = _points(mask, cutout.region)
            for use in (use for use in uses if use.region == description and plain(use.action)):
                piece, action = _owner(use, box, points[0], pieces), action_name(use.action)
                if self._drops("affordance: on no part", piece is None) or piece is None:
                    continue
                inside = [point for point in points if contains(piece.box, point)]
                repeats = any(
                    old.action == action and iou(box, old.box) > _SAME for old in piece.spots
                )
                if not (
                    self._drops(
                        "affordance: outside its part",
                        points[0] not in inside or not _within(box, piece.box),
                    )
                    or self._drops("affordance: duplicate", repeats)
                ):
                    piece.spots.append(Spot(action, _clipped(box, piece.box), inside, mask))


def _within(box: Box, parent: Box) -> bool:
    return intersection(box, parent) >= _WITHIN * area(box)


def _clipped(box: Box, parent: Box) -> Box:
    return tuple(np.clip(box, parent[:2] * 2, parent[2:] * 2).tolist())


def _points(mask: Mask, region: Sequence[int]) -> list[Point]:
    """The deepest point first, since training uses that one; then others that are well inside."""
    depth = cv2.distanceTransform(np.pad(mask, 1).astype(np.uint8), cv2.DIST_L2, 3)[1:-1, 1:-1]
    deep = np.flatnonzero(depth >= depth.max() / 2)
    chosen = dict.fromkeys([depth.argmax(), *np.random.default_rng(0).choice(deep, _POINTS - 1)])
    places = (divmod(int(index), mask.shape[1]) for index in chosen)
    return [(float(x + region[0]), float(y + region[1])) for y, x in places]


def _owner(use: Use, box: Box, point: Point, pieces: Sequence[Piece]) -> Piece | None:
    """The part that the words name; or else, of those around the point, the best fitting."""
    words = {f" {form} " for text in (use.part or "", use.region) for form in singulars(text)}
    named = [piece for piece in pieces if piece.name in singulars(use.part or "")]
    named = named or [piece for piece in pieces if any(f" {piece.name} " in text for text in words)]
    around = named or [piece for piece in pieces if contains(piece.box, point)]
    return max(around, key=lambda piece: iou(piece.box, box), default=None)
