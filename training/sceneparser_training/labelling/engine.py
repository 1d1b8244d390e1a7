"""The three stages (objects, parts, affordances), and the checks that make one tree of them."""

from collections import Counter
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from typing import NamedTuple, TypeVar

import numpy as np
from PIL import Image

from sceneparser_ros.core.arrays import Bools
from sceneparser_ros.core.boxes import area, contains, intersection, iou
from sceneparser_ros.core.hierarchy import Box, Point
from sceneparser_ros.core.masks import distance_to_edge, mask_box
from sceneparser_ros.core.nms import nms
from sceneparser_ros.core.synonyms import action_name, plain, singulars
from sceneparser_ros.models.interfaces import Cutout, Grounder, Grounding, Segmenter
from sceneparser_training.labelling.roles import Proposer, Use

Item = TypeVar("Item")

MOST_OBJECTS = 100
_SAME = 0.85  # IoU from which two nodes of one name and parent are one
_SAME_OBJECT = 0.5  # and two objects of one name
_WITHIN = 0.8  # share of a child's box that must lie in its parent's
_LEAST_PIXELS = 9
_POINTS = 3


class FoundAffordance(NamedTuple):
    action: str
    box: Box
    points: list[Point]
    mask: Bools  # of the object's cut-out


@dataclass
class FoundPart:
    name: str
    box: Box
    affordances: list[FoundAffordance] = field(default_factory=list)


class FoundObject(NamedTuple):
    cutout: Cutout
    parts: list[FoundPart]


class _Region(NamedTuple):
    description: str
    box: Box  # in the image
    mask: Bools


