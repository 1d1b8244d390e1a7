"""`sceneparser plan`."""

import argparse
import logging
import os
import sys
from collections.abc import Iterator
from dataclasses import replace
from itertools import count
from pathlib import Path

from PIL import Image
from rich.console import Console

from sceneparser_ros.cli.common import settings_of
from sceneparser_ros.cli.frame_loop import frame_loop
from sceneparser_ros.cli.outputs import PLANS, check_outputs, open_outputs
from sceneparser_ros.cli.pictures import encode_picture, refuse_foreign_picture, save_picture
from sceneparser_ros.cli.plan_results import PlanResult
from sceneparser_ros.cli.source import Source
from sceneparser_ros.cli.text_formats import refuse_recording_name
from sceneparser_ros.cli.unmarked_pictures import is_plan_of
from sceneparser_ros.cli.unused_flags import report_unused_scene_flags, report_unused_settings
from sceneparser_ros.core.errors import InputError, naming
from sceneparser_ros.core.frame import Frame
from sceneparser_ros.core.hierarchy import Scene
from sceneparser_ros.parsers.base import clean_targets
from sceneparser_ros.parsers.loading import load
from sceneparser_ros.pipeline.pipeline import Pipeline
from sceneparser_ros.planning.loading import load_planner, scene_for
from sceneparser_ros.planning.plans import Plan, check_task
from sceneparser_ros.sensors.images import IMAGE_SUFFIXES
from sceneparser_ros.sensors.inputs import is_recording
from sceneparser_ros.visualization.tree import scene_tree

log = logging.getLogger(__name__)


def plan(arguments: argparse.Namespace) -> int:
    check_task(arguments.task)
    if os.path.isfile(arguments.task) and Path(arguments.task).suffix:
        raise InputError(f"{arguments.task} is a file; the task comes last, in quotes")
    source = Source(arguments)
    first, *others = arguments.inputs
    if others or first.is_dir() or is_recording(first):
        return _plan_each_frame(arguments, source)
    return _plan_one_image(arguments, source)


class _FramePlanner:
    """Loads the models, and then turns frames into plans."""

    def __init__(self, arguments: argparse.Namespace, source: Source) -> None:
        self._task = arguments.task
        self._targets = clean_targets(arguments.target)
        self._planner = load_planner(
            arguments.planner,
            hierarchy=not arguments.task_only,
            timeout=arguments.timeout,
            max_tokens=arguments.max_tokens,
        )
        self._pipeline: Pipeline | None = None
        if self._planner.needs_scene:
            report_unused_settings(arguments)
            parser = load(arguments.model, **settings_of(arguments))
            parser.check_targets(self._targets)
            self._pipeline = Pipeline(parser, source.config, ids=count(1))
        else:
            report_unused_scene_flags(arguments)

    def __call__(self, frame: Frame) -> PlanResult:
        scene = self._scene(frame)
        if frame.rgb is None and not self._pipeline:
            failure = Plan(
                task=self._task,
                planner=self._planner.name,
                status="failed",
                reason=f"the frame could not be read: {frame.error}",
                code="no_image",
            )
            return PlanResult(frame, scene, failure)
        return PlanResult(frame, scene, self._planner.plan(self._task, scene, frame.rgb))

    def _scene(self, frame: Frame) -> Scene:
        if not self._pipeline:
            return Scene()
        if self._targets:
            return self._pipeline.process([frame], self._targets)[0]
        return scene_for(self._task, self._pipeline, frame)


def _plan_one_image(arguments: argparse.Namespace, source: Source) -> int:
    [path] = source.files
    overlay = arguments.overlay
    check_outputs(arguments, source, PLANS, overlay_file=overlay)
    with naming(path):
        frame = source.read_still(path)
    rgb = frame.rgb
    assert rgb is not None  # or it would have raised
    if overlay:
        refuse_recording_name(overlay)
        refuse_foreign_picture(overlay, lambda picture: is_plan_of(picture, rgb))
    result = _FramePlanner(arguments, source)(frame)
    with open_outputs(arguments, None) as write:
        write(result)
    if overlay:
        kind = Image.registered_extensions().get(overlay.suffix.lower(), "PNG")
        content = encode_picture(result.draw(rgb), kind, failed=result.failed)
        save_picture(overlay, content, failed=result.failed)
    if arguments.json:
        unnamed = replace(result, frame=replace(frame, image_path=None))
        print(unnamed.json_line(arguments.raw))
    else:
        _report_faults(result, "")
        _show(result, Console(highlight=False), arguments)
    return int(result.failed)


def _plan_each_frame(arguments: argparse.Namespace, source: Source) -> int:
    overlay = arguments.overlay
    if overlay and overlay.suffix.lower() in IMAGE_SUFFIXES and not overlay.is_dir():
        raise InputError(f"--overlay {overlay}: for several frames, give a folder")
    check_outputs(arguments, source, PLANS, overlay_folder=overlay)
    planner = _FramePlanner(arguments, source)

    def process(frames: list[Frame]) -> Iterator[PlanResult]:
        return map(planner, frames)

    as_text = not arguments.json and (arguments.tree or sys.stdout.isatty())
    failed = False
    loop = frame_loop(arguments, source, process, batch_size=1, label="planning")
    with loop as (results, console):
        for result in results:
            failed |= result.failed
            name = _frame_name(result.frame)
            _report_faults(result, f"{name}: ")
            if as_text:
                if not result.failed:
                    print(name)
                _show(result, console, arguments)
            elif arguments.json or not arguments.out:
                print(result.json_line(arguments.raw), flush=True)
    return int(failed)


def _frame_name(frame: Frame) -> str:
    if frame.stamp_ns is None:
        return str(frame.image_path)
    return f"{frame.image_path} at {frame.stamp_ns / 1e9:.3f} s"


def _report_faults(result: PlanResult, prefix: str) -> None:
    if result.plan.reason:
        log.error("%s%s: %s", prefix, result.plan.status, result.plan.reason)
    if result.scene.no_3d and result.scene.no_3d_code != "no_depth":
        log.warning("%sno 3D: %s", prefix, result.scene.no_3d)


def _show(result: PlanResult, console: Console, arguments: argparse.Namespace) -> None:
    parsed = result.scene.model and result.scene.status != "failed"
    if parsed and (arguments.tree or arguments.raw):
        console.print(scene_tree(result.scene, raw=arguments.raw), soft_wrap=False)
    for line in result.step_lines():
        print(line, flush=True)
