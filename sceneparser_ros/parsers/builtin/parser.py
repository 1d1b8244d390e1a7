"""The parser that needs no set-up."""

import difflib
from collections.abc import Sequence
from pathlib import Path
from threading import Event

import torch
from PIL import Image

from sceneparser_ros.core.config import ModelConfig
from sceneparser_ros.core.errors import InputError
from sceneparser_ros.core.hierarchy import Answer, Object, Scene
from sceneparser_ros.core.synonyms import OBJECTS, matching_objects, plain
from sceneparser_ros.parsers.answers import join_answers
from sceneparser_ros.parsers.base import Parser, Request
from sceneparser_ros.parsers.builtin.crowds import crowded_names
from sceneparser_ros.parsers.builtin.detect import find, parts_of
from sceneparser_ros.parsers.builtin.knowledge import Knowledge
from sceneparser_ros.parsers.builtin.view import Networks, View


class BuiltinParser(Parser):
    def __init__(
        self, name: str, folder: Path, device: torch.device, settings: ModelConfig
    ) -> None:
        self.name, self.folder = name, folder
        self.knowledge = Knowledge.load(folder)
        self.networks = Networks(device, settings.dtype)
        known = self.knowledge.manifest
        if known.names:
            _ = self.networks.namer.vision  # now, and not in the middle of a stream
        self.names = list(known.vocabulary())

    def check_targets(self, targets: Sequence[str]) -> None:
        for target in targets:
            if not matching_objects(target, self.names):
                words = [w for name in self.names for w in (name, *OBJECTS.get(name, ()))]
                inside = [name for name in self.names if name in plain(target).split()]
                close = difflib.get_close_matches(plain(target), words, cutoff=0)
                nearest = ", ".join(list(dict.fromkeys(inside + close))[:3])
                raise InputError(f"{self.name} does not know {target!r}; nearest names: {nearest}")

    def _parse(self, requests: Sequence[Request], cancel: Event | None) -> list[Scene]:
        return [self._scene(request, cancel) for request in requests]

    @torch.no_grad()
    def _scene(self, request: Request, cancel: Event | None) -> Scene:
        view = View(self.networks, Image.fromarray(request.rgb), cancel)
        # Each target is sought alone, so that none suppresses another's detections.
        answers = [self._answer(view, target) for target in request.questions]
        return join_answers(request.questions, answers, request.size)

    def _answer(self, view: View, target: str | None) -> Answer:
        wanted = matching_objects(target, self.names)[:1] if target else []
        found = find(self.knowledge, view, wanted)
        answer = Answer()
        for detection in found:
            parts = parts_of(self.knowledge, view, detection)
            item = Object(
                name=target or detection.name,  # results carry the name that was asked for
                score=detection.score,
                bbox=detection.box,
                parts=parts,
            )
            answer.objects.append(item.model_copy(deep=True))  # two targets can share a part
        if crowded := crowded_names(self.knowledge, view, found, wanted):
            kinds = "" if target else f" ({', '.join(sorted(crowded))})"
            answer.status = "truncated"
            answer.error = f"a crowd of more than can be listed{kinds}; take a closer view"
        return answer
