"""A scene in the standard messages that RViz, MoveIt and other perception nodes take."""

from typing import Any

from sceneparser_ros.core.boxes import centre
from sceneparser_ros.core.frame import Frame
from sceneparser_ros.core.hierarchy import Box3D, Quaternion, Scene, Vector
from sceneparser_ros.pipeline.messages import Make, header_message, pose_message, vector_message
from sceneparser_ros.visualization.overlay import Colour, colour_of

_ARROW, _CUBE, _SPHERE, _TEXT = 0, 1, 2, 9
_DELETE_ALL = 3


class Markers:
    """An array that replaces the last one."""

    def __init__(self, make: Make, frame: Frame, frame_id: str | None) -> None:
        self._make, self._header = make, header_message(make, frame, frame_id)
        self._markers = [make("visualization_msgs/Marker", header=self._header, action=_DELETE_ALL)]

    def box(self, group: str, box: Box3D, colour: Colour) -> None:
        pose = pose_message(self._make, box.center, box.orientation)
        self._add(group, _CUBE, pose, box.size, colour, alpha=0.25)

    def spot(self, position: Vector, turn: Quaternion | None, text: str, colour: Colour) -> None:
        """A labelled dot, and an arrow along its x."""
        pose = pose_message(self._make, position, turn)
        self._add("points", _SPHERE, pose, (0.015,) * 3, colour)
        self._add("labels", _TEXT, pose, (0, 0, 0.02), (255, 255, 255), text)
        if turn:
            self._add("axes", _ARROW, pose, (0.05, 0.004, 0.004), colour)

    def message(self) -> Any:
        return self._make("visualization_msgs/MarkerArray", markers=self._markers)

    def _add(
        self,
        group: str,
        shape: int,
        pose: Any,
        size: Any,
        colour: Colour,
        text: str = "",
        alpha: float = 1.0,
    ) -> None:
        make, rgb = self._make, {key: value / 255 for key, value in zip("rgb", colour, strict=True)}
        fields = {"ns": group, "id": len(self._markers), "type": shape, "pose": pose, "text": text}
        fields |= {"scale": vector_message(make, "Vector3", size), "header": self._header}
        color = make("std_msgs/ColorRGBA", a=alpha, **rgb)
        self._markers.append(make("visualization_msgs/Marker", color=color, **fields))


def markers_message(make: Make, frame: Frame, scene: Scene) -> Any:
    markers = Markers(make, frame, scene.frame_id)
    for index, item in enumerate(scene.objects):
        colour = colour_of(item, index)
        for group, box in [("objects", item.box3d), *(("parts", p.box3d) for p in item.parts)]:
            if box:
                markers.box(group, box, colour)
        for a in (a for part in item.parts for a in part.affordances):
            if a.position:
                markers.spot(a.position, a.orientation, f"{item.name}/{a.action}", colour)
    return markers.message()


def poses_message(make: Make, frame: Frame, scene: Scene) -> Any:
    """The affordances that have a whole pose, in the scene's order."""
    whole = [
        (a.position, a.orientation) for _, _, a in scene.chains() if a.position and a.orientation
    ]
    poses = [pose_message(make, *pose) for pose in whole]
    return make(
        "geometry_msgs/PoseArray", header=header_message(make, frame, scene.frame_id), poses=poses
    )


def detections_message(make: Make, frame: Frame, scene: Scene) -> Any:
    header, detections = header_message(make, frame), []
    for item in scene.objects:
        (x, y), (x1, y1, x2, y2) = centre(item.bbox), item.bbox
        middle = make("vision_msgs/Pose2D", position=make("vision_msgs/Point2D", x=x, y=y))
        box = make("vision_msgs/BoundingBox2D", center=middle, size_x=x2 - x1, size_y=y2 - y1)
        guess = make("vision_msgs/ObjectHypothesis", class_id=item.name, score=item.score)
        results = [make("vision_msgs/ObjectHypothesisWithPose", hypothesis=guess)]
        detections.append(
            make(
                "vision_msgs/Detection2D", header=header, results=results, bbox=box, id=str(item.id)
            )
        )
    return make("vision_msgs/Detection2DArray", header=header, detections=detections)
