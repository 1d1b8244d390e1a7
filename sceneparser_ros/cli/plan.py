"""`sceneparser plan`."""

import argparse
import json
import sys

from PIL import Image

from sceneparser_ros.cli.common import settings_of
from sceneparser_ros.errors import naming
from sceneparser_ros.files import finished, refuse_overwriting
from sceneparser_ros.hierarchy import Scene
from sceneparser_ros.parsers.loading import load
from sceneparser_ros.planning.loading import load_planner, scene_for
from sceneparser_ros.planning.plans import check_task
from sceneparser_ros.planning.showing import caption, draw_plan
from sceneparser_ros.sensors.images import read_image


def plan(arguments: argparse.Namespace) -> int:
    task, settings = arguments.task, settings_of(arguments)
    check_task(task)
    refuse_overwriting(arguments.overlay, [arguments.image])
    with naming(arguments.image):
        rgb = read_image(arguments.image)
    limits = {key: settings[key] for key in ("timeout", "max_tokens")}
    planner = load_planner(arguments.planner, hierarchy=not arguments.task_only, **limits)
    scene = (
        scene_for(task, load(arguments.model, **settings), rgb) if planner.needs_scene else Scene()
    )
    result = planner.plan(task, scene, rgb)
    if arguments.overlay:
        kind = Image.registered_extensions().get(arguments.overlay.suffix.lower(), "PNG")
        with finished(arguments.overlay) as path:
            Image.fromarray(draw_plan(rgb, result, scene)).save(path, kind)
    if arguments.json:
        print(json.dumps(result.model_dump(mode="json") | {"model": scene.model}))
    elif result.reason:
        print(f"{result.status}: {result.reason}", file=sys.stderr)
    for number, step in enumerate(() if arguments.json else result.steps, 1):
        where = "at ({:.0f}, {:.0f})".format(*step.point) if step.point else "not in view yet"
        print(f"{caption(number, step)}, {where} [{step.role}]")
    return int(result.status != "ok")
