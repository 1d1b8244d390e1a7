"""`sceneparser parse`."""

import argparse
import logging
import sys
from collections.abc import Sequence
from contextlib import ExitStack, nullcontext
from itertools import count
from pathlib import Path

from rich.console import Console

from sceneparser_ros.cli.common import options_of, progress_bar, selection_of, settings_of
from sceneparser_ros.cli.input_files import input_files
from sceneparser_ros.cli.outputs import SCENES, Output, bag_output, json_line
from sceneparser_ros.cli.overlays import Overlays, check_overlays
from sceneparser_ros.cli.result_lines import result_lines
from sceneparser_ros.cli.unused_flags import refuse_unused_flags, report_unused_settings
from sceneparser_ros.core.files import is_stream, refuse_clashes, refuse_overwriting
from sceneparser_ros.core.frame import Frame
from sceneparser_ros.core.hierarchy import Scene
from sceneparser_ros.core.signals import stoppable, uninterrupted
from sceneparser_ros.parsers.base import clean_targets
from sceneparser_ros.parsers.loading import load
from sceneparser_ros.pipeline.batches import read_ahead
from sceneparser_ros.pipeline.pipeline import Pipeline
from sceneparser_ros.sensors.inputs import list_files, read_frames
from sceneparser_ros.visualization.tree import scene_tree

log = logging.getLogger(__name__)


def parse(arguments: argparse.Namespace) -> int:
    files = list_files(arguments.inputs)
    targets = clean_targets(arguments.target)
    options = options_of(arguments)
    selection = selection_of(arguments)
    refuse_unused_flags(arguments, files)
    report_unused_settings(arguments)
    _check_outputs(arguments, files)
    parser = load(arguments.model, **settings_of(arguments))
    parser.check_targets(targets)
    pipeline = Pipeline(parser, options, ids=count(1))  # so that a second run gives the same lines
    failed = False
    trees = Console(highlight=False) if arguments.tree or sys.stdout.isatty() else None
    # A frame is in all of the files or in none. But a pipe that nobody reads blocks for ever.
    whole_frame = nullcontext if arguments.out and is_stream(arguments.out) else uninterrupted
    with stoppable(), ExitStack() as stack:
        outputs = _open_outputs(arguments, stack)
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
                with whole_frame():
                    for output in outputs:
                        output(frame, scene)
                if not (trees or arguments.out):
                    print(json_line(scene, arguments.raw), flush=True)
                if trees and scene.status != "failed":
                    trees.print(scene_tree(scene, raw=arguments.raw), soft_wrap=False)
                progress.advance(task)
    return int(failed)


def _check_outputs(arguments: argparse.Namespace, files: Sequence[Path]) -> None:
    inputs = list(input_files([*files, arguments.ignore_mask], arguments.model))
    written = [arguments.out]
    if arguments.out_bag:
        # Imported here, since the bag libraries take as long to load as a parse.
        from sceneparser_ros.sensors.bag_types import bag_files, refuse_existing_bag

        refuse_existing_bag(arguments.out_bag)
        written += bag_files(arguments.out_bag)
    refuse_overwriting(written, inputs)
    refuse_clashes(written, [arguments.overlay, arguments.out_bag])
    SCENES.check(arguments.out)
    if arguments.overlay:
        check_overlays(
            arguments.overlay,
            files,
            inputs,
            lambda: read_frames(files, selection_of(arguments), options_of(arguments)),
        )


def _open_outputs(arguments: argparse.Namespace, stack: ExitStack) -> list[Output]:
    outputs: list[Output] = []
    if arguments.out_bag:
        outputs.append(stack.enter_context(bag_output(arguments.out_bag, arguments.raw)))
    if arguments.out:
        lines = stack.enter_context(result_lines(arguments.out, ("image_path", "stamp_ns")))

        def write_line(_: Frame, scene: Scene) -> None:
            lines.write(json_line(scene, arguments.raw).encode(), failed=scene.status == "failed")

        outputs.append(write_line)
    if arguments.overlay:
        outputs.append(Overlays(arguments.overlay))
    return outputs
