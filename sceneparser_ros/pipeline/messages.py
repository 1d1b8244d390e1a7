"""Scenes as ROS messages and back, for the node and for bags alike."""

from collections.abc import Sequence
from typing import Any, Protocol

from sceneparser_ros.core.frame import Frame
from sceneparser_ros.core.hierarchy import Affordance, Answer, Box3D, Object, Part, Scene, Stats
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


def pose_message(make: Make, position: Sequence[float], orientation: Sequence[float] | None) -> Any:
    return make(
        "geometry_msgs/Pose",
        position=vector_message(make, "Point", position),
        orientation=vector_message(make, "Quaternion", orientation or IDENTITY),
    )


def affordance_message(make: Make, affordance: Affordance) -> Any:
    fields: dict[str, Any] = {}
    if affordance.position:
        fields["position_valid"] = True
        fields["orientation_valid"] = bool(affordance.orientation)
        fields["pose"] = pose_message(make, affordance.position, affordance.orientation)
        fields["width"] = affordance.width or 0.0
    return make(
        "sceneparser/Affordance",
        action=affordance.action,
        score=affordance.score,
        point=affordance.point,
        no_3d=affordance.no_3d or "",
        no_3d_code=affordance.no_3d_code or "",
        **fields,
    )


def _box_fields(make: Make, node: Object | Part) -> dict[str, Any]:
    fields: dict[str, Any] = {"score": node.score, "bbox": node.bbox}
    if box := node.box3d:
        center = pose_message(make, box.center, box.orientation)
        size = vector_message(make, "Vector3", box.size)
        fields["box"] = make("sceneparser/Box3D", valid=True, center=center, size=size)
    return fields


def _part_message(make: Make, part: Part) -> Any:
    affordances = [affordance_message(make, affordance) for affordance in part.affordances]
    fields = _box_fields(make, part)
    return make("sceneparser/Part", name=part.part_name, affordances=affordances, **fields)


def _object_message(make: Make, item: Object) -> Any:
    parts = [_part_message(make, part) for part in item.parts]
    fields = _box_fields(make, item)
    return make("sceneparser/Object", id=item.id or 0, name=item.name, parts=parts, **fields)


def scene_message(make: Make, frame: Frame, scene: Scene, *, raw: bool = False) -> Any:
    return make(
        "sceneparser/Scene",
        header=header_message(make, frame),
        status=scene.status,
        error=scene.error or "",
        model=scene.model,
        targets=scene.targets,
        width=scene.width,
        height=scene.height,
        rotate=scene.rotate,
        frame_3d=scene.frame_id or "",
        no_3d=scene.no_3d or "",
        no_3d_code=scene.no_3d_code or "",
        objects=[_object_message(make, item) for item in scene.objects],
        dropped=scene.dropped,
        dropped_codes=scene.dropped_codes,
        latency_ms=scene.stats.latency_ms,
        age_ms=scene.age_ms or 0.0,
        answers=scene.texts if raw else [],
    )


def _read_vector(message: Any) -> list[float]:
    return [getattr(message, axis) for axis in "xyzw" if hasattr(message, axis)]


def read_affordance(message: Any) -> Affordance:
    fields: dict[str, Any] = {}
    if message.position_valid:
        fields["position"] = _read_vector(message.pose.position)
    if message.orientation_valid:
        fields["orientation"] = _read_vector(message.pose.orientation)
        fields["width"] = message.width
    return Affordance(
        action=message.action,
        score=message.score,
        point=message.point,
        no_3d=message.no_3d or None,
        no_3d_code=message.no_3d_code or None,
        **fields,
    )


def _read_box_fields(message: Any) -> dict[str, Any]:
    fields = {"score": message.score, "bbox": message.bbox}
    if message.box.valid:
        fields["box3d"] = Box3D(
            center=_read_vector(message.box.center.position),
            orientation=_read_vector(message.box.center.orientation),
            size=_read_vector(message.box.size),
        )
    return fields


def _read_part(message: Any) -> Part:
    affordances = [read_affordance(affordance) for affordance in message.affordances]
    return Part(part_name=message.name, affordances=affordances, **_read_box_fields(message))


def _read_object(message: Any) -> Object:
    parts = [_read_part(part) for part in message.parts]
    fields = _read_box_fields(message)
    return Object(id=message.id or None, name=message.name, parts=parts, **fields)


def read_scene(message: Any) -> Scene:
    return Scene(
        stamp_ns=stamp_of(message),
        status=message.status,
        error=message.error or None,
        model=message.model,
        targets=message.targets,
        width=message.width,
        height=message.height,
        rotate=message.rotate,
        frame_id=message.frame_3d or None,
        no_3d=message.no_3d or None,
        no_3d_code=message.no_3d_code or None,
        dropped=message.dropped,
        dropped_codes=message.dropped_codes,
        stats=Stats(latency_ms=message.latency_ms),
        age_ms=message.age_ms or None,
        objects=[_read_object(item) for item in message.objects],
        answers=[Answer(text=text) for text in message.answers],
    )
