"""Adding 3D to a 2D scene."""

import math
from collections.abc import Mapping

import numpy as np
from scipy.spatial.transform import Rotation

from sceneparser_ros.core.arrays import Bools, Floats
from sceneparser_ros.core.boxes import area, contains
from sceneparser_ros.core.frame import Depth
from sceneparser_ros.core.hierarchy import Affordance, Box3D, Object, Part, Point, Scene
from sceneparser_ros.core.reasons import No3DError, Reason, coded
from sceneparser_ros.geometry.depth import DepthMap
from sceneparser_ros.geometry.occlusion import Cover, Parsed, Surface, tolerance
from sceneparser_ros.geometry.point_clouds import centroid
from sceneparser_ros.geometry.poses import Contact, contact, oriented_box
from sceneparser_ros.geometry.segmentation import Plane, Segment, segment
from sceneparser_ros.geometry.transforms import apply
from sceneparser_ros.geometry.transparency import is_seen_through
from sceneparser_ros.geometry.units import check_range, check_sizes

_COVERED = Reason("covered", "something covers it")
_HIDDEN = Reason("covered", "something covers it, or no depth lies on the object")
_NO_3D_THEN = Reason("not_confirmed", "it had no 3D when it was parsed")
_STRAYED = Reason("not_confirmed", "its surface is not where it should have moved to")
_NOT_ON_OBJECT = Reason("no_depth_on_object", "no depth lies on the object")
_NOT_ON_PART = Reason("no_depth_on_part", "no depth lies on the part")
_SEEN_THROUGH = Reason("see_through", "depth passes through the object, as through glass")
_OUTSIDE = Reason("point_outside_part", "the point is outside its part's box")
_EDGE = 0.1  # of a part's size: how far outside its box its point may be
_STRAY = 1.6  # tolerances by which a followed pose may miss the place that it should have

History = tuple[Parsed, Floats]  # a followed object's parse, and its 2x3 motion since then


def lift(
    scene: Scene,
    view: Depth,
    ignored: Bools | None = None,
    histories: Mapping[int, History] | None = None,
) -> None:
    """Fill in what depth supports, and say why wherever it does not.

    `histories` are by id, for a scene that was followed here from an earlier frame.
    """
    try:
        with coded("bad_depth", "depth: "):
            depth = DepthMap.of(view, ignored)
        with coded("depth_units", "depth: "):
            check_range(depth.metres)
            check_sizes(scene.objects, depth)
    except No3DError as error:
        scene.withhold_3d(error.reason)
        return
    scene.frame_id = view.frame_id
    lifter = _Lifter(view.points_to_output)
    for item in scene.objects:
        own_depth = depth.filled(item.bbox)
        if histories is None:
            lifter.parsed(item, own_depth)
        else:
            lifter.followed(item, own_depth, histories[item.id or 0], ignored)
    lifter.orient()


