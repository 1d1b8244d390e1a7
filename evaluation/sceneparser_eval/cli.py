"""The `sceneparser-eval` command."""

import argparse
from collections.abc import Sequence
from pathlib import Path
from typing import Any

from sceneparser_ros.cli.common import (
    add_model_arguments,
    add_recording_arguments,
    add_target_argument,
    positive,
    run,
    subcommands,
)

PAPER_PROTOCOL = {"verify": "never", "whole_scene": "prompt"}  # neither of our aids
PEERS = ["generate", "compiled", "vllm"]
LEVELS = ["object", "scene"]
_COUNT: dict[str, Any] = {"type": positive, "metavar": "N"}
_JSON: dict[str, Any] = {"action": "store_true", "help": "print JSON, not a table"}
_ROOT: dict[str, Any] = {"type": Path, "metavar": "DIR", "help": "where images and masks are"}


def main(argv: Sequence[str] | None = None) -> int:
    program = argparse.ArgumentParser(
        prog="sceneparser-eval", description="Measure parsers.", allow_abbrev=False
    )
    command = subcommands(program, "sceneparser_eval")
    _score(command("score", "score_command:score_command", "score a file of answers"))

    benchmark = command("run", "benchmarks.hierarchy:run_command", "parse and score annotations")
    benchmark.add_argument("annotations", type=Path, metavar="ANNOTATIONS.jsonl")
    _scoring(benchmark)
    _running(benchmark)

    coco = command("coco", "benchmarks.coco:coco_command", "object boxes on COCO")
    coco.add_argument("instances", type=Path, metavar="INSTANCES.json")
    coco.add_argument(
        "--level",
        choices=LEVELS,
        default="object",
        help="object asks for each image's categories by name (the default); scene names none",
    )
    _running(coco)

    agd20k = command("agd20k", "benchmarks.points:agd20k_command", "point in mask on AGD20K")
    agd20k.add_argument("folder", type=Path, metavar="DIR", help="holds Seen/ and Unseen/")
    agd20k.add_argument(
        "--threshold",
        type=float,
        default=0.0,
        help="a mask is where its heat map exceeds this share of its peak (default: 0)",
    )
    _running(agd20k, root=False)

    summary = "point in mask on InstructPart"
    parts = command("instructpart", "benchmarks.points:instructpart_command", summary)
    parts.add_argument("annotations", type=Path, metavar="ROWS.jsonl")
    _running(parts)

    bag = command("bag", "replay:bag_command", "replay a recording in real time, and measure")
    bag.add_argument("bag", type=Path, metavar="BAG")
    bag.add_argument("--annotations", type=Path, metavar="FILE", help="lines with a stamp_ns")
    bag.add_argument(
        "--slow-to", type=float, default=0, metavar="MS", help="least time a parse takes"
    )
    bag.add_argument("--json", **_JSON)
    add_target_argument(bag)
    add_recording_arguments(bag)
    add_model_arguments(bag)

    plan = command("plan", "planning.command:plan_command", "plans, with and without the hierarchy")
    about = "InstructPart's instructions (default: generated tabletop tasks, with the stand-in)"
    plan.add_argument("rows", nargs="?", type=Path, metavar="ROWS.jsonl", help=about)
    plan.add_argument("--planner", metavar="URL", help="a server, to run under both conditions too")
    plan.add_argument("--root", **_ROOT)
    plan.add_argument(
        "--out", type=Path, metavar="DIR", help="for plans and pictures (default: runs/plan)"
    )
    plan.add_argument("--limit", help="tasks (default: 320, or all the rows)", **_COUNT)
    plan.add_argument("--seed", type=int, help="of the generated tasks (default: 1000)")
    plan.add_argument("--json", **_JSON)
    add_model_arguments(plan)

    stats = command("stats", "stats:stats_command", "describe annotation files")
    stats.add_argument("annotations", nargs="+", type=Path, metavar="ANNOTATIONS.jsonl")
    stats.add_argument("--top", default=30, help="commonest names listed (default: 30)", **_COUNT)
    stats.add_argument("--json", **_JSON)

    _speed(
        command(
            "speed", "speed_command:speed_command", "time a model, or builtin, beside its peers"
        )
    )

    tabletop = command("tabletop", "standin.commands:tabletop", "draw labelled tabletop scenes")
    tabletop.add_argument("out", type=Path, metavar="DIR")
    tabletop.add_argument("--scenes", help="(default: 100)", **_COUNT)
    tabletop.add_argument("--frames", default=1, help="of a swaying camera, a scene", **_COUNT)
    tabletop.add_argument(
        "--bag",
        choices=["sway", "approach", "roll", "mover", "twins"],
        help="write one scene in this motion as a 30 Hz bag, not images",
    )
    tabletop.add_argument(
        "--kinds",
        choices=["known", "new", "both"],
        default="known",
        help="the eight that the stand-in knows (the default), a teapot that it does not, or both",
    )
    tabletop.add_argument("--seed", type=int, default=0)

    widen = command("widen", "standin.commands:widen", "grow the stand-in to the release's size")
    widen.add_argument("standin", type=Path, metavar="STAND_IN")
    widen.add_argument("out", type=Path, metavar="DIR")
    return run(program, argv)


