"""One camera's published topics. Only the scene is made when nobody is listening."""

from collections.abc import Callable
from typing import Any

import numpy as np

from sceneparser_ros.core.arrays import Rgb
from sceneparser_ros.core.frame import Frame
from sceneparser_ros.core.hierarchy import Scene
from sceneparser_ros.nodes.interfaces import make, message_class
from sceneparser_ros.pipeline import standard_messages
from sceneparser_ros.pipeline.messages import header_message, scene_message
from sceneparser_ros.visualization.overlay import draw_scene

_TOPICS = {
    "scene": "sceneparser/Scene",
    "tracked": "sceneparser/Scene",
    "overlay": "sensor_msgs/Image",
    "markers": "visualization_msgs/MarkerArray",
    "poses": "geometry_msgs/PoseArray",
}


class Outputs:
    def __init__(self, node: Any, camera: str, *, detections: bool) -> None:
        self._node = node
        topics = _TOPICS | ({"detections": "vision_msgs/Detection2DArray"} if detections else {})
        self._publishers = {
            name: node.create_publisher(
                message_class(kind), "/".join(filter(None, ("~", camera, name))), 5
            )
            for name, kind in topics.items()
        }

    def parsed(self, frame: Frame, scene: Scene, *, raw: bool) -> None:
        self._publishers["scene"].publish(scene_message(make, frame, scene, raw=raw))
        # These have no status, so an unfinished frame would look like an empty table.
        informative = scene.status == "ok" or bool(scene.objects)
        if informative:
            self._offer(
                "detections", lambda: standard_messages.detections_message(make, frame, scene)
            )
        if informative and scene.frame_id:
            self._offer("poses", lambda: standard_messages.poses_message(make, frame, scene))
        # What a robot acts on does not wait for what people look at.
        self._offer("markers", lambda: standard_messages.markers_message(make, frame, scene))
        if (rgb := frame.rgb) is not None:
            self._offer("overlay", lambda: image_message(frame, draw_scene(rgb, scene)))

    def tracked(self, frame: Frame, scene: Callable[[], Scene]) -> None:
        self._offer("tracked", lambda: scene_message(make, frame, scene()))

    def destroy(self) -> None:
        for publisher in self._publishers.values():
            self._node.destroy_publisher(publisher)

    def _offer(self, name: str, message: Callable[[], Any]) -> None:
        publisher = self._publishers.get(name)
        if publisher and publisher.get_subscription_count():
            publisher.publish(message())


def image_message(frame: Frame, rgb: Rgb) -> Any:
    height, width, _ = rgb.shape
    shape = {"height": height, "width": width, "step": 3 * width, "encoding": "rgb8"}
    message = make("sensor_msgs/Image", header=header_message(make, frame), **shape)
    # Filled in place, since the constructor and the setter would each copy the pixels again.
    message.data.frombytes(np.ascontiguousarray(rgb).data)
    return message
