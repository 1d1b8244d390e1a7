"""What a command has made of one frame, in the forms that its outputs take."""

import json
from dataclasses import dataclass
from functools import cached_property
from typing import Any

from sceneparser_ros.cli.pictures import JPEG_OPTIONS, encode_picture
from sceneparser_ros.core.arrays import Rgb
from sceneparser_ros.core.frame import Frame
from sceneparser_ros.core.hierarchy import Scene
from sceneparser_ros.visualization.overlay import draw_scene


@dataclass(frozen=True, eq=False)
class Result:
    frame: Frame
    scene: Scene

    @property
    def status(self) -> str:
        return self.scene.status

    @property
    def failed(self) -> bool:
        """Whether it holds nothing to act on."""
        return self.status in ("failed", "refused")

    def record(self) -> dict[str, Any]:
        return self.scene.model_dump(mode="json")

    def json_line(self, raw: bool) -> str:
        record = self.record()
        if raw:
            record["answers"] = self.scene.texts
        return json.dumps(record)

    def draw(self, rgb: Rgb) -> Rgb:
        return draw_scene(rgb, self.scene)

    @cached_property
    def overlay(self) -> bytes | None:
        """A JPEG, made once for all outputs. None if the frame could not be read."""
        if self.frame.rgb is None:
            return None
        return encode_picture(self.draw(self.frame.rgb), "JPEG", failed=self.failed, **JPEG_OPTIONS)

    def messages(self, raw: bool) -> dict[str, Any]:
        """By topic, as the node names them."""
        # Imported here, since the bag libraries take as long to load as a parse.
        from sceneparser_ros.pipeline.messages import scene_message
        from sceneparser_ros.pipeline.standard_messages import markers_message
        from sceneparser_ros.sensors.bag_types import make

        messages = {"/sceneparser/scene": scene_message(make, self.frame, self.scene, raw=raw)}
        if self.scene.frame_id:
            messages["/sceneparser/markers"] = markers_message(make, self.frame, self.scene)
        return messages

    @property
    def overlay_topic(self) -> str:
        return "/sceneparser/overlay/compressed"
