"""`sceneparser-train curriculum` and `sceneparser-train ablations`."""

import argparse
import gc
import json
from pathlib import Path
from typing import Any

from sceneparser_eval.output import show
from sceneparser_ros.errors import InputError
from sceneparser_ros.extras import require
from sceneparser_training.curriculum.recipe import Recipe, read_recipe, shipped

ABLATIONS = [
    *("no-pseudo", "always-pseudo", "curriculum", "flat-triplets"),
    *("point", "object-point", "object-part-point"),
]
_FLAGS = ("model", "annotations", "validation", "root", "out", "max_steps", "skip_bad_lines")


def _recipe(path: Path, arguments: argparse.Namespace, **changes: object) -> Recipe:
    given = {name: getattr(arguments, name) for name in _FLAGS} | changes
    recipe = read_recipe(path, arguments.set, **given)
    require("train", "tensorboard", *["peft"] * bool(recipe.lora))
    return recipe


def curriculum(arguments: argparse.Namespace) -> None:
    recipe = _recipe(arguments.config, arguments)
    from sceneparser_training.curriculum.run import Run
    from sceneparser_training.processes import processes

    with processes(arguments.device) as here:
        run = Run(recipe, here)
        if arguments.check:
            print(f"{len(run.samples)} images are fit to train on")
        else:
            run.train(overwrite=arguments.overwrite)


def ablations(arguments: argparse.Namespace) -> None:
    paths = arguments.configs or [shipped(f"ablations/{name}.yaml") for name in ABLATIONS]
    out = arguments.out or Path("runs/ablations")
    recipes = {path.stem: _recipe(path, arguments, out=out / path.stem) for path in paths}
    if len(recipes) < len(paths):
        raise InputError("two configurations have the same name")
    from sceneparser_training.curriculum.run import METRICS, Run
    from sceneparser_training.processes import processes

    results: dict[str, Any] = {}
    with processes(arguments.device) as here:
        finals: dict[str, Path] = {}  # two rows of the paper's tables can be one run
        for name, recipe in recipes.items():
            if (key := recipe.model_dump_json(exclude={"out"})) not in finals:
                run = Run(recipe, here)
                if not run.validation.examples:
                    raise InputError("there is nothing to compare on; pass --validation")
                if arguments.overwrite or run.folder.difference() or not run.folder.final.exists():
                    run.train(overwrite=arguments.overwrite)
                finals[key] = run.folder.final
                del run
                gc.collect()
            results[name] = _row(json.loads((finals[key] / METRICS).read_bytes())["object"], recipe)
        if not here.rank:
            show(results, arguments.json)


def _row(scores: dict[str, Any], recipe: Recipe) -> dict[str, Any]:
    """Every format's points are judged alike: by their action and place alone."""
    points = scores["affordance_no_context"]
    has = {"points": (), "object_points": ("L1",)}.get(recipe.answer_format, ("L1", "L2", "L3"))
    row = {level: scores[level]["f1"] if level in has else None for level in ("L1", "L2", "L3")}
    row["ParseRate"] = scores["ParseRate"] if "L3" in has else None
    return row | {
        "point P": points["precision"],
        "point R": points["recall"],
        "point F1": points["f1"],
    }
