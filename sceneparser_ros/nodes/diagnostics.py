"""Each camera's state on /diagnostics, and a word in the log when a topic is silent."""

import time
from typing import Any

from diagnostic_msgs.msg import DiagnosticStatus, KeyValue

from sceneparser_ros.nodes.subscriptions import MatchingSubscription
from sceneparser_ros.pipeline.live import LiveCamera

SILENT_SECONDS = 3.0


def camera_status(node: Any, name: str, camera: LiveCamera, images: MatchingSubscription) -> Any:
    health = camera.health
    level = DiagnosticStatus.OK
    message = "ok"
    if (silent := time.monotonic() - health.heard) > SILENT_SECONDS:
        level = DiagnosticStatus.WARN
        publishers = node.count_publishers(images.topic)
        message = f"no image on {images.topic} for {silent:.0f} s; publishers: {publishers}"
        if health.is_news(message):
            node.get_logger().warning(message)
    elif health.failing:
        level = DiagnosticStatus.ERROR
        message = health.last_error
    elif stall := camera.synchronizer.stall(time.monotonic()):
        level = DiagnosticStatus.WARN
        message = stall
    elif health.no_3d and camera.synchronizer.wiring.depth_topic:
        level = DiagnosticStatus.WARN
        message = f"no 3D: {health.no_3d}"
    return DiagnosticStatus(
        level=level,
        name=f"{node.get_name()}: {name or 'camera'}",
        message=message,
        hardware_id=images.topic,
        values=[KeyValue(key=key, value=str(value)) for key, value in health.figures().items()],
    )
