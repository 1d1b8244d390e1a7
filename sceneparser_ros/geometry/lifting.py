"""Adding 3D to a 2D scene."""

import numpy as np
from scipy.spatial.transform import Rotation

from sceneparser_ros.boxes import area, contains
from sceneparser_ros.errors import InputError
from sceneparser_ros.geometry.camera import Floats
from sceneparser_ros.geometry.clouds import middle_of
from sceneparser_ros.geometry.depth import Bools, DepthMap, DepthView
from sceneparser_ros.geometry.poses import contact, oriented_box
from sceneparser_ros.geometry.segments import Plane, Segment, segment
from sceneparser_ros.geometry.transforms import apply
from sceneparser_ros.hierarchy import Affordance, Box3D, Object, Part, Scene

_EDGE = 0.1  # of a part's size: how far outside its box its point may be


def lift(scene: Scene, view: DepthView, ignored: Bools | None = None) -> None:
    """Fill in what depth supports, and say why wherever it does not."""
    try:
        metres = view.metres
    except InputError as error:
        scene.no_3d = f"depth: {error}"
        return
    if ignored is not None:
        rows, columns = (
            np.arange(n) * m // n for n, m in zip(metres.shape, ignored.shape, strict=True)
        )
        metres = np.where(ignored[np.ix_(rows, columns)], np.nan, metres)
    scene.frame_id = view.frame_id
    to_output = view.to_output.copy()
    to_output[:3, 3] = apply(to_output, np.array(view.camera.origin))
    lifter = _Lifter(DepthMap(metres, view.camera), to_output)
    for item in scene.objects:
        lifter.object(item)
    lifter.orient()


class _Lifter:
    def __init__(self, depth: DepthMap, to_output: Floats) -> None:
        self._depth, self._to_output = depth, to_output
        self._turned: list[tuple[Box3D | Affordance, Floats]] = []  # with their axes

    def object(self, item: Object) -> None:
        window = self._depth.window(item.bbox)
        whole = segment(window)
        if whole is None:
            for part in item.parts:
                _explain(part, "no depth lies on the object")
            return
        points = window.points[whole.mask]
        item.box3d = self._box(points, whole.planes)
        for part in item.parts:
            self._part(part, whole, middle_of(points))

    def _part(self, part: Part, whole: Segment, centre: Floats) -> None:
        window = self._depth.window(part.bbox)
        found = segment(window, whole)
        if found is None:
            _explain(part, "no depth lies on the part")
            return
        part.box3d = self._box(window.points[found.mask], [])
        rest = whole.admits(window.points) & found.admits(window.points) & window.ring
        reach = np.add(part.bbox, np.array([-1, -1, 1, 1]) * _EDGE * np.sqrt(area(part.bbox)))
        for affordance in part.affordances:
            if not contains(reach.tolist(), affordance.point):
                affordance.no_3d = "the point is outside its part's box"
                continue
            pose = contact(self._depth, window, found.mask, rest, affordance.point, centre)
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


def _explain(part: Part, reason: str) -> None:
    for affordance in part.affordances:
        affordance.no_3d = reason
