"""The default models, which run on a CPU: the built-in parser's heads, SigLIP and SAM 2."""

from collections.abc import Collection, Sequence
from functools import cached_property
from pathlib import Path

import numpy as np
import torch
from PIL import Image

from sceneparser_ros.core.boxes import iou
from sceneparser_ros.core.synonyms import matching_objects, plain
from sceneparser_ros.parsers.builtin import detectors
from sceneparser_ros.parsers.builtin.detect import find, parts_of
from sceneparser_ros.parsers.builtin.detectors import Detection
from sceneparser_ros.parsers.builtin.knowledge import Knowledge
from sceneparser_ros.parsers.builtin.view import Networks, View
from sceneparser_training.labelling.roles import Cutout, Grounding, Phrase, Segment, Use
from sceneparser_training.names import Names
from sceneparser_training.outlines import Outliner

_AKIN = 2


class Local:
    """What the default models share, so that each network sees an image once."""

    def __init__(self, folder: Path, device: torch.device) -> None:
        self.known, self.networks = Knowledge.load(folder), Networks(device)
        self.vocabulary = self.known.manifest.vocabulary()
        self._view: View | None = None

    def view(self, image: Image.Image) -> View:
        if self._view is None or self._view.image is not image:
            self._view = View(self.networks, image)
        return self._view

    def our_name(self, name: str) -> str:
        return next(iter(matching_objects(name, self.vocabulary)), "")


class ListProposer:
    """The objects of a names file, or else those that the built-in parser sees."""

    def __init__(self, local: Local, names: Names) -> None:
        self._local, self._listed = local, names.parts()

    def objects(self, image: Image.Image) -> list[Phrase]:
        local = self._local
        names = self._listed or {d.name for d in find(local.known, local.view(image))}
        return [Phrase(name=name, expression=name) for name in sorted(names)]

    def parts(self, cutout: Cutout) -> list[str]:
        return list(self._actions(cutout.name))

    def uses(self, cutout: Cutout, parts: Sequence[str]) -> list[Use]:
        actions = self._actions(cutout.name)
        return [Use(action=a, region=part, part=part) for part in parts for a in actions[part]]

    def _actions(self, name: str) -> dict[str, list[str]]:
        listed = {part: [action] for part, action in self._listed.get(name, {}).items()}
        return listed or self._local.vocabulary.get(self._local.our_name(name), {})


class BuiltinGrounder:
    threshold = 0.3

    def __init__(self, local: Local) -> None:
        self._local = local

    def ground(self, image: Image.Image, phrases: Sequence[Phrase]) -> list[Grounding]:
        local = self._local
        asked = {ours: p.name for p in phrases if (ours := local.our_name(p.name))}
        found = find(local.known, local.view(image), asked) if asked else []
        return [Grounding(asked[d.name], d.score, d.box) for d in found]


class SiglipGrounder:
    """For any name: SigLIP on the boxes in which DETR sees something."""

    threshold = 0.6

    def __init__(self, local: Local) -> None:
        self._local = local
        self._names, self._texts = list(local.known.manifest.names), local.known.texts

    def ground(self, image: Image.Image, phrases: Sequence[Phrase]) -> list[Grounding]:
        local = self._local
        asked = {
            local.our_name(phrase.name) or plain(phrase.name): phrase.name for phrase in phrases
        }
        if fresh := [name for name in asked if name not in self._names]:
            self._names += fresh
            self._texts = torch.cat([self._texts, local.networks.namer.names(fresh)])
        # A net's objects stand side by side, where a box around several fits the name as well.
        counted = {name for net in local.known.manifest.nets for name in net.objects}
        return [
            Grounding(asked[name], d.score, d.box)
            for name in asked
            if name not in counted
            for d in detectors.by_name(local.view(image), name, *self._rivals(name, asked), looks=6)
        ]

    def _rivals(self, name: str, asked: Collection[str]) -> tuple[list[str], torch.Tensor]:
        """The usual names and this image's, so that no image depends on another.

        A new name does not compete with the usual ones nearest to it: a goblet is a wine glass.
        """
        usual, own = len(self._local.known.manifest.names), self._names.index(name)
        nearest = (self._texts[:usual] @ self._texts[own]).argsort(descending=True)
        akin = nearest[:_AKIN].tolist() if own >= usual else []
        rows = [
            row
            for row, other in enumerate(self._names)
            if other in asked or (row < usual and row not in akin)
        ]
        return [self._names[row] for row in rows], self._texts[rows]


class BuiltinSegmenter:
    """A head for that part, of this object or of any, gives a box. SAM 2 outlines what is in it."""

    threshold = 0.25

    def __init__(self, local: Local) -> None:
        self._local = local
        self._last: tuple[Cutout, dict[str, list[Segment]]] | None = None

    @cached_property
    def _outliner(self) -> Outliner:
        return Outliner(self._local.networks.device)

    def segment(self, cutout: Cutout, descriptions: Sequence[str]) -> list[Segment]:
        local, manifest = self._local, self._local.known.manifest
        name, view = local.our_name(cutout.name), local.view(cutout.image)
        own = local.vocabulary.get(name, {})
        known = sorted(
            {*own, *(h.part for h in manifest.parts if manifest.lent(h.part, ""))}, key=len
        )
        meant = {d: p for d in descriptions for p in known if f" {p} " in f" {plain(d)} "}
        if self._last is None or self._last[0] is not cutout:
            self._last = cutout, {}
        done = self._last[1]
        if wanted := set(meant.values()) - set(done):
            counted = any(name in net.objects for net in manifest.nets)
            seen = find(local.known, view, {name}) if counted else []
            given = [part for d in seen if iou(d.box, cutout.box) > 0.7 for part in d.parts]
            lent = [head for part in sorted(wanted - set(own)) if (head := manifest.lent(part, ""))]
            parts = parts_of(local.known, view, Detection(name, 1, cutout.box, given), lent)
            outline, corner = self._outliner.on(cutout.picture), cutout.region[:2] * 2
            for key in wanted:
                boxes = [
                    (p.score, np.subtract(p.bbox, corner)) for p in parts if p.part_name == key
                ]
                done[key] = [
                    Segment(key, score, outline(tuple(box.tolist()))) for score, box in boxes
                ]
        return [s._replace(description=d) for d, part in meant.items() for s in done[part]]
