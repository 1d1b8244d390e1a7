"""What the project's commands share: model flags, progress bars and one-line errors."""

import argparse
import atexit
import gc
import io
import logging
import math
import os
import sys
from collections.abc import Callable, Sequence
from pathlib import Path
from pkgutil import resolve_name
from typing import TYPE_CHECKING, Any

from sceneparser_ros.core.config import BaseConfig, ModelConfig, PipelineConfig
from sceneparser_ros.core.errors import SceneParserError
from sceneparser_ros.core.signals import Stopped
from sceneparser_ros.sensors.selection import Selection

if TYPE_CHECKING:
    from rich.progress import Progress


_MODEL_HELP = (
    "builtin, a folder, a hub name or an OpenAI-compatible server's URL "
    "(default: the released checkpoint if a GPU can hold it, else builtin)"
)


def positive(text: str) -> int:
    if int(text) < 1:
        raise ValueError(text)
    return int(text)


def subcommands(
    program: argparse.ArgumentParser, package: str
) -> Callable[..., argparse.ArgumentParser]:
    """What adds a command to the program, given its name, its `module:function` and a summary."""
    commands = program.add_subparsers(required=True, metavar="COMMAND")

    def command(name: str, function: str, summary: str, about: str = "") -> argparse.ArgumentParser:
        added = commands.add_parser(
            name, help=summary, description=about or summary, allow_abbrev=False
        )
        added.set_defaults(command=f"{package}.{function}")
        return added

    return command


def add_model_arguments(command: argparse.ArgumentParser, about: str = _MODEL_HELP) -> None:
    group = command.add_argument_group("model")
    group.add_argument("--model", metavar="M", help=about)
    _add_fields(group, ModelConfig)


def add_recording_arguments(command: argparse.ArgumentParser, *, depth: bool = True) -> None:
    group = command.add_argument_group("videos and bags")
    add = group.add_argument
    add("--image-topic", metavar="T", help="needed only if the bag has several cameras")
    add("--start", type=float, default=0.0, metavar="S", help="seconds into the recording")
    add("--end", type=float, default=math.inf, metavar="S")
    add("--stride", type=positive, default=1, metavar="N", help="take every Nth frame")
    command.set_defaults(depth_topic=None)
    if depth:
        add("--depth-topic", metavar="T", help="needed only if there are several; or none")
        _add_fields(command.add_argument_group("3D and filters"), PipelineConfig)


def add_rgbd_arguments(command: argparse.ArgumentParser) -> None:
    group = command.add_argument_group("depth for images")
    group.add_argument(
        "--depth",
        type=Path,
        metavar="FILE|DIR",
        help="aligned with the colour image: a 16-bit PNG, TIFF or PGM in millimetres, or a float "
        "TIFF or .npy in metres; in a folder, 7.png or 7-depth.png goes with 7.jpg or 7-color.jpg",
    )
    group.add_argument(
        "--intrinsics",
        metavar="FX,FY,CX,CY|FILE",
        help="the colour camera's, in pixels; or a ROS calibration YAML, Open3D's JSON, or a 3x3 "
        "matrix as text",
    )


def add_target_argument(command: argparse.ArgumentParser) -> None:
    about = "look only for this kind of object; may be repeated"
    command.add_argument("--target", action="append", default=[], metavar="NAME", help=about)


def flag_of(name: str) -> str:
    return "--frame" if name == "target_frame" else f"--{name.replace('_', '-')}"


def _add_fields(group: Any, fields: type[BaseConfig]) -> None:
    for name, field in fields.model_fields.items():
        group.add_argument(
            flag_of(name),
            dest=name,
            type=type(field.default),
            default=field.default,
            metavar="NAME" if isinstance(field.default, str) else "N",
            help=str(field.description) + (" (default: %(default)s)" if field.default else ""),
        )


def settings_of(arguments: argparse.Namespace) -> dict[str, Any]:
    return {name: getattr(arguments, name) for name in ModelConfig.model_fields}


def options_of(arguments: argparse.Namespace) -> PipelineConfig:
    return PipelineConfig.checked(
        **{name: getattr(arguments, name) for name in PipelineConfig.model_fields}
    )


def selection_of(arguments: argparse.Namespace) -> Selection:
    return Selection(*(getattr(arguments, name) for name in Selection.__dataclass_fields__))


def progress_bar(*, hidden: bool = False) -> "Progress":
    """On standard error, and only if that is a terminal."""
    from rich.console import Console
    from rich.progress import MofNCompleteColumn, Progress

    return Progress(
        *Progress.get_default_columns(),
        MofNCompleteColumn(),
        console=Console(stderr=True, soft_wrap=True),
        transient=True,
        redirect_stdout=sys.stdout.isatty(),
        disable=hidden or not sys.stderr.isatty(),
    )


class _Messages(logging.Handler):
    def emit(self, record: logging.LogRecord) -> None:
        # Looked up each time, since a progress bar replaces it to keep lines above the bar.
        print(self.format(record), file=sys.stderr)


def run(program: argparse.ArgumentParser, argv: Sequence[str] | None) -> int:
    """Run the chosen command. It is named as `module:function`, so that --help imports little."""
    arguments = program.parse_args(argv)
    atexit.register(gc.freeze)  # or Python spends its last moments going through torch's objects
    if isinstance(sys.stdout, io.TextIOWrapper):
        sys.stdout.reconfigure(errors="backslashreplace")
    for package in ("sceneparser_ros", "sceneparser_eval", "sceneparser_training"):
        logging.getLogger(package).handlers = [_Messages()]
        logging.getLogger(package).setLevel(logging.INFO)
    try:
        return int(resolve_name(arguments.command)(arguments) or 0)
    except BrokenPipeError:  # the reader, such as `head`, has seen enough
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
        return 141
    except (SceneParserError, OSError) as error:
        print(f"{program.prog}: {error}", file=sys.stderr)
        return 2
    except Stopped as stop:
        return stop.exit_status
    except KeyboardInterrupt:
        return 130
