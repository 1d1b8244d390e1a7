"""The parser that needs no set-up."""

import difflib
from collections.abc import Sequence
from pathlib import Path
from threading import Event

import numpy as np
import torch
from PIL import Image

from sceneparser_ros.core.errors import InputError
from sceneparser_ros.core.hierarchy import Answer, Object, Scene
from sceneparser_ros.core.synonyms import OBJECTS, matching_objects, plain
from sceneparser_ros.parsers.answers import join_answers
from sceneparser_ros.parsers.base import Parser, Request
from sceneparser_ros.parsers.builtin.crowds import crowded_names
from sceneparser_ros.parsers.builtin.detect import detect_objects, detect_parts
from sceneparser_ros.parsers.builtin.manifest import SHIPPED
from sceneparser_ros.parsers.builtin.networks import Networks
from sceneparser_ros.parsers.builtin.taught_model import TaughtModel
from sceneparser_ros.parsers.builtin.view import View


class BuiltinParser(Parser):
    def __init__(self, name: str, networks: Networks, folder: Path = SHIPPED) -> None:
        self.name = name
        self.networks = networks
        self.folder = folder
        self.taught = TaughtModel.load(folder)
        self.names = list(self.taught.manifest.vocabulary())
        self._scene_view: View | None = None  # of the last request, if that had no targets
        if self.taught.manifest.names:
            networks.embedder.preload()

    def check_targets(self, targets: Sequence[str]) -> None:
        for target in targets:
            if not matching_objects(target, self.names):
                nearest = ", ".join(self._nearest_names(target))
                raise InputError(f"{self.name} does not know {target!r}; nearest names: {nearest}")

    def _nearest_names(self, target: str) -> list[str]:
        words = [word for name in self.names for word in (name, *OBJECTS.get(name, ()))]
        inside = [name for name in self.names if name in plain(target).split()]
        similar = difflib.get_close_matches(plain(target), words, cutoff=0)
        return list(dict.fromkeys(inside + similar))[:3]

    def _parse(self, requests: Sequence[Request], cancel: Event | None) -> list[Scene]:
        return [self._scene(request, cancel) for request in requests]

    @torch.no_grad()
    def _scene(self, request: Request, cancel: Event | None) -> Scene:
        view = self._view(request, cancel)
        # Each target is sought alone, so that none suppresses another's detections.
        answers = [self._answer(view, target) for target in request.questions]
        if not request.targets:
            self._scene_view = view
        return join_answers(request.questions, answers, request.size)

    def _view(self, request: Request, cancel: Event | None) -> View:
        """Planning asks for a whole scene and then for what that lacks, so the two share a view.

        The pixels are compared, since a caller may refill its array with the next frame.
        """
        last = self._scene_view
        self._scene_view = None
        if last and request.targets and np.array_equal(np.asarray(last.image), request.rgb):
            last.set_cancel(cancel)
            return last
        return View(self.networks, Image.fromarray(request.rgb), cancel)

    def _answer(self, view: View, target: str | None) -> Answer:
        wanted = matching_objects(target, self.names)[:1] if target else []
        detections = detect_objects(self.taught, view, wanted)
        answer = Answer()
        for detection in detections:
            item = Object(
                name=target or detection.name,  # results carry the name that was asked for
                score=detection.score,
                bbox=detection.box,
                parts=detect_parts(self.taught, view, detection),
            )
            answer.objects.append(item.model_copy(deep=True))  # two targets can share a part
        if crowded := crowded_names(self.taught, view, detections, wanted):
            kinds = "" if target else f" ({', '.join(sorted(crowded))})"
            answer.status = "truncated"
            answer.error = f"a crowd of more than can be listed{kinds}; take a closer view"
        return answer
