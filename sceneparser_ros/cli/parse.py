"""`sceneparser parse`."""

import argparse
import logging
import sys
from contextlib import ExitStack

from rich.console import Console

from sceneparser_ros.cli.common import options_of, progress_bar, selection_of, settings_of
from sceneparser_ros.cli.outputs import Output, Overlays, bag_output, json_line
from sceneparser_ros.cli.tree import scene_tree
from sceneparser_ros.files import finished, refuse_overwriting
from sceneparser_ros.parsers.base import clean_targets
from sceneparser_ros.parsers.loading import load
from sceneparser_ros.pipeline.batches import read_ahead
from sceneparser_ros.pipeline.scenes import Pipeline
from sceneparser_ros.sensors.inputs import list_files, read_frames

log = logging.getLogger(__name__)


def parse(arguments: argparse.Namespace) -> int:
    files, targets = list_files(arguments.inputs), clean_targets(arguments.target)
    options, selection = options_of(arguments), selection_of(arguments)
    refuse_overwriting(arguments.out, files)
    outputs: list[Output] = [Overlays(arguments.overlay, files)] if arguments.overlay else []
    parser = load(arguments.model, **settings_of(arguments))
    parser.check_targets(targets)
    pipeline, failed = Pipeline(parser, options), False
    trees = Console(highlight=False) if arguments.tree or sys.stdout.isatty() else None
    with ExitStack() as stack:
        lines = None if trees else sys.stdout
        if arguments.out_bag:
            outputs.append(stack.enter_context(bag_output(arguments.out_bag, arguments.raw)))
        if arguments.out:
            lines = stack.enter_context(stack.enter_context(finished(arguments.out)).open("w"))
        progress = stack.enter_context(progress_bar())
        if sys.stdout.isatty() and not progress.disable:
            trees = progress.console  # which keeps them above the bar
        task = progress.add_task("parsing", total=len(files))
        source = read_frames(files, selection, options, lambda n: progress.update(task, total=n))
        for frames in read_ahead(source, parser.batch_size):
            for frame, scene in zip(frames, pipeline.process(frames, targets), strict=True):
                failed |= scene.status == "failed"
                if scene.status != "ok":
                    log.error("%s: %s", scene.image_path, scene.error)
                if lines:
                    print(json_line(scene, arguments.raw), file=lines, flush=True)
                if trees and scene.status != "failed":
                    trees.print(scene_tree(scene), soft_wrap=False)
                for output in outputs:
                    output(frame, scene)
                progress.advance(task)
    return int(failed)
