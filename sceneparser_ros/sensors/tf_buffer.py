"""A tf tree over time, without ROS."""

from bisect import bisect_left
from collections.abc import Callable
from dataclasses import dataclass, field
from typing import Any

import numpy as np
from numpy.typing import ArrayLike
from scipy.spatial.transform import Rotation, Slerp

from sceneparser_ros.core.arrays import Floats
from sceneparser_ros.core.errors import InputError
from sceneparser_ros.core.reasons import No3DError
from sceneparser_ros.sensors.messages import frame_of, stamp_of
from sceneparser_ros.sensors.stamps import REWIND_NS, predates_jump

KEEP_NS = 10 * 10**9
MAX_GAP_NS = 2 * 10**9  # a pose between stamps further apart than this would be a guess
_Pose = tuple[float, ...]  # x, y, z, then a quaternion's x, y, z, w


class NotYetError(No3DError):
    """What a frame needs may still be on its way."""


@dataclass
class _Link:
    parent: str
    static: bool
    stamps: list[int] = field(default_factory=list)
    poses: list[_Pose] = field(default_factory=list)
    matrix: Floats | None = None  # of a static link, once it has been asked for


class TfBuffer:
    def __init__(self) -> None:
        self._links: dict[str, _Link] = {}  # by child
        self.kinds: set[bool] = set()  # whether static (True) and moving links have been heard of

    def add(self, message: Any, *, static: bool) -> None:
        """A `tf2_msgs/TFMessage`."""
        self.kinds.add(static)
        for stamped in message.transforms:
            child = stamped.child_frame_id.lstrip("/")
            parent = frame_of(stamped)
            t = stamped.transform.translation
            q = stamped.transform.rotation
            pose = (t.x, t.y, t.z, q.x, q.y, q.z, q.w)
            stamp = stamp_of(stamped)
            if not (abs(sum(n * n for n in pose[3:]) - 1) < 0.02 and abs(sum(pose[:3])) < 1e12):
                continue  # not a pose; tf2 drops these too
            link = self._links.get(child)
            continues = link and (link.parent, link.static, static) == (parent, False, False)
            if not (link and continues and stamp > link.stamps[-1] - REWIND_NS):
                link = self._links[child] = _Link(parent, static)
            index = bisect_left(link.stamps, stamp)
            end = index + (link.stamps[index : index + 1] == [stamp])
            link.stamps[index:end] = [stamp]
            link.poses[index:end] = [pose]
            old = bisect_left(link.stamps, stamp - KEEP_NS)
            del link.stamps[:old], link.poses[:old]

    def time_jumped(self, before_ns: int, after_ns: int) -> None:
        """Forget the moving links that are still on the old clock."""
        for child, link in list(self._links.items()):
            if not link.static and predates_jump(link.stamps[-1], before_ns, after_ns):
                del self._links[child]

    @property
    def frames(self) -> list[str]:
        """All that have a parent."""
        return list(self._links)

    def ancestry(self, frame: str) -> list[str]:
        """The frame, its parent, and so on up to the root."""
        chain = [frame]
        while (link := self._links.get(chain[-1])) and link.parent not in chain:
            chain.append(link.parent)
        return chain

    def fixed_frame(self, frame: str) -> str | None:
        """`odom`, which unlike `map` never jumps, or else the root above this frame."""
        above = self.ancestry(frame)[1:]
        return "odom" if "odom" in above else above[-1] if above else None

    def lookup(self, target: str, source: str, stamp_ns: int) -> Floats:
        """The 4x4 matrix from `source` to `target` at that time. It never extrapolates."""
        return self._compose(target, source, lambda child: self._at(child, stamp_ns))

    def roughly(self, target: str, source: str, stamp_ns: int) -> Floats:
        """The same from each link's next pose, or else its last: for directions, not positions."""

        def next_pose(child: str) -> Floats:
            stamps = self._links[child].stamps
            index = bisect_left(stamps, stamp_ns) if stamp_ns else len(stamps)
            return self._at(child, stamps[min(index, len(stamps) - 1)])

        return self._compose(target, source, next_pose)

    def _compose(self, target: str, source: str, pose_of: Callable[[str], Floats]) -> Floats:
        up = self.ancestry(source)
        down = self.ancestry(target)
        shared = next((frame for frame in up if frame in down), None)
        if shared is None:
            raise InputError(f"tf does not connect {source!r} to {target!r}")
        to_shared = []
        for chain in (up, down):
            matrix: Floats = np.eye(4)
            for child in chain[: chain.index(shared)]:
                matrix = pose_of(child) @ matrix
            to_shared.append(matrix)
        return np.asarray(np.linalg.solve(to_shared[1], to_shared[0]))

    def _at(self, child: str, stamp: int) -> Floats:
        link = self._links[child]
        if link.static:
            if link.matrix is None:
                link.matrix = _matrix(link.poses[0][:3], Rotation.from_quat(link.poses[0][3:]))
            return link.matrix
        index = bisect_left(link.stamps, stamp)
        named = f"tf from {link.parent!r} to {child!r}"
        if index == len(link.stamps):
            behind = (stamp - link.stamps[-1]) / 1e9
            raise NotYetError("no_transform", f"{named} ends {behind:.3f} s before the image")
        if link.stamps[index] == stamp:
            return _matrix(link.poses[index][:3], Rotation.from_quat(link.poses[index][3:]))
        if index == 0 or link.stamps[index] - link.stamps[index - 1] > MAX_GAP_NS:
            raise InputError(f"{named} has nothing from the time of the image")
        start, end = link.stamps[index - 1 : index + 1]
        pair = np.array(link.poses[index - 1 : index + 1])
        share = (stamp - start) / (end - start)
        place = (1 - share) * pair[0, :3] + share * pair[1, :3]
        return _matrix(place, Slerp([0, 1], Rotation.from_quat(pair[:, 3:]))(share))


def _matrix(place: ArrayLike, turn: Rotation) -> Floats:
    matrix = np.eye(4)
    matrix[:3, :3] = turn.as_matrix()
    matrix[:3, 3] = place
    return matrix