def _scoring(command: argparse.ArgumentParser) -> None:
    add = command.add_argument
    add("--level", choices=LEVELS, required=True, help="a row for each category, or each image")
    add("--keep-placeholders", action="store_true", help="score placeholder parts and actions too")
    add("--paper-rules", action="store_true", help="follow the paper's text, not its scorer")
    add("--ablations", action="store_true", help="add affordance F1 with less context")
    add("--report", type=Path, metavar="FILE.html", help="write a report on what went wrong")


def _score(command: argparse.ArgumentParser) -> None:
    command.add_argument("answers", nargs="?", type=Path, metavar="ANSWERS.jsonl")
    _scoring(command)
    command.add_argument("--root", **_ROOT)
    command.add_argument("--json", **_JSON)
    about = "With --data_path or either filter, only the filters that are named are on."
    add = command.add_argument_group("the authors' scorer's flags", about).add_argument
    add("--data_path", type=Path, metavar="ANSWERS.jsonl")
    add("--output_path", type=Path, metavar="PATH", help="a folder or JSON file for the results")
    add("--ignore_pseudo_part", action="store_true")
    add("--ignore_none_action", action="store_true")


def _running(command: argparse.ArgumentParser, *, root: bool = True) -> None:
    add = command.add_argument
    if root:
        add("--root", **_ROOT)
    add("--out", type=Path, metavar="DIR", help="for the answers (default: a folder in runs/)")
    add("--limit", help="only the first images", **_COUNT)
    add("--json", **_JSON)
    add(
        "--stitch",
        type=Path,
        metavar="TRAIN.jsonl",
        help="the stitching baseline: ask the model separately for the names in these annotations",
    )
    add("--rex-omni", action="store_true", help="with --stitch: the model is plain Rex-Omni")
    add_model_arguments(command)
    command.set_defaults(**PAPER_PROTOCOL)


def _speed(command: argparse.ArgumentParser) -> None:
    add = command.add_argument
    add(
        "--widen",
        action=argparse.BooleanOptionalAction,
        help="first grow the stand-in to 3.75B parameters (default: on a GPU, without --model)",
    )
    add("--cases", nargs="+", metavar="CASE", help="such as new, following, targets (default: all)")
    add("--peers", nargs="*", choices=PEERS, default=PEERS, help="other engines (default: all)")
    add("--scenes", default=40, help="for each case (default: 40)", **_COUNT)
    add("--peer-scenes", help="for the other engines, if fewer", **_COUNT)
    add("--warm-up", default=16, help="other scenes parsed first (default: 16)", **_COUNT)
    add("--soak", default=0, help="then watch memory over this many frames", **_COUNT)
    add("--seed", type=int, default=1000)
    add("--json", **_JSON)
    add("--out", type=Path, metavar="FILE", help="also write the JSON here")
    add("--chart", type=Path, metavar="FILE", help="draw a PNG or SVG chart")
    add_model_arguments(command, "a checkpoint (default: the stand-in)")
