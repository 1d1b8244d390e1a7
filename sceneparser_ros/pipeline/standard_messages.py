"""A scene in the standard messages that RViz, MoveIt and other perception nodes take."""

from typing import Any

from sceneparser_ros.core.boxes import centre
from sceneparser_ros.core.frame import Frame
from sceneparser_ros.core.hierarchy import Box3D, Quaternion, Scene, Vector
from sceneparser_ros.pipeline.messages import Make, header_message, pose_message, vector_message
from sceneparser_ros.visualization.overlay import Colour, colour_of

# visualization_msgs/Marker's constants
_ARROW = 0
_CUBE = 1
_SPHERE = 2
_TEXT = 9
_DELETE_ALL = 3


class Markers:
    """An array that replaces the last one."""

    def __init__(self, make: Make, frame: Frame, frame_id: str | None) -> None:
        self._make = make
        self._header = header_message(make, frame, frame_id)
        self._markers = [make("visualization_msgs/Marker", header=self._header, action=_DELETE_ALL)]

    def add_box(self, namespace: str, box: Box3D, colour: Colour) -> None:
        pose = pose_message(self._make, box.center, box.orientation)
        self._add(namespace, _CUBE, pose, box.size, colour, alpha=0.25)

    def add_point(
        self, position: Vector, orientation: Quaternion | None, text: str, colour: Colour
    ) -> None:
        """A labelled dot, and an arrow along its x."""
        pose = pose_message(self._make, position, orientation)
        self._add("points", _SPHERE, pose, (0.015,) * 3, colour)
        self._add("labels", _TEXT, pose, (0, 0, 0.02), (255, 255, 255), text)
        if orientation:
            self._add("axes", _ARROW, pose, (0.05, 0.004, 0.004), colour)

    def message(self) -> Any:
        return self._make("visualization_msgs/MarkerArray", markers=self._markers)

    def _add(
        self,
        namespace: str,
        shape: int,
        pose: Any,
        size: Any,
        colour: Colour,
        text: str = "",
        alpha: float = 1.0,
    ) -> None:
        rgb = {key: value / 255 for key, value in zip("rgb", colour, strict=True)}
        marker = self._make(
            "visualization_msgs/Marker",
            header=self._header,
            ns=namespace,
            id=len(self._markers),
            type=shape,
            pose=pose,
            scale=vector_message(self._make, "Vector3", size),
            color=self._make("std_msgs/ColorRGBA", a=alpha, **rgb),
            text=text,
        )
        self._markers.append(marker)


def markers_message(make: Make, frame: Frame, scene: Scene) -> Any:
    markers = Markers(make, frame, scene.frame_id)
    for index, item in enumerate(scene.objects):
        colour = colour_of(item, index)
        if item.box3d:
            markers.add_box("objects", item.box3d, colour)
        for part in item.parts:
            if part.box3d:
                markers.add_box("parts", part.box3d, colour)
        affordances = [affordance for part in item.parts for affordance in part.affordances]
        for affordance in affordances:
            if affordance.position:
                label = f"{item.name}/{affordance.action}"
                markers.add_point(affordance.position, affordance.orientation, label, colour)
    return markers.message()


def poses_message(make: Make, frame: Frame, scene: Scene) -> Any:
    """The affordances that have a whole pose, in the scene's order."""
    poses = []
    for _, _, affordance in scene.chains():
        if affordance.position and affordance.orientation:
            poses.append(pose_message(make, affordance.position, affordance.orientation))
    header = header_message(make, frame, scene.frame_id)
    return make("geometry_msgs/PoseArray", header=header, poses=poses)


def detections_message(make: Make, frame: Frame, scene: Scene) -> Any:
    header = header_message(make, frame)
    detections = []
    for item in scene.objects:
        x, y = centre(item.bbox)
        x1, y1, x2, y2 = item.bbox
        center = make("vision_msgs/Pose2D", position=make("vision_msgs/Point2D", x=x, y=y))
        bbox = make("vision_msgs/BoundingBox2D", center=center, size_x=x2 - x1, size_y=y2 - y1)
        hypothesis = make("vision_msgs/ObjectHypothesis", class_id=item.name, score=item.score)
        results = [make("vision_msgs/ObjectHypothesisWithPose", hypothesis=hypothesis)]
        detection = make(
            "vision_msgs/Detection2D", header=header, results=results, bbox=bbox, id=str(item.id)
        )
        detections.append(detection)
    return make("vision_msgs/Detection2DArray", header=header, detections=detections)
