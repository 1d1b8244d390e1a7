"""Two aids for a checkpoint that was trained only on named targets that were present.

Asked for something absent it invents one, and a robot would reach for it. So an independent
model checks each detection. And without targets, it is asked for the names that it was taught
and for what the built-in parser sees.
"""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from threading import Event

import torch
from PIL import Image

from sceneparser_ros.core.boxes import iou
from sceneparser_ros.core.hierarchy import Answer, Object, Scene, Stats
from sceneparser_ros.core.nms import nms
from sceneparser_ros.core.reasons import Reason
from sceneparser_ros.core.synonyms import matching_objects, plain
from sceneparser_ros.models.kernels import network_dtype
from sceneparser_ros.models.siglip import SiglipEmbedder
from sceneparser_ros.parsers.answers import scene_from
from sceneparser_ros.parsers.base import (
    MAX_TARGET_LENGTH,
    MAX_TARGETS,
    Parser,
    Request,
    raise_if_cancelled,
)
from sceneparser_ros.parsers.builtin.crowds import crowded_names
from sceneparser_ros.parsers.builtin.detect import detect_objects
from sceneparser_ros.parsers.builtin.manifest import SHIPPED
from sceneparser_ros.parsers.builtin.networks import Networks
from sceneparser_ros.parsers.builtin.parser import BuiltinParser
from sceneparser_ros.parsers.builtin.taught_model import TaughtModel
from sceneparser_ros.parsers.builtin.view import View
from sceneparser_ros.parsers.name_check import Claim, NameCheck
from sceneparser_ros.parsers.repeats import SAME_IOU
from sceneparser_ros.parsers.vlm.config import read_config
from sceneparser_ros.parsers.vlm.taught import read_exemplars

LEAST_PROBABILITY = 0.003  # among some 150 names
_BOX_SHARERS = ("door",)  # a refrigerator may share a box with its "refrigerator door"

_LOST_NAMES = "the checkpoint does not record the names that it was taught; give targets"
_NO_NAMES = (
    "there was no name to ask for, and this model may not list all under the scene prompt; "
    "give targets"
)