class Engine:
    def __init__(
        self, proposer: Proposer, grounders: Sequence[Grounder], segmenter: Segmenter
    ) -> None:
        self._proposer = proposer
        self._grounders = grounders
        self._segmenter = segmenter

    def __call__(self, image: Image.Image) -> tuple[list[FoundObject], Counter[str]]:
        """The image's objects, and how much each check removed."""
        self._removed: Counter[str] = Counter()
        objects = []
        for name, _, box in self._objects(image):
            cutout = Cutout(image, name, box)
            parts = self._parts(cutout)
            if parts:
                self._add_affordances(cutout, parts)
            objects.append(FoundObject(cutout, parts))
        return objects, self._removed

    def _nms(
        self, level: str, ranked: Sequence[Item], duplicates: Callable[[Item, Item], bool]
    ) -> list[Item]:
        kept = list(nms(ranked, duplicates))
        self._removed[f"{level}: duplicate"] += len(ranked) - len(kept)
        return kept

    def _objects(self, image: Image.Image) -> list[Grounding]:
        phrases = [phrase for phrase in self._proposer.objects(image) if plain(phrase.name)]
        if not phrases:
            return []
        found = []
        for grounder in self._grounders:
            for grounding in grounder.ground(image, phrases):
                if grounding.score < grounder.threshold:
                    self._removed["object: under its grounder's threshold"] += 1
                elif area(grounding.box) < _LEAST_PIXELS:
                    self._removed["object: too small"] += 1
                else:
                    found.append(grounding._replace(name=plain(grounding.name)))
        ranked = sorted(found, key=lambda grounding: -grounding.score)
        kept = self._nms("object", ranked, _same_object)
        missing = {plain(phrase.name) for phrase in phrases} - {g.name for g in found}
        self._removed["object: proposed, but not found"] += len(missing)
        self._removed["object: too many in one image"] += len(kept[MOST_OBJECTS:])
        return sorted(kept[:MOST_OBJECTS], key=lambda grounding: grounding.box)

    def _regions(self, level: str, cutout: Cutout, descriptions: Sequence[str]) -> list[_Region]:
        """The masks that pass, surest first."""
        descriptions = list(dict.fromkeys(filter(None, descriptions)))
        if not descriptions:
            return []
        segments = self._segmenter.segment(cutout, descriptions)
        missing = set(descriptions) - {segment.description for segment in segments}
        self._removed[f"{level}: proposed, but not found"] += len(missing)
        regions = []
        for description, score, mask in sorted(segments, key=lambda segment: -segment.score):
            if score < self._segmenter.threshold:
                self._removed[f"{level}: under the segmenter's threshold"] += 1
            elif mask.sum() < _LEAST_PIXELS:
                self._removed[f"{level}: too small"] += 1
            else:
                box = np.add(mask_box(mask), cutout.region[:2] * 2).astype(float)
                regions.append(_Region(description, tuple(box.tolist()), mask))
        return regions

    def _parts(self, cutout: Cutout) -> list[FoundPart]:
        def duplicates(new: _Region, kept: _Region) -> bool:
            overlap = iou(new.box, _clipped(kept.box, cutout.box))
            return new.description == kept.description and overlap > _SAME

        names = [plain(name) for name in self._proposer.parts(cutout)]
        regions = self._regions("part", cutout, names)
        inside = [region for region in regions if _within(region.box, cutout.box)]
        self._removed["part: outside its object"] += len(regions) - len(inside)
        kept = self._nms("part", inside, duplicates)
        return [FoundPart(name, _clipped(box, cutout.box)) for name, box, _ in kept]

    def _add_affordances(self, cutout: Cutout, parts: list[FoundPart]) -> None:
        part_names = list(dict.fromkeys(part.name for part in parts))
        uses = self._proposer.uses(cutout, part_names)
        for region in self._regions("affordance", cutout, [use.region for use in uses]):
            points = _points(region.mask, cutout.region)
            for use in uses:
                if use.region == region.description and plain(use.action):
                    self._attach(use, region, points, parts)
        for part in parts:
            self._settle(part)

    def _attach(
        self, use: Use, region: _Region, points: list[Point], parts: list[FoundPart]
    ) -> None:
        part = _owner(use, region.box, points[0], parts)
        if part is None:
            self._removed["affordance: on no part"] += 1
        elif not contains(part.box, points[0]) or not _within(region.box, part.box):
            self._removed["affordance: outside its part"] += 1
        else:
            inside = [point for point in points if contains(part.box, point)]
            action = action_name(use.action)
            part.affordances.append(FoundAffordance(action, region.box, inside, region.mask))

    def _settle(self, part: FoundPart) -> None:
        """Leaves each of its affordances once, clipped to it."""

        def duplicates(new: FoundAffordance, kept: FoundAffordance) -> bool:
            return new.action == kept.action and iou(new.box, _clipped(kept.box, part.box)) > _SAME

        kept = self._nms("affordance", part.affordances, duplicates)
        part.affordances = [found._replace(box=_clipped(found.box, part.box)) for found in kept]


def _same_object(a: Grounding, b: Grounding) -> bool:
    most = _SAME_OBJECT if a.name == b.name else _SAME
    return iou(a.box, b.box) > most


def _within(box: Box, parent: Box) -> bool:
    return intersection(box, parent) >= _WITHIN * area(box)


def _clipped(box: Box, parent: Box) -> Box:
    return tuple(np.clip(box, parent[:2] * 2, parent[2:] * 2).tolist())


def _points(mask: Bools, region: Sequence[int]) -> list[Point]:
    """The deepest point first, since training uses that one; then others that are well inside."""
    depth = distance_to_edge(mask)
    deep = np.flatnonzero(depth >= depth.max() / 2)
    others = np.random.default_rng(0).choice(deep, _POINTS - 1)
    points = []
    for index in dict.fromkeys([depth.argmax(), *others]):
        row, column = divmod(int(index), mask.shape[1])
        points.append((float(column + region[0]), float(row + region[1])))
    return points


def _owner(use: Use, box: Box, point: Point, parts: Sequence[FoundPart]) -> FoundPart | None:
    """The part that the words name; or else, of those around the point, the best fitting."""
    stated = singulars(use.part or "")
    texts = [f" {text} " for text in stated + singulars(use.region)]
    named = [part for part in parts if part.name in stated]
    mentioned = [part for part in parts if any(f" {part.name} " in text for text in texts)]
    around = [part for part in parts if contains(part.box, point)]
    return max(named or mentioned or around, key=lambda part: iou(part.box, box), default=None)
