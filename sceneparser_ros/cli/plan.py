"""`sceneparser plan`."""

import argparse
import json
import logging
import sys

from PIL import Image

from sceneparser_ros.cli.common import settings_of
from sceneparser_ros.cli.input_files import input_files
from sceneparser_ros.cli.pictures import refuse_foreign_picture, save_picture
from sceneparser_ros.cli.text_formats import refuse_recording_name
from sceneparser_ros.cli.unmarked_pictures import is_plan_of
from sceneparser_ros.cli.unused_flags import report_unused_settings
from sceneparser_ros.core.errors import naming
from sceneparser_ros.core.files import refuse_clashes, refuse_overwriting
from sceneparser_ros.core.frame import Frame
from sceneparser_ros.core.hierarchy import Scene
from sceneparser_ros.parsers.loading import load
from sceneparser_ros.pipeline.pipeline import Pipeline
from sceneparser_ros.planning.loading import load_planner, scene_for
from sceneparser_ros.planning.plans import check_task
from sceneparser_ros.planning.visualization import caption, draw_plan
from sceneparser_ros.sensors.images import read_image

log = logging.getLogger(__name__)


def plan(arguments: argparse.Namespace) -> int:
    task, settings = arguments.task, settings_of(arguments)
    check_task(task)
    refuse_overwriting([arguments.overlay], input_files([arguments.image], arguments.model))
    refuse_clashes([arguments.overlay])
    with naming(arguments.image):
        rgb = read_image(arguments.image)
    if arguments.overlay:
        refuse_recording_name(arguments.overlay)
        refuse_foreign_picture(arguments.overlay, lambda path: is_plan_of(path, rgb))
    limits = {key: settings[key] for key in ("timeout", "max_tokens")}
    planner = load_planner(arguments.planner, hierarchy=not arguments.task_only, **limits)
    if planner.needs_scene:
        report_unused_settings(arguments)
    elif arguments.model:
        log.warning("--model has no effect with --task-only, which parses no scene")
    scene = (
        scene_for(task, Pipeline(load(arguments.model, **settings)), Frame(rgb))
        if planner.needs_scene
        else Scene()
    )
    result = planner.plan(task, scene, rgb)
    if arguments.overlay:
        kind = Image.registered_extensions().get(arguments.overlay.suffix.lower(), "PNG")
        picture = draw_plan(rgb, result, scene)
        save_picture(arguments.overlay, picture, kind, failed=result.status != "ok")
    if arguments.json:
        print(json.dumps(result.model_dump(mode="json") | {"model": scene.model}))
    elif result.reason:
        print(f"{result.status}: {result.reason}", file=sys.stderr)
    for number, step in enumerate(() if arguments.json else result.steps, 1):
        where = "at ({:.0f}, {:.0f})".format(*step.point) if step.point else "not in view yet"
        print(f"{caption(number, step)}, {where} [{step.role}]")
    return int(result.status != "ok")
