"""Where `parse` puts each scene, beside its overlays."""

import io
import json
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Protocol

import numpy as np
from PIL import Image

from sceneparser_ros.cli.overlays import JPEG_OPTIONS
from sceneparser_ros.cli.text_formats import TextFormat
from sceneparser_ros.core.arrays import Rgb
from sceneparser_ros.core.frame import Frame
from sceneparser_ros.core.hierarchy import Scene
from sceneparser_ros.visualization.overlay import draw_scene

SCENES = TextFormat("scenes", rb'\{[^\n]*"status": ?"[^\n]*"stats": ?\{', (".jsonl", ".json"))


class Output(Protocol):
    def __call__(self, frame: Frame, scene: Scene, /) -> None: ...


def json_line(scene: Scene, raw: bool) -> str:
    return json.dumps(scene.model_dump(mode="json") | ({"answers": scene.texts} if raw else {}))


def _jpeg(rgb: Rgb, scene: Scene) -> bytes:
    file = io.BytesIO()
    Image.fromarray(draw_scene(rgb, scene)).save(file, "JPEG", **JPEG_OPTIONS)
    return file.getvalue()


@contextmanager
def bag_output(path: Path, raw: bool) -> Iterator[Output]:
    """The node's own topics, at each frame's capture time."""
    from sceneparser_ros.pipeline.messages import header_message, scene_message
    from sceneparser_ros.pipeline.standard_messages import markers_message
    from sceneparser_ros.sensors.bag_types import bag_writer, make

    with bag_writer(path) as write:

        def output(frame: Frame, scene: Scene) -> None:
            time_ns = frame.stamp_ns or 0
            write("/sceneparser/scene", time_ns, scene_message(make, frame, scene, raw=raw))
            if scene.frame_id:
                write("/sceneparser/markers", time_ns, markers_message(make, frame, scene))
            if frame.rgb is not None:
                data, header = (
                    np.frombuffer(_jpeg(frame.rgb, scene), np.uint8),
                    header_message(make, frame),
                )
                picture = make(
                    "sensor_msgs/CompressedImage", header=header, format="jpeg", data=data
                )
                write("/sceneparser/overlay/compressed", time_ns, picture)

        yield output
