"""`sceneparser-eval plan`."""

import argparse
import json
import logging
from collections.abc import Iterator
from itertools import islice
from pathlib import Path

import numpy as np

from sceneparser_eval.formats import PLANS
from sceneparser_eval.output import show
from sceneparser_eval.planning.pictures import PlanPictures
from sceneparser_eval.planning.scores import Tally, summarise, tally
from sceneparser_eval.planning.tasks import (
    Task,
    instructpart_files,
    instructpart_tasks,
    tabletop_tasks,
)
from sceneparser_eval.standin import standin_path
from sceneparser_ros.cli.common import progress_bar, settings_of
from sceneparser_ros.cli.result_lines import result_lines
from sceneparser_ros.cli.unused_flags import report_unused_settings
from sceneparser_ros.core.errors import InputError, ModelError
from sceneparser_ros.core.files import refuse_clashes, refuse_overwriting
from sceneparser_ros.core.frame import Frame
from sceneparser_ros.core.hierarchy import Scene
from sceneparser_ros.parsers.loading import load
from sceneparser_ros.pipeline.pipeline import Pipeline
from sceneparser_ros.planning.loading import load_planner, scene_for
from sceneparser_ros.planning.plans import Plan, Planner
from sceneparser_ros.planning.visualization import draw_plan

log = logging.getLogger(__name__)

TABLETOP_TASKS = 320
TABLETOP_SEED = 1000
MOST_PICTURES = 100


def plan_command(arguments: argparse.Namespace) -> int:
    settings = settings_of(arguments)
    out = arguments.out or Path("runs/plan")
    pictures = PlanPictures(out)
    _check(arguments, out, pictures)
    planners = {"local": load_planner()}
    if arguments.planner:
        limits = {key: settings[key] for key in ("timeout", "max_tokens")}
        planners["task only"] = load_planner(arguments.planner, hierarchy=False, **limits)
        planners["with hierarchy"] = load_planner(arguments.planner, hierarchy=True, **limits)
    tasks: Iterator[Task]
    if arguments.rows:
        tasks = islice(instructpart_tasks(arguments.rows, arguments.root), arguments.limit)
        parser = load(arguments.model, **settings)
    else:
        seed = TABLETOP_SEED if arguments.seed is None else arguments.seed
        tasks = tabletop_tasks(arguments.limit or TABLETOP_TASKS, seed)
        parser = load(arguments.model or standin_path(), **settings)
    tallies: dict[str, list[Tally]] = {name: [] for name in planners}
    key = "task", "condition"
    with result_lines(out / "plans.jsonl", key) as lines, progress_bar() as progress:
        for number, task in enumerate(progress.track(tasks, description="planning")):
            scene = scene_for(task.text, Pipeline(parser), Frame(task.rgb))
            plans = {name: _plan(planner, task, scene) for name, planner in planners.items()}
            for name, plan in plans.items():
                marks = tally(task.steps, plan, scene)
                tallies[name].append(marks)
                record = {"number": number, "condition": name, "marks": marks}
                line = json.dumps(record | plan.model_dump(mode="json"))
                lines.write(line.encode(), failed=plan.status == "failed")
            if number < MOST_PICTURES:
                titled = [
                    plan.model_copy(update={"task": f"[{name}] {task.text}"})
                    for name, plan in plans.items()
                ]
                beside = np.hstack([draw_plan(task.rgb, plan, scene) for plan in titled])
                pictures.add(number, beside)
    if not lines.kept_earlier:
        pictures.replace_earlier()
    results = {name: summarise(found) for name, found in tallies.items()}
    if arguments.json:
        names = {"model": parser.name, "planner": list(planners.values())[-1].name}
        print(json.dumps(names | results, indent=1))
    else:
        show(
            {f"{name}: {key}": row for name, rows in results.items() for key, row in rows.items()},
            False,
        )
    if lines.kept_earlier:
        return 1
    log.info("the plans and their pictures are in %s", out)
    return 0


def _check(arguments: argparse.Namespace, out: Path, pictures: PlanPictures) -> None:
    if arguments.rows and arguments.seed is not None:
        raise InputError("--seed applies only to generated tasks, not to a file of rows")
    if arguments.root and not arguments.rows:
        raise InputError("--root applies only to a file of rows, and none is named")
    report_unused_settings(arguments)
    plans = out / "plans.jsonl"
    if arguments.out and plans.exists():
        raise InputError(f"{out} holds an earlier run; change --out")
    if arguments.rows:
        inputs = instructpart_files(arguments.rows, arguments.root)
        refuse_overwriting([plans, *pictures.earlier], inputs)
    refuse_clashes([plans])
    PLANS.check(plans)
    pictures.check()


def _plan(planner: Planner, task: Task, scene: Scene) -> Plan:
    try:
        return planner.plan(task.text, scene, task.rgb)
    except (ModelError, InputError) as error:
        return Plan.from_error(task.text, error, planner.name)
