"""The `sceneparser-train` command."""

import argparse
from collections.abc import Sequence
from pathlib import Path
from typing import Any

from sceneparser_ros.cli.common import add_recording_arguments, positive, run, subcommands

_COUNT: dict[str, Any] = {"type": positive, "metavar": "N"}
_FILE: dict[str, Any] = {"type": Path, "metavar": "FILE"}
_FOLDER: dict[str, Any] = {"type": Path, "metavar": "DIR"}
_JSON: dict[str, Any] = {"action": "store_true", "help": "print JSON, not a table"}
_DEVICE: dict[str, Any] = {
    "default": "auto",
    "metavar": "NAME",
    "help": "auto, cpu, cuda or cuda:N",
}
_SET: dict[str, Any] = {
    "action": "append",
    "default": [],
    "metavar": "KEY=VALUE",
    "help": "change one of the configuration's keys; may be repeated",
}
_SKIP: dict[str, Any] = {
    "action": "store_true",
    "default": None,
    "help": "leave out images whose annotations have faults",
}


def main(argv: Sequence[str] | None = None) -> int:
    program = argparse.ArgumentParser(
        prog="sceneparser-train", description="Fit a parser.", allow_abbrev=False
    )
    add_command = subcommands(program, "sceneparser_training")

    def command(name: str, function: str, summary: str) -> argparse.ArgumentParser:
        added = add_command(name, function, summary)
        added.add_argument("--device", **_DEVICE)
        return added

    train = command(
        "curriculum", "curriculum.commands:curriculum", "train a checkpoint, stage by stage"
    )
    train.add_argument(
        "config", type=Path, metavar="CONFIG.yaml", help="or paper, recommended or lora"
    )
    train.add_argument("--check", action="store_true", help="only check the annotations")
    _training(train)

    summary = "train several configurations, and print the paper's table"
    ablations = command("ablations", "curriculum.commands:ablations", summary)
    ablations.add_argument(
        "configs", nargs="*", type=Path, metavar="CONFIG.yaml", help="(default: the paper's seven)"
    )
    ablations.add_argument("--json", **_JSON)
    _training(ablations)

    _speed(command("speed", "curriculum.speed:speed", "time training beside stock transformers"))

    _teach(
        command("teach", "teaching.command:teach", "add objects and parts to the built-in parser")
    )
    _label(command("label", "labelling.command:label", "label images, videos and bags with models"))
    return run(program, argv)


def _training(command: argparse.ArgumentParser) -> None:
    add = command.add_argument
    add("--model", metavar="M", help="the checkpoint to start from: a folder or a hub name")
    add("--annotations", help="to train on, in the benchmark's format", **_FILE)
    add("--validation", help="default: val.jsonl beside them, else a twentieth of them", **_FILE)
    add("--root", help="where the images are (default: beside the annotations)", **_FOLDER)
    add("--out", help="the model ends up in DIR/final; a run in DIR resumes", **_FOLDER)
    add("--max-steps", help="of each stage", **_COUNT)
    add("--set", **_SET)
    add("--skip-bad-lines", **_SKIP)
    add("--overwrite", action="store_true", help="delete the run that is in DIR, and start anew")


def _speed(command: argparse.ArgumentParser) -> None:
    add = command.add_argument
    add("--model", metavar="M", help="a checkpoint (default: the stand-in)")
    add(
        "--widen",
        action=argparse.BooleanOptionalAction,
        help="grow the stand-in to 3.75B; on a CPU, to a quarter (default: a GPU, no --model)",
    )
    add("--dtype", choices=["float32", "bfloat16"], help="(default: as in training)")
    add("--samples", default=8, help="in the step that is timed (default: 8)", **_COUNT)
    add("--repeats", default=2, help="(default: 2)", **_COUNT)
    add("--set", **_SET)
    add("--json", **_JSON)


def _teach(command: argparse.ArgumentParser) -> None:
    add = command.add_argument
    about = "JSON lines, a COCO or LabelMe .json, or a folder of those"
    add("annotations", nargs="+", type=Path, metavar="ANNOTATIONS", help=about)
    add("--out", required=True, **_FOLDER)
    add(
        "--base",
        default="builtin",
        metavar="M",
        help="to add to: builtin (the default), a taught folder or none",
    )
    add("--names", help="YAML of objects and parts to know by name alone", **_FILE)
    add("--root", help="where the images are (default: beside the annotations)", **_FOLDER)
    add("--folds", default=3, help="of cross-validation; 1 skips it (default: 3)", **_COUNT)
    add("--credit", default="", help="the data's source, kept with the model")
    add("--skip-bad-lines", **_SKIP)
    add("--overwrite", action="store_true", help="replace a model that is in DIR")
    add("--json", **_JSON)


def _label(command: argparse.ArgumentParser) -> None:
    add = command.add_argument
    add("inputs", nargs="+", type=Path, metavar="IMAGES", help="images, folders, videos or bags")
    add("--out", type=Path, required=True, metavar="ANNOTATIONS.jsonl")
    add("--names", help="YAML of the objects to look for, with their parts and actions", **_FILE)
    add(
        "--proposer",
        default="builtin",
        metavar="P",
        help="builtin (the default), or a server's URL",
    )
    add(
        "--grounder",
        action="append",
        default=[],
        metavar="KIND[@THRESHOLD][=MODEL]",
        help="builtin and siglip (the default), grounding-dino, sam3 or rex-omni; may be repeated",
    )
    add(
        "--segmenter",
        default="builtin",
        metavar="KIND[@THRESHOLD][=MODEL]",
        help="builtin (the default) or sam3",
    )
    add("--timeout", type=float, default=120, metavar="S", help="for each question to a server")
    add("--overwrite", action="store_true", help="replace the annotations if they exist")
    add_recording_arguments(command, depth=False)