class _Lifter:
    def __init__(self, to_output: Floats) -> None:
        self._to_output = to_output
        self._turned: list[tuple[Box3D | Affordance, Floats]] = []  # with their axes

    def parsed(self, item: Object, depth: DepthMap) -> None:
        for affordance, pose in self._contacts(item, depth, {}):
            self._place(affordance, pose)

    def followed(
        self, item: Object, depth: DepthMap, history: History, ignored: Bools | None
    ) -> None:
        """Only the parse knows what the object is. Later frames can but confirm its surface."""
        parsed, motion = history
        surface = _surface(parsed, ignored)
        if surface is None:
            for affordance in _affordances(item):
                _inherit_reason(affordance, _source(affordance, parsed.item, motion))
            return
        cover = Cover(surface, motion, depth, item.bbox)
        if cover.is_whole:
            _explain(_affordances(item), _HIDDEN)
            return
        pixels: dict[int, Point] = {}
        expected: dict[int, Floats] = {}  # both by the affordance's id()
        for part in item.parts:
            for affordance in part.affordances:
                source = _source(affordance, parsed.item, motion)
                then = parsed.contact(source)
                if then is None:
                    _inherit_reason(affordance, source)
                    continue
                pixel, place = cover.expect(*then)
                if cover.hides_part(part.bbox) or cover.hides_point(pixel, float(place[2])):
                    affordance.withhold_3d(_COVERED)
                pixels[id(affordance)] = pixel
                expected[id(affordance)] = place
        for affordance, pose in self._contacts(item, cover.uncovered(), pixels):
            place = expected[id(affordance)]
            slack = float(tolerance(place[2]))
            [measured] = depth.at(np.array([pixels[id(affordance)]]))
            if np.linalg.norm(pose.position - place) < _STRAY * slack:
                self._place(affordance, pose)
            elif abs(measured - place[2]) < slack:  # the surface is there, but its shape is unsure
                self._place(affordance, Contact(place * measured / place[2], None, None))
            else:
                affordance.withhold_3d(_STRAYED)

    def _contacts(
        self, item: Object, depth: DepthMap, pixels: Mapping[int, Point]
    ) -> list[tuple[Affordance, Contact]]:
        """Fills in the boxes, and finds a pose for each affordance that has no `no_3d` yet.

        `pixels` has a followed object's contacts, whose parse has ruled out glass already.
        """
        window = depth.window(item.bbox)
        whole = segment(window)
        if whole is None:
            _explain(_affordances(item), _NOT_ON_OBJECT)
            return []
        if not pixels and is_seen_through(item, window, whole):
            _explain(_affordances(item), _SEEN_THROUGH)
            return []
        points = window.points[whole.mask]
        item.box3d = self._box(points, whole.planes)
        centre = centroid(points)
        return [pair for p in item.parts for pair in self._part(p, depth, whole, centre, pixels)]

    def _part(
        self,
        part: Part,
        depth: DepthMap,
        whole: Segment,
        centre: Floats,
        pixels: Mapping[int, Point],
    ) -> list[tuple[Affordance, Contact]]:
        if any(affordance.no_3d_code == _COVERED.code for affordance in part.affordances):
            _explain(part.affordances, _COVERED)
            return []
        window = depth.window(part.bbox)
        found = segment(window, whole)
        if found is None:
            _explain(part.affordances, _NOT_ON_PART)
            return []
        part.box3d = self._box(window.points[found.mask], [])
        rest = whole.admits(window.points) & found.admits(window.points) & window.ring
        reach = np.add(part.bbox, np.array([-1, -1, 1, 1]) * _EDGE * np.sqrt(area(part.bbox)))
        contacts = []
        for affordance in part.affordances:
            if not contains(reach.tolist(), affordance.point):
                affordance.withhold_3d(_OUTSIDE)
            if not affordance.no_3d:
                known = pixels.get(id(affordance))
                pose = contact(depth, window, found.mask, rest, affordance.point, centre, known)
                contacts.append((affordance, pose))
        return contacts

    def _place(self, affordance: Affordance, pose: Contact) -> None:
        affordance.position = tuple(apply(self._to_output, pose.position).tolist())
        if pose.axes is not None:
            affordance.width = pose.width
            self._turned.append((affordance, pose.axes))

    def _box(self, points: Floats, planes: list[Plane]) -> Box3D:
        centre, axes, size = oriented_box(points, planes)
        box = Box3D(center=apply(self._to_output, centre), orientation=(0, 0, 0, 1), size=size)
        self._turned.append((box, axes))
        return box

    def orient(self) -> None:
        """Fill in every quaternion, since SciPy takes as long for one as for all."""
        if self._turned:
            nodes, axes = zip(*self._turned, strict=True)
            turns = Rotation.from_matrix(self._to_output[:3, :3] @ np.array(axes)).as_quat()
            for node, turn in zip(nodes, turns.tolist(), strict=True):
                node.orientation = tuple(turn)


def _surface(parsed: Parsed, ignored: Bools | None) -> Surface | None:
    if parsed.surface is None and parsed.depth and parsed.item.box3d:
        depth = DepthMap.of(parsed.depth, ignored).filled(parsed.item.bbox)
        window = depth.window(parsed.item.bbox)
        if whole := segment(window):
            parsed.surface = Surface(depth, window, whole.mask)
    return parsed.surface


def _source(moved: Affordance, parsed: Object, motion: Floats) -> Affordance:
    """The parsed affordance that has moved here."""
    alike = [a for a in _affordances(parsed) if a.action == moved.action]
    return min(alike, key=lambda a: math.dist(motion @ (*a.point, 1), moved.point))


def _inherit_reason(moved: Affordance, source: Affordance) -> None:
    moved.no_3d = source.no_3d
    moved.no_3d_code = source.no_3d_code
    moved.withhold_3d(_NO_3D_THEN)  # if the whole frame had none


def _affordances(item: Object) -> list[Affordance]:
    return [affordance for part in item.parts for affordance in part.affordances]


def _explain(affordances: list[Affordance], reason: Reason) -> None:
    for affordance in affordances:
        affordance.withhold_3d(reason)
