"""`sceneparser vocabulary`."""

import argparse
import json
from collections.abc import Sequence

from sceneparser_ros.core.errors import InputError
from sceneparser_ros.core.synonyms import OBJECTS
from sceneparser_ros.models.hub import model_folder
from sceneparser_ros.parsers.builtin.manifest import MANIFEST, SHIPPED, read_manifest
from sceneparser_ros.parsers.loading import BUILTIN


def vocabulary(arguments: argparse.Namespace) -> None:
    folder = SHIPPED if arguments.model == BUILTIN else model_folder(arguments.model)
    if not (folder / MANIFEST).exists():
        raise InputError(f"{arguments.model} is not a taught model; a checkpoint takes any name")
    words = read_manifest(folder).vocabulary()
    if arguments.json:
        print(json.dumps(words, indent=1))
        return
    for name, parts in words.items():
        synonyms = f" ({', '.join(OBJECTS[name])})" if name in OBJECTS else ""
        listed = "; ".join(_describe(part, actions) for part, actions in parts.items())
        print(f"{name}{synonyms}: {listed}".removesuffix(": "))


def _describe(part: str, actions: Sequence[str]) -> str:
    return " > ".join(filter(None, [part, ", ".join(actions)]))
