"""`sceneparser-eval speed`: its outputs are checked before anything is timed."""

import argparse
import re
from pathlib import Path

from sceneparser_eval.formats import TIMINGS
from sceneparser_ros.cli.input_files import input_files
from sceneparser_ros.cli.pictures import refuse_foreign_picture
from sceneparser_ros.core.errors import InputError
from sceneparser_ros.core.files import refuse_clashes, refuse_overwriting
from sceneparser_ros.sensors.images import open_image

# The chart is 7.5 inches wide, at 110 dots to the inch.
_WIDTH = 825
_DPI = 110
_VECTOR_CHART = re.compile(
    rb"<!-- median milliseconds from image to tree -->|/MediaBox \[ 0 0 540 .*Matplotlib", re.DOTALL
)
_MOST_BYTES = 1 << 20


def speed_command(arguments: argparse.Namespace) -> None:
    written = [arguments.out, arguments.chart]
    refuse_overwriting(written, input_files([], arguments.model))
    refuse_clashes(written)
    TIMINGS.check(arguments.out)
    if arguments.chart:
        refuse_foreign_picture(arguments.chart, _is_chart)
    from sceneparser_eval.speed.command import speed  # here, so that a refusal waits for no torch

    speed(arguments)


def _is_chart(path: Path) -> bool:
    try:
        with open_image(path) as image:
            return image.width == _WIDTH and round(image.info.get("dpi", [0])[0]) == _DPI
    except InputError:
        with path.open("rb") as file:
            return bool(_VECTOR_CHART.search(file.read(_MOST_BYTES)))
