"""`sceneparser draw`: the scenes that a bag holds, over its images."""

import argparse
import logging
from collections.abc import Iterator
from dataclasses import replace

from sceneparser_ros.cli.common import progress_bar, selection_of
from sceneparser_ros.cli.input_files import input_files
from sceneparser_ros.cli.overlays import Overlays, check_overlays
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
    topics = recording.bag.of_kind("sceneparser/msg/Scene")
    chosen = [
        t
        for t in topics
        if t == arguments.scene_topic or not (arguments.scene_topic or t.endswith("/tracked"))
    ]
    if len(chosen) != 1:
        raise InputError(
            f"choose one with --scene-topic: {', '.join(topics) or 'the bag has none'}"
        )
    sources = [arguments.bag]
    check_overlays(
        arguments.overlay,
        sources,
        input_files(sources),
        lambda: (frame for frame, scene in _pairs(recording, chosen[0]) if scene),
    )
    overlays = Overlays(arguments.overlay)
    drawn = 0
    with stoppable(), progress_bar() as progress:
        pairs = _pairs(recording, chosen[0])
        for frame, scene in progress.track(pairs, recording.length, description="drawing"):
            if scene:
                overlays(frame, scene)
                drawn += 1
    if not drawn:
        raise InputError(f"no scene on {chosen[0]} has the stamp of one of the images")
    log.info("%d scenes are drawn in %s", drawn, arguments.overlay)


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
