"""The `sceneparser` command."""

import argparse
from collections.abc import Sequence
from pathlib import Path

from sceneparser_ros.cli.common import (
    add_model_arguments,
    add_recording_arguments,
    add_rgbd_arguments,
    add_target_argument,
    run,
    subcommands,
)


def main(argv: Sequence[str] | None = None) -> int:
    program = argparse.ArgumentParser(
        prog="sceneparser",
        description="Find objects, their parts, and where to act on each.",
        allow_abbrev=False,
    )
    command = subcommands(program, "sceneparser_ros.cli")
    parse = command(
        "parse",
        "parse:parse",
        "parse images, folders, videos and bags",
        "Writes one JSON line a frame, or shows trees on a terminal. "
        "The exit status is 1 if any frame failed.",
    )
    parse.add_argument("inputs", nargs="+", type=Path, metavar="INPUT")
    parse.add_argument("--overlay", type=Path, metavar="DIR", help="draw each frame's result here")
    parse.add_argument("--tree", action="store_true", help="show trees even when piped")
    _add_frame_arguments(parse)

    plan = command(
        "plan",
        "plan:plan",
        "turn a task into steps, for images, folders, videos and bags",
        "For one image, shows the steps. For several frames, plans for each by itself and writes "
        "one JSON line a frame, or shows the steps on a terminal. With depth, steps have "
        "positions. The exit status is 1 if any frame has no plan, and the reason is given.",
    )
    plan.add_argument("inputs", nargs="+", type=Path, metavar="INPUT")
    plan.add_argument("task", metavar="TASK", help='in English, such as "pick up the mug"')
    plan.add_argument(
        "--planner", metavar="URL", help="an OpenAI-compatible server (default: local)"
    )
    plan.add_argument("--task-only", action="store_true", help="do not give the server the scene")
    plan.add_argument("--json", action="store_true", help="print JSON, one line a frame")
    about = "draw the numbered steps: in a file for one image, else in a folder"
    plan.add_argument("--overlay", type=Path, metavar="FILE|DIR", help=about)
    plan.add_argument("--tree", action="store_true", help="show each scene above its steps")
    _add_frame_arguments(plan)

    words = command("vocabulary", "vocabulary:vocabulary", "list its objects, parts and actions")
    words.add_argument("--model", default="builtin", metavar="M", help="or a folder from teach")
    words.add_argument("--json", action="store_true")

    draw = command("draw", "draw:draw", "draw the scenes recorded in a bag over its images")
    draw.add_argument("bag", type=Path, metavar="BAG")
    draw.add_argument("--overlay", type=Path, required=True, metavar="DIR")
    draw.add_argument("--scene-topic", metavar="T", help="needed only if there are several")
    add_recording_arguments(draw, depth=False)

    upgrade = command("upgrade", "upgrade:upgrade", "copy a bag, with the current message types")
    upgrade.add_argument("bag", type=Path, metavar="BAG")
    upgrade.add_argument("--out", type=Path, required=True, metavar="DIR", help="a new folder")
    return run(program, argv)


def _add_frame_arguments(command: argparse.ArgumentParser) -> None:
    """What `parse` and `plan` share."""
    add_target_argument(command)
    command.add_argument("--out", type=Path, metavar="FILE", help="write the JSON lines here")
    command.add_argument("--out-bag", type=Path, metavar="DIR", help="also write a ROS 2 bag")
    command.add_argument("--raw", action="store_true", help="add the model's raw answers")
    add_rgbd_arguments(command)
    add_recording_arguments(command)
    add_model_arguments(command)
