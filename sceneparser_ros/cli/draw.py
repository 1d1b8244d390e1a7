"""`sceneparser draw`: the scenes that a bag holds, over its images."""

import argparse
import logging
from collections.abc import Iterator
from dataclasses import replace

from sceneparser_ros.cli.common import progress_bar, selection_of
from sceneparser_ros.cli.input_files import input_files
from sceneparser_ros.cli.overlays import Overlays, check_overlays
from sceneparser_ros.cli.results import Result
from sceneparser_ros.core.config import PipelineConfig
from sceneparser_ros.core.errors import InputError, naming
from sceneparser_ros.core.frame import Frame
from sceneparser_ros.core.hierarchy import Scene
from sceneparser_ros.core.signals import stoppable
from sceneparser_ros.pipeline.messages import read_scene
from sceneparser_ros.sensors.recordings import Recording

log = logging.getLogger(__name__)


def draw(arguments: argparse.Namespace) -> None:
    with naming(arguments.bag):
        recording = Recording(arguments.bag, replace(selection_of(arguments), depth_topic="none"))
    topic = _scene_topic(recording, arguments.scene_topic)
    sources = [arguments.bag]
    check_overlays(
        arguments.overlay,
        sources,
        input_files(sources),
        lambda: (frame for frame, scene in _pairs(recording, topic) if scene),
    )
    overlays = Overlays(arguments.overlay)
    drawn = 0
    with stoppable(), progress_bar() as progress:
        pairs = _pairs(recording, topic)
        for frame, scene in progress.track(pairs, recording.length, description="drawing"):
            if scene:
                overlays(Result(frame, scene))
                drawn += 1
    if not drawn:
        raise InputError(f"no scene on {topic} has the stamp of one of the images")
    log.info("%d scenes are drawn in %s", drawn, arguments.overlay)


def _scene_topic(recording: Recording, asked: str | None) -> str:
    topics = recording.bag.of_kind("sceneparser/msg/Scene")
    if asked:
        fitting = [topic for topic in topics if topic == asked]
    else:
        fitting = [topic for topic in topics if not topic.endswith("/tracked")]
    if len(fitting) != 1:
        listed = ", ".join(topics) or "the bag has none"
        raise InputError(f"choose one with --scene-topic: {listed}")
    return fitting[0]


def _pairs(recording: Recording, topic: str) -> Iterator[tuple[Frame, Scene | None]]:
    """Each frame, with the scene that has its stamp."""
    # Both are in capture order, so two readers in step need no memory.
    scenes = (read_scene(message) for _, _, message in recording.bag.read([topic]))
    scene = next(scenes, None)
    for frame in recording.frames(PipelineConfig()):
        while scene and (scene.stamp_ns or 0) < (frame.stamp_ns or 0):
            scene = next(scenes, None)
        if scene and scene.stamp_ns == frame.stamp_ns:
            yield frame, scene
        else:
            yield frame, None
