"""`sceneparser-eval plan`."""

import argparse
import json
import logging
from collections.abc import Iterator
from itertools import islice
from pathlib import Path

import numpy as np
from PIL import Image

from sceneparser_eval.output import show
from sceneparser_eval.planning.scores import Tally, summarise, tally
from sceneparser_eval.planning.tasks import (
    Task,
    instructpart_files,
    instructpart_tasks,
    tabletop_tasks,
)
from sceneparser_eval.standin import standin_path
from sceneparser_ros.cli.common import progress_bar, settings_of
from sceneparser_ros.errors import InputError, ModelError
from sceneparser_ros.files import finished, refuse_overwriting
from sceneparser_ros.hierarchy import Scene
from sceneparser_ros.parsers.loading import load
from sceneparser_ros.planning.loading import load_planner, scene_for
from sceneparser_ros.planning.plans import Plan, Planner
from sceneparser_ros.planning.showing import draw_plan

log = logging.getLogger(__name__)

TABLETOP_TASKS = 320
MOST_PICTURES = 100


def plan_command(arguments: argparse.Namespace) -> None:
    settings, out = settings_of(arguments), arguments.out or Path("runs/plan")
    if arguments.out and (out / "plans.jsonl").exists():
        raise InputError(f"{out} holds an earlier run; change --out")
    pictures = sorted(out.glob("task-[0-9][0-9][0-9].jpg"))
    if arguments.rows:
        inputs = instructpart_files(arguments.rows, arguments.root)
        for written in (out / "plans.jsonl", *pictures):
            refuse_overwriting(written, inputs)
    planners = {"local": load_planner()}
    for name, hierarchy in (
        (("task only", False), ("with hierarchy", True)) if arguments.planner else ()
    ):
        limits = {key: settings[key] for key in ("timeout", "max_tokens")}
        planners[name] = load_planner(arguments.planner, hierarchy=hierarchy, **limits)
    tasks: Iterator[Task]
    if arguments.rows:
        tasks = islice(instructpart_tasks(arguments.rows, arguments.root), arguments.limit)
        parser = load(arguments.model, **settings)
    else:
        tasks = tabletop_tasks(arguments.limit or TABLETOP_TASKS, arguments.seed)
        parser = load(arguments.model or standin_path(), **settings)
    tallies: dict[str, list[Tally]] = {name: [] for name in planners}
    with finished(out / "plans.jsonl") as path, path.open("w") as lines, progress_bar() as progress:
        for old in pictures:
            old.unlink()
        for number, task in enumerate(progress.track(tasks, description="planning")):
            scene = scene_for(task.text, parser, task.rgb)
            plans = {name: _plan(planner, task, scene) for name, planner in planners.items()}
            for name, plan in plans.items():
                tallies[name].append(marks := tally(task.steps, plan, scene))
                record = {"number": number, "condition": name, "marks": marks}
                print(json.dumps(record | plan.model_dump(mode="json")), file=lines)
            if number < MOST_PICTURES:
                titled = [
                    plan.model_copy(update={"task": f"[{name}] {task.text}"})
                    for name, plan in plans.items()
                ]
                beside = np.hstack([draw_plan(task.rgb, plan, scene) for plan in titled])
                with finished(out / f"task-{number:03}.jpg") as picture:
                    Image.fromarray(beside).save(picture, "JPEG", quality=90)
    results = {name: summarise(found) for name, found in tallies.items()}
    if arguments.json:
        names = {"model": parser.name, "planner": list(planners.values())[-1].name}
        print(json.dumps(names | results, indent=1))
    else:
        show(
            {f"{name}: {key}": row for name, rows in results.items() for key, row in rows.items()},
            False,
        )
    log.info("the plans and their pictures are in %s", out)


def _plan(planner: Planner, task: Task, scene: Scene) -> Plan:
    try:
        return planner.plan(task.text, scene, task.rgb)
    except (ModelError, InputError) as error:
        return Plan(task=task.text, planner=planner.name, status="failed", reason=str(error))