class VerifiedParser(Parser):
    def __init__(
        self, parser: Parser, device: torch.device, *, verify: bool, name_scenes: bool
    ) -> None:
        self.parser = parser
        self.names = parser.names
        self.name = parser.name
        self.folder = parser.folder
        self.batch_size = parser.batch_size
        # A server has no folder, and a folder that `teach` wrote has no config.json.
        checkpoint = self.folder if self.folder and (self.folder / "config.json").exists() else None
        config = read_config(checkpoint) if checkpoint else None
        taught = config.taught_names if config else []
        self._names_are_lost = bool(config and config.names_are_lost)
        self._taught = [name for name in taught if 0 < len(name.strip()) <= MAX_TARGET_LENGTH]
        self._builtin = BuiltinParser("builtin", Networks.load(device)) if name_scenes else None
        self._check = None
        if verify:
            exemplars = read_exemplars(checkpoint) if checkpoint else {}
            if self._builtin:
                embedder = self._builtin.networks.embedder
                everyday = self._builtin.taught.classifier
            else:
                embedder = SiglipEmbedder(device, network_dtype("auto", device))
                everyday = TaughtModel.load(SHIPPED).classifier
            self._check = NameCheck(embedder, everyday, taught, exemplars)

    def check_targets(self, targets: Sequence[str]) -> None:
        self.parser.check_targets(targets)

    def _parse(self, requests: Sequence[Request], cancel: Event | None) -> list[Scene]:
        groups = [self._requests_for(request, cancel) for request in requests]
        answered = iter(self.parser.parse_batch([r for group in groups for r in group], cancel))
        scenes = []
        for request, group in zip(requests, groups, strict=True):
            raise_if_cancelled(cancel)
            pieces = [next(answered) for _ in group]
            if self._builtin and not request.targets:
                scenes.append(self._whole_scene(request, group, pieces))
            else:
                scenes.append(self._verified(request, pieces[0]))
        return scenes

    def _requests_for(self, request: Request, cancel: Event | None) -> list[Request]:
        """What the model is asked. Where names are lacking, it gets the scene prompt after all."""
        if request.targets or not self._builtin:
            return [request]
        shipped = self._builtin.taught
        view = View(self._builtin.networks, Image.fromarray(request.rgb), cancel)
        found = detect_objects(shipped, view)
        seen = {detection.name for detection in found} | crowded_names(shipped, view, found)
        names = self._taught + [n for n in sorted(seen) if not matching_objects(n, self._taught)]
        names = list({plain(name): name for name in names}.values())
        # Each group is a stream of its own, so that it is drafted from its own last answers.
        groups = [
            replace(
                request,
                targets=names[first : first + MAX_TARGETS],
                stream=f"{request.stream}/{first}",
            )
            for first in range(0, len(names), MAX_TARGETS)
        ]
        return [*groups, request] if self._names_are_lost or not groups else groups

    def _verified(self, request: Request, scene: Scene) -> Scene:
        dropped, _ = self._drop_inventions(request, scene.answers)
        if dropped:
            scene = scene_from(request.questions, scene.answers, scene.stats, request.size)
            _note_dropped(scene, dropped)
        return scene

    def _whole_scene(
        self, request: Request, asked: Sequence[Request], pieces: Sequence[Scene]
    ) -> Scene:
        """The user put one question, so the answers for the names that we chose become one."""
        answers = [answer for piece in pieces for answer in piece.answers]
        whole = Answer(text="\n".join(answer.text for answer in answers))
        # A name that gets no usable answer must not cost the frame the other names' objects.
        whole.error = next((piece.error for piece in pieces if piece.status != "ok"), None)
        if self._names_are_lost:
            whole.error = whole.error or _LOST_NAMES
        elif not whole.error and not asked[0].targets and pieces[0].objects:
            whole.error = _NO_NAMES
        if whole.error:
            whole.status = "truncated"
        for part, piece in zip(asked, pieces, strict=True):
            for target, answer in zip(part.targets, piece.answers, strict=False):
                self._mend_names(target, answer)
        dropped, ranks = self._drop_inventions(request, answers)
        objects = [item for answer in answers for item in answer.objects]
        whole.objects = _one_name_each(objects, ranks)
        if all(piece.status == "failed" for piece in pieces) and not objects:
            whole.status = "failed"
        stats = Stats(
            tokens=sum(piece.stats.tokens for piece in pieces),
            passes=sum(piece.stats.passes for piece in pieces),
        )
        scene = scene_from(request.questions, [whole], stats, request.size)
        _note_dropped(scene, dropped)
        return scene

    def _mend_names(self, target: str, answer: Answer) -> None:
        """It was taught to echo the target. A garbled echo would slip past that name's check."""
        for item in answer.objects:
            if target in self._taught and item.name not in self._taught:
                item.name = target

    def _drop_inventions(
        self, request: Request, answers: Sequence[Answer]
    ) -> tuple[list[str], dict[Claim, float]]:
        """Changes the answers. Returns what was dropped, and the ranks of what is left."""
        if not self._check:
            return [], {}
        claims = list(dict.fromkeys((o.name, o.bbox) for a in answers for o in a.objects))
        ranks = self._check.credible(Image.fromarray(request.rgb), claims, LEAST_PROBABILITY)
        for answer in answers:
            answer.objects = [o for o in answer.objects if (o.name, o.bbox) in ranks]
        doubted = [name for name, box in claims if (name, box) not in ranks]
        return [f"{name}: it does not look like one" for name in doubted], ranks


def _one_name_each(objects: Sequence[Object], ranks: Mapping[Claim, float]) -> list[Object]:
    """NMS across names, since a model that is asked for an absent thing boxes another instead."""

    def rivals(a: Object, b: Object) -> bool:
        shorter, longer = sorted((plain(a.name), plain(b.name)), key=len)
        # Repeats under one name are merged later.
        related = {shorter, *(f"{shorter} {word}" for word in _BOX_SHARERS)}
        return longer not in related and iou(a.bbox, b.bbox) > SAME_IOU

    ranked = sorted(objects, key=lambda o: (-ranks.get((o.name, o.bbox), 0), -o.score))
    kept = {id(item) for item in nms(ranked, rivals)}
    return [item for item in objects if id(item) in kept]


def _note_dropped(scene: Scene, texts: Sequence[str]) -> None:
    for text in texts:
        scene.note_dropped(Reason("not_verified", text))
