"""`sceneparser-train curriculum` and `sceneparser-train ablations`."""

import argparse
import gc
import json
import sys
from collections.abc import Iterator
from contextlib import contextmanager, redirect_stdout
from functools import cache
from pathlib import Path
from typing import TYPE_CHECKING, Any

from sceneparser_eval.distributed import Processes, processes
from sceneparser_eval.output import show
from sceneparser_ros.core.errors import InputError
from sceneparser_ros.core.extras import require
from sceneparser_training.curriculum.recipe import Recipe, read_recipe, shipped

if TYPE_CHECKING:
    import torch

    from sceneparser_training.curriculum.run import Run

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


@contextmanager
def _distributed(device_name: str) -> Iterator[tuple[Processes, "torch.device"]]:
    from sceneparser_training.devices import claim_device, lend_to_deepspeed

    device = claim_device(device_name)
    with processes(nccl=device.type == "cuda") as group:
        if group.count > 1:
            group.each(lambda: lend_to_deepspeed(device))
        yield group, device


def _train(run: "Run", arguments: argparse.Namespace) -> None:
    with redirect_stdout(sys.stderr):  # DeepSpeed talks where the results are printed
        run.train(overwrite=arguments.overwrite)


def curriculum(arguments: argparse.Namespace) -> None:
    recipe = _recipe(arguments.config, arguments)
    from sceneparser_training.curriculum.run import Run

    with _distributed(arguments.device) as (group, device):
        run = Run(recipe, group, device)
        if not arguments.check:
            _train(run, arguments)
        elif not group.rank:
            print(f"{len(run.samples)} images are fit to train on")


def ablations(arguments: argparse.Namespace) -> None:
    paths = arguments.configs or [shipped(f"ablations/{name}.yaml") for name in ABLATIONS]
    out = arguments.out or Path("runs/ablations")
    recipes = {path.stem: _recipe(path, arguments, out=out / path.stem) for path in paths}
    if len(recipes) < len(paths):
        raise InputError("two configurations have the same name")
    from sceneparser_training.curriculum.run import METRICS, Run
    from sceneparser_training.examples import read_examples

    results: dict[str, Any] = {}
    read = cache(read_examples)  # configurations mostly share their annotations
    with _distributed(arguments.device) as (group, device):
        finals: dict[str, Path] = {}  # two rows of the paper's tables can be one run
        for name, recipe in recipes.items():
            if (key := recipe.model_dump_json(exclude={"out"})) not in finals:
                run = Run(recipe, group, device, read)
                if not run.validation.examples:
                    raise InputError("there is nothing to compare on; pass --validation")
                if arguments.overwrite or not group.first(run.folder.is_finished):
                    _train(run, arguments)
                finals[key] = run.folder.final
                del run
                gc.collect()
            results[name] = _row(json.loads((finals[key] / METRICS).read_bytes())["object"], recipe)
        if not group.rank:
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
