"""Two aids for a checkpoint that was trained only on named targets that were present.

Asked for something absent it invents one, and a robot would reach for it. So an independent
model checks each detection. And without targets, it is asked for what the built-in parser sees.
"""

from collections.abc import Sequence
from dataclasses import replace
from functools import lru_cache
from threading import Event

import torch
from PIL import Image
from torch import Tensor

from sceneparser_ros.hierarchy import Answer, Box, Scene
from sceneparser_ros.parsers.answers import scene_from
from sceneparser_ros.parsers.base import MAX_TARGETS, Parser, Request, raise_if_cancelled
from sceneparser_ros.parsers.builtin.finding import find
from sceneparser_ros.parsers.builtin.knowledge import Knowledge
from sceneparser_ros.parsers.builtin.manifest import SHIPPED
from sceneparser_ros.parsers.builtin.naming import Namer, chances
from sceneparser_ros.parsers.builtin.parser import BuiltinParser
from sceneparser_ros.parsers.builtin.view import View
from sceneparser_ros.parsers.settings import Settings
from sceneparser_ros.parsers.tuning import network_dtype
from sceneparser_ros.words import plain

LEAST_CHANCE = 0.003  # among some 150 names


class NameCheck:
    def __init__(self, namer: Namer, known: Knowledge) -> None:
        self._namer, self._names, self._texts = namer, known.manifest.names, known.texts
        self._text = lru_cache(maxsize=4096)(self._embed)
        _ = namer.vision, namer.text  # now, and not in the middle of a stream

    def __call__(self, image: Image.Image, claims: Sequence[tuple[str, Box]]) -> list[float]:
        """The chance that each box holds what it is said to, and not one of the usual things."""
        if not claims:
            return []
        boxes, found = list(dict.fromkeys(box for _, box in claims)), []
        pictures = dict(zip(boxes, self._namer.pictures(image, boxes), strict=True))
        for name, picture in ((plain(name), pictures[box]) for name, box in claims):
            names, texts = self._names, self._texts
            if name not in names:
                names, texts = [*names, name], torch.cat([texts, self._text(name)])
            found.append(float(chances(picture, names, texts, name)[names.index(name)]))
        return found

    def _embed(self, name: str) -> Tensor:
        return self._namer.names([name])


class CheckedParser(Parser):
    def __init__(
        self, parser: Parser, device: torch.device, *, verify: bool, name_scenes: bool
    ) -> None:
        self.parser, self.names = parser, parser.names
        self.name, self.folder, self.batch_size = parser.name, parser.folder, parser.batch_size
        self._builtin = (
            BuiltinParser("builtin", SHIPPED, device, Settings()) if name_scenes else None
        )
        self._check = None
        if verify and self._builtin:
            self._check = NameCheck(self._builtin.networks.namer, self._builtin.knowledge)
        elif verify:
            namer = Namer(device, network_dtype("auto", device))
            self._check = NameCheck(namer, Knowledge.load(SHIPPED))

    def check_targets(self, targets: Sequence[str]) -> None:
        self.parser.check_targets(targets)

    def _parse(self, requests: Sequence[Request], cancel: Event | None) -> list[Scene]:
        asked = [self._with_targets(request, cancel) for request in requests]
        answered = iter(self.parser.parse_batch([request for request in asked if request], cancel))
        scenes = [next(answered) if request else Scene() for request in asked]
        for request, scene in zip(requests, scenes, strict=True):
            raise_if_cancelled(cancel)
            if self._builtin and not request.targets:  # one question was put, so one answer
                objects = [item for answer in scene.answers for item in answer.objects]
                whole = {"objects": objects, "status": scene.status, "error": scene.error}
                scene.answers = [Answer(text="\n".join(scene.texts), **whole)]
            self._verify(request, scene)
        return scenes

    def _with_targets(self, request: Request, cancel: Event | None) -> Request | None:
        """None if there is nothing to ask for."""
        if request.targets or not self._builtin:
            return request
        found = find(
            self._builtin.knowledge,
            View(self._builtin.networks, Image.fromarray(request.rgb), cancel),
        )
        names = sorted({detection.name for detection in found})[:MAX_TARGETS]
        return replace(request, targets=names) if names else None

    def _verify(self, request: Request, scene: Scene) -> None:
        if not self._check:
            return
        # Over the answers, since of two that claim one box the scene holds only the first.
        claims = list(dict.fromkeys((o.name, o.bbox) for a in scene.answers for o in a.objects))
        judged = zip(claims, self._check(Image.fromarray(request.rgb), claims), strict=True)
        doubted = [claim for claim, chance in judged if chance < LEAST_CHANCE]
        for answer in scene.answers:
            answer.objects = [o for o in answer.objects if (o.name, o.bbox) not in doubted]
        if doubted:
            kept = scene_from(request.questions, scene.answers, scene.stats)
            scene.objects, scene.status, scene.error = kept.objects, kept.status, kept.error
            scene.dropped = [f"{name}: it does not look like one" for name, _ in doubted]
