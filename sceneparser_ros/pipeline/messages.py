"""Scenes as ROS messages and back, for the node and for bags alike."""

from collections.abc import Sequence
from typing import Any, Protocol

from sceneparser_ros.core.frame import Frame
from sceneparser_ros.core.hierarchy import Affordance, Box3D, Object, Part, Scene, Stats
from sceneparser_ros.sensors.messages import stamp_of

IDENTITY = (0.0, 0.0, 0.0, 1.0)


class Make(Protocol):
    def __call__(self, kind: str, /, **fields: Any) -> Any:
        """A message of a kind such as `std_msgs/Header`."""


def header_message(make: Make, frame: Frame, frame_id: str | None = None) -> Any:
    sec, nanosec = divmod(frame.stamp_ns or 0, 10**9)
    stamp = make("builtin_interfaces/Time", sec=sec, nanosec=nanosec)
    return make("std_msgs/Header", stamp=stamp, frame_id=frame_id or frame.frame_id)


def vector_message(make: Make, kind: str, values: Sequence[float]) -> Any:
    return make(f"geometry_msgs/{kind}", **dict(zip("xyzw", map(float, values), strict=False)))


def pose_message(make: Make, position: Sequence[float], turn: Sequence[float] | None) -> Any:
    return make(
        "geometry_msgs/Pose",
        position=vector_message(make, "Point", position),
        orientation=vector_message(make, "Quaternion", turn or IDENTITY),
    )


def affordance_message(make: Make, a: Affordance) -> Any:
    fields: dict[str, Any] = {"action": a.action, "score": a.score, "point": a.point}
    if a.position:
        fields |= {"position_valid": True, "pose": pose_message(make, a.position, a.orientation)}
        fields |= {"orientation_valid": bool(a.orientation), "width": a.width or 0.0}
    return make("sceneparser/Affordance", no_3d=a.no_3d or "", **fields)


def scene_message(make: Make, frame: Frame, scene: Scene, *, raw: bool = False) -> Any:
    def boxed(node: Object | Part) -> dict[str, Any]:
        fields: dict[str, Any] = {"score": node.score, "bbox": node.bbox}
        if box := node.box3d:
            center = pose_message(make, box.center, box.orientation)
            size = vector_message(make, "Vector3", box.size)
            fields["box"] = make("sceneparser/Box3D", valid=True, center=center, size=size)
        return fields

    def part(p: Part) -> Any:
        inside = [affordance_message(make, affordance) for affordance in p.affordances]
        return make("sceneparser/Part", name=p.part_name, affordances=inside, **boxed(p))

    def item(o: Object) -> Any:
        parts = [part(p) for p in o.parts]
        return make("sceneparser/Object", id=o.id or 0, name=o.name, parts=parts, **boxed(o))

    return make(
        "sceneparser/Scene",
        header=header_message(make, frame),
        status=scene.status,
        error=scene.error or "",
        model=scene.model,
        targets=scene.targets,
        width=scene.width,
        height=scene.height,
        frame_3d=scene.frame_id or "",
        no_3d=scene.no_3d or "",
        objects=[item(o) for o in scene.objects],
        dropped=scene.dropped,
        latency_ms=scene.stats.latency_ms,
        age_ms=scene.age_ms or 0.0,
        answers=scene.texts if raw else [],
    )


def _vector(m: Any) -> list[float]:
    return [getattr(m, axis) for axis in "xyzw" if hasattr(m, axis)]


def read_affordance(m: Any) -> Affordance:
    return Affordance(
        action=m.action,
        score=m.score,
        point=m.point,
        position=_vector(m.pose.position) if m.position_valid else None,
        orientation=_vector(m.pose.orientation) if m.orientation_valid else None,
        width=m.width if m.orientation_valid else None,
        no_3d=m.no_3d or None,
    )


def read_scene(message: Any) -> Scene:
    def boxed(m: Any) -> dict[str, Any]:
        pose, box = m.box.center, None
        if m.box.valid:
            box = Box3D(
                center=_vector(pose.position),
                orientation=_vector(pose.orientation),
                size=_vector(m.box.size),
            )
        return {"score": m.score, "bbox": m.bbox, "box3d": box}

    def part(m: Any) -> Part:
        return Part(part_name=m.name, affordances=map(read_affordance, m.affordances), **boxed(m))

    return Scene(
        stamp_ns=stamp_of(message),
        status=message.status,
        error=message.error or None,
        model=message.model,
        targets=message.targets,
        width=message.width,
        height=message.height,
        frame_id=message.frame_3d or None,
        no_3d=message.no_3d or None,
        dropped=message.dropped,
        stats=Stats(latency_ms=message.latency_ms),
        age_ms=message.age_ms or None,
        objects=[
            Object(id=m.id or None, name=m.name, parts=map(part, m.parts), **boxed(m))
            for m in message.objects
        ],
    )
