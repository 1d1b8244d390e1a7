"""Giving an object the same id from parse to parse."""

import secrets
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from itertools import count
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray
from scipy.optimize import linear_sum_assignment
from scipy.spatial.transform import Rotation

from sceneparser_ros.core.arrays import Floats
from sceneparser_ros.core.boxes import areas, ious
from sceneparser_ros.core.hierarchy import Affordance, Box, Object
from sceneparser_ros.core.synonyms import related
from sceneparser_ros.geometry.transforms import apply
from sceneparser_ros.tracking.appearance import look_alike

# An id is given up only when its object has been missing for both this long and this many parses.
KEEP_NS = 3 * 10**9
KEEP_PARSES = 3
_NEAR = 0.05  # metres, at least, within which two sightings are one object
_RENAMED = 0.7  # IoU
# A plan can outlive the process that made it, so each process counts from a place of its own,
# and all its cameras share the count. Half of a uint32 is left for counting.
_UNIQUE_IDS = count((1 + secrets.randbelow(2**31 // 10_000 - 1)) * 10_000 + 1)


class Place(NamedTuple):
    """Where an id is believed to be in one frame."""

    box: Box
    followed: bool  # seen there, and not just last seen about there


@dataclass
class _Track:
    name: str
    colours: Floats
    seen_ns: int = 0
    misses: int = 0
    anchor: Floats | None = None  # in the fixed frame
    axes: dict[tuple[str, str], Floats] = field(default_factory=dict)  # each pose's last x axis

    def steady(self, part: str, affordance: Affordance, to_fixed: Floats | None) -> None:
        """A long axis has two ends. Keep the pose's x at the end that it had before."""
        if affordance.orientation is None:
            return
        axis = Rotation.from_quat(affordance.orientation).as_matrix()[:, 0]
        if to_fixed is not None:
            axis = to_fixed[:3, :3] @ axis
        key = part, affordance.action
        if axis @ self.axes.get(key, axis) < 0:
            x, y, z, w = affordance.orientation  # half a turn about its own z
            affordance.orientation = (y, -x, w, -z)
            axis = -axis
        self.axes[key] = axis


class Association:
    def __init__(self, ids: Iterator[int] | None = None) -> None:
        self.tracks: dict[int, _Track] = {}
        self._ids = ids or _UNIQUE_IDS

    def assign(
        self,
        objects: list[Object],
        colours: list[Floats],
        places: dict[int, Place],
        stamp_ns: int,
        to_fixed: Floats | None,
    ) -> None:
        """Give each object an id. `colours` has each one's, from `colours_of`."""
        for number, track in list(self.tracks.items()):
            if track.misses >= KEEP_PARSES and stamp_ns - track.seen_ns > KEEP_NS:
                del self.tracks[number]
            track.misses += 1
        anchors = [_anchor(item, to_fixed) for item in objects]
        matched = self._match(objects, colours, anchors, places) if objects and self.tracks else {}
        for row, item in enumerate(objects):
            item.id = matched.get(row) or next(self._ids)
            track = self.tracks.setdefault(item.id, _Track(item.name, colours[row]))
            track.name = item.name
            track.colours = colours[row]
            track.seen_ns = stamp_ns
            track.misses = 0
            if anchors[row] is not None:
                track.anchor = anchors[row]
        self.steady(objects, to_fixed)

    def twins(self) -> set[int]:
        """The ids that only their motion tells from another's."""
        tracks = list(self.tracks.values())
        if not tracks:
            return set()
        colours = np.array([track.colours for track in tracks])
        names = [track.name for track in tracks]
        alike = look_alike(colours, colours) & _akin(names, names)
        return {number for number, row in zip(self.tracks, alike, strict=True) if row.sum() > 1}

    def _match(
        self,
        objects: list[Object],
        colours: list[Floats],
        anchors: list[Floats | None],
        places: dict[int, Place],
    ) -> dict[int, int]:
        """Row -> id, by the Hungarian method. The ids that are in doubt are given up."""
        known = list(self.tracks)
        tracks = list(self.tracks.values())
        believed = [places.get(number) for number in known]
        alike = look_alike(np.array(colours), np.array([track.colours for track in tracks]))
        costs = np.where(alike, _costs(objects, anchors, tracks, believed), 1)
        pairs = [p for p in zip(*linear_sum_assignment(costs), strict=True) if costs[p] < 1]

        # An object that was not watched may have changed places with any that looks like it.
        could_be = alike & _akin([o.name for o in objects], [track.name for track in tracks])
        watched = [(r, c) for r, c in pairs if (place := believed[c]) and place.followed]
        for row, column in watched:
            could_be[row] = could_be[:, column] = False
        matched = {row: known[column] for row, column in watched}
        for row, column in pairs:
            if row in matched:
                continue
            if could_be[row].sum() == could_be[:, column].sum() == 1:
                matched[row] = known[column]
            else:
                for rival in np.flatnonzero(could_be[row]):
                    self.tracks.pop(known[rival], None)
        return {row: number for row, number in matched.items() if number in self.tracks}

    def steady(self, objects: list[Object], to_fixed: Floats | None) -> None:
        for item in objects:
            if track := self.tracks.get(item.id or 0):
                for part in item.parts:
                    for affordance in part.affordances:
                        track.steady(part.part_name, affordance, to_fixed)


def _anchor(item: Object, to_fixed: Floats | None) -> Floats | None:
    """Its centre in the fixed frame."""
    if item.box3d is None or to_fixed is None:
        return None
    return apply(to_fixed, np.array(item.box3d.center))


def _costs(
    objects: list[Object],
    anchors: list[Floats | None],
    tracks: list[_Track],
    places: list[Place | None],
) -> Floats:
    """[objects, tracks]: under 1 where the two could be one object. NaN stands for unknown."""
    boxes = _rows([item.bbox for item in objects], 4)[:, None]  # [objects, 1, 4]
    believed = _rows([place and place.box for place in places], 4)  # [tracks, 4]
    followed = np.array([bool(place and place.followed) for place in places], bool)

    # In the image: the shift of the centre in box sides, and the change of scale.
    side = np.sqrt(areas(boxes)).clip(1e-9)
    track_side = np.sqrt(areas(believed)).clip(1e-9)
    difference = boxes - believed
    shift = (difference[..., :2] + difference[..., 2:]) / 2
    in_image = np.linalg.norm(shift, axis=2) / np.maximum(side, track_side)
    in_image += abs(np.log(side / track_side)) / 2

    # In the fixed frame: the distance in object sizes.
    apart = _rows(anchors, 3)[:, None] - _rows([track.anchor for track in tracks], 3)
    sizes = _rows([item.box3d and item.box3d.size for item in objects], 3).max(1).clip(_NEAR)
    in_space = np.linalg.norm(apart, axis=2) / sizes[:, None]

    # Flow knows where an object has moved to. Once that is lost, the camera may have moved too.
    costs = np.where(followed | np.isnan(in_space), np.fmin(in_image, in_space + 0.25), in_space)
    # The same thing, which the parser now calls otherwise.
    renamed = followed & (ious(boxes, believed) > _RENAMED)
    names = np.array([item.name for item in objects], str)
    same_name = names[:, None] == np.array([track.name for track in tracks], str)
    costs = np.where(same_name, costs, np.where(renamed, 0.9, 1))
    return np.asarray(np.fmin(costs, 1))


def _akin(names: list[str], others: list[str]) -> NDArray[np.bool_]:
    """[names, others]: whether the two may be for one kind of thing."""
    kinds, rows = np.unique(names, return_inverse=True)
    other_kinds, columns = np.unique(others, return_inverse=True)
    table = np.array([[related(a, b) for b in other_kinds.tolist()] for a in kinds.tolist()])
    return table[np.ix_(rows, columns)]


def _rows(values: Sequence[Any], width: int) -> Floats:
    rows = [[np.nan] * width if value is None else value for value in values]
    return np.array(rows, float).reshape(-1, width)
