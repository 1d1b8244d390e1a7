"""Counts the real photographs that the built-in parser calls `truncated` for a crowd.

Usage: measure_crowds.py DATA
Every JPEG under DATA is parsed as a whole scene, and for each known name that it is labelled with.
Look at those that are printed: a flag is false only if the photograph shows no such crowd.
"""

import json
import sys
from collections import defaultdict
from collections.abc import Callable, Collection
from pathlib import Path

import torch
from PIL import Image

from sceneparser_ros.core.synonyms import matching_objects
from sceneparser_ros.parsers.builtin.crowds import crowded_names
from sceneparser_ros.parsers.builtin.detect import detect_objects
from sceneparser_ros.parsers.builtin.manifest import SHIPPED
from sceneparser_ros.parsers.builtin.networks import Networks
from sceneparser_ros.parsers.builtin.taught_model import TaughtModel
from sceneparser_ros.parsers.builtin.view import View
from sceneparser_ros.sensors.images import read_image


def labelled_names(data: Path, vocabulary: Collection[str]) -> dict[Path, set[str]]:
    names = defaultdict(set)
    for file in data.glob("*/*.jsonl"):
        for row in map(json.loads, file.read_text().splitlines()):
            words = [item["phrase"] for item in row.get("objects", [])] + [row.get("object", "")]
            for word in words:
                names[file.parent / row["image_path"]].update(matching_objects(word, vocabulary))
    return names


def crowds_in(taught: TaughtModel, view: View, targets: Collection[str]) -> dict[str, list[str]]:
    """The crowded names for each question that has any."""
    crowds = {}
    for wanted in [[], *([target] for target in sorted(targets))]:
        if names := crowded_names(taught, view, detect_objects(taught, view, wanted), wanted):
            crowds["".join(wanted) or "whole scene"] = sorted(names)
    return crowds


@torch.no_grad()
def measure(data: Path, taught: TaughtModel, view_of: Callable[[Path], View]) -> None:
    names = labelled_names(data, taught.manifest.vocabulary())
    paths = sorted(data.rglob("*.jpg"))
    flagged = 0
    for path in paths:
        if crowds := crowds_in(taught, view_of(path), names[path]):
            flagged += 1
            print(path.relative_to(data), crowds, flush=True)
    print(f"{flagged} of {len(paths)} flagged")


if __name__ == "__main__":
    networks = Networks.load(torch.device("cpu"))
    measure(
        Path(sys.argv[1]),
        TaughtModel.load(SHIPPED),
        lambda path: View(networks, Image.fromarray(read_image(path))),
    )
