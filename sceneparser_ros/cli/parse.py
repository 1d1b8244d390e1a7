"""`sceneparser parse`."""

import argparse
import logging
import sys
from collections.abc import Iterator
from itertools import count

from sceneparser_ros.cli.common import settings_of
from sceneparser_ros.cli.frame_loop import frame_loop
from sceneparser_ros.cli.outputs import SCENES, check_outputs
from sceneparser_ros.cli.results import Result
from sceneparser_ros.cli.source import Source
from sceneparser_ros.cli.unused_flags import report_unused_settings
from sceneparser_ros.core.frame import Frame
from sceneparser_ros.parsers.base import clean_targets
from sceneparser_ros.parsers.loading import load
from sceneparser_ros.pipeline.pipeline import Pipeline
from sceneparser_ros.visualization.tree import scene_tree

log = logging.getLogger(__name__)


def parse(arguments: argparse.Namespace) -> int:
    source = Source(arguments)
    targets = clean_targets(arguments.target)
    report_unused_settings(arguments)
    check_outputs(arguments, source, SCENES, overlay_folder=arguments.overlay)
    parser = load(arguments.model, **settings_of(arguments))
    parser.check_targets(targets)
    pipeline = Pipeline(parser, source.config, ids=count(1))  # so that a rerun gives the same lines

    def process(frames: list[Frame]) -> Iterator[Result]:
        for frame, scene in zip(frames, pipeline.process(frames, targets), strict=True):
            if scene.status != "ok":
                log.error("%s: %s", scene.image_path, scene.error)
            yield Result(frame, scene)

    show_trees = arguments.tree or sys.stdout.isatty()
    failed = False
    loop = frame_loop(arguments, source, process, batch_size=parser.batch_size, label="parsing")
    with loop as (results, console):
        for result in results:
            failed |= result.failed
            if show_trees and not result.failed:
                console.print(scene_tree(result.scene, raw=arguments.raw), soft_wrap=False)
            if not (show_trees or arguments.out):
                print(result.json_line(arguments.raw), flush=True)
    return int(failed)
