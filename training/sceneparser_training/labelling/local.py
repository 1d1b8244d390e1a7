"""The default models, which run on a CPU: the built-in parser's heads, SigLIP and SAM 2."""

from collections.abc import Collection, Sequence
from functools import cached_property
from pathlib import Path

import numpy as np
import torch
from PIL import Image

from sceneparser_ros.core.boxes import iou
from sceneparser_ros.core.hierarchy import Part
from sceneparser_ros.core.synonyms import matching_objects, plain
from sceneparser_ros.models.interfaces import BoxSegmenter, Cutout, Grounding, Phrase, Segment
from sceneparser_ros.models.sam2 import Sam2
from sceneparser_ros.models.siglip import ZeroShotClassifier
from sceneparser_ros.parsers.builtin.detect import detect_objects, detect_parts
from sceneparser_ros.parsers.builtin.detectors import Detection, by_name
from sceneparser_ros.parsers.builtin.networks import Networks
from sceneparser_ros.parsers.builtin.taught_model import TaughtModel
from sceneparser_ros.parsers.builtin.view import View
from sceneparser_training.labelling.roles import Use
from sceneparser_training.names import Names

_NEAREST_NAMES = 2


class SharedModel:
    """What the default models share, so that each network sees an image once."""

    def __init__(self, folder: Path, device: torch.device) -> None:
        self.taught = TaughtModel.load(folder)
        self.networks = Networks.load(device)
        self.vocabulary = self.taught.manifest.vocabulary()
        self.net_objects = {name for net in self.taught.manifest.nets for name in net.objects}
        self._view: View | None = None

    def view(self, image: Image.Image) -> View:
        if self._view is None or self._view.image is not image:
            self._view = View(self.networks, image)
        return self._view

    def detect(self, image: Image.Image, wanted: Collection[str] = ()) -> list[Detection]:
        return detect_objects(self.taught, self.view(image), wanted)

    def our_name(self, name: str) -> str:
        """The vocabulary's word for it, or nothing."""
        return next(iter(matching_objects(name, self.vocabulary)), "")


class ListProposer:
    """The objects of a names file, or else those that the built-in parser sees."""

    def __init__(self, model: SharedModel, names: Names) -> None:
        self._model = model
        self._listed = names.parts()

    def objects(self, image: Image.Image) -> list[Phrase]:
        names = self._listed or {detection.name for detection in self._model.detect(image)}
        return [Phrase(name=name, expression=name) for name in sorted(names)]

    def parts(self, cutout: Cutout) -> list[str]:
        return list(self._actions(cutout.name))

    def uses(self, cutout: Cutout, parts: Sequence[str]) -> list[Use]:
        actions = self._actions(cutout.name)
        return [Use(action=a, region=part, part=part) for part in parts for a in actions[part]]

    def _actions(self, name: str) -> dict[str, list[str]]:
        listed = {part: [action] for part, action in self._listed.get(name, {}).items()}
        return listed or self._model.vocabulary.get(self._model.our_name(name), {})


class BuiltinGrounder:
    threshold = 0.3

    def __init__(self, model: SharedModel) -> None:
        self._model = model

    def ground(self, image: Image.Image, phrases: Sequence[Phrase]) -> list[Grounding]:
        asked = {self._model.our_name(phrase.name): phrase.name for phrase in phrases}
        asked.pop("", None)
        if not asked:
            return []
        return [Grounding(asked[d.name], d.score, d.box) for d in self._model.detect(image, asked)]


class SiglipGrounder:
    """For any name: SigLIP on the boxes in which DETR sees something."""

    threshold = 0.6

    def __init__(self, model: SharedModel) -> None:
        self._model = model
        self._all_names = model.taught.classifier  # the usual names, then each that was asked for

    def ground(self, image: Image.Image, phrases: Sequence[Phrase]) -> list[Grounding]:
        model = self._model
        asked = {model.our_name(p.name) or plain(p.name): p.name for p in phrases}
        if new := [name for name in asked if name not in self._all_names.names]:
            embeddings = model.networks.embedder.embed_names(new)
            self._all_names = self._all_names.extended(new, embeddings)
        found = []
        for name in asked:
            # A net's objects stand side by side, where a box around several fits the name as well.
            if name not in model.net_objects:
                classifier = self._classifier(name, asked)
                detections = by_name(model.view(image), name, classifier, looks=6)
                found += [Grounding(asked[name], d.score, d.box) for d in detections]
        return found

    def _classifier(self, name: str, asked: Collection[str]) -> ZeroShotClassifier:
        """Among the usual names and this image's, so that no image depends on another.

        A new name does not compete with the usual ones nearest to it: a goblet is a wine glass.
        """
        names, embeddings = self._all_names
        usual = len(self._model.taught.manifest.names)
        own = names.index(name)
        nearest = []
        if own >= usual:
            cosines = embeddings[:usual] @ embeddings[own]
            nearest = cosines.argsort(descending=True)[:_NEAREST_NAMES].tolist()
        rows = [
            row
            for row, other in enumerate(names)
            if other in asked or (row < usual and row not in nearest)
        ]
        return ZeroShotClassifier([names[row] for row in rows], embeddings[rows])


class BuiltinSegmenter:
    """A head for that part, of this object or of any, gives a box. SAM 2 outlines what is in it."""

    threshold = 0.25

    def __init__(self, model: SharedModel) -> None:
        self._model = model
        self._cutout: Cutout | None = None
        self._segments: dict[str, list[Segment]] = {}  # of that cut-out, for each part name

    @cached_property
    def _sam(self) -> BoxSegmenter:
        return Sam2(self._model.networks.device)

    def segment(self, cutout: Cutout, descriptions: Sequence[str]) -> list[Segment]:
        name = self._model.our_name(cutout.name)
        part_names = self._part_names(name, descriptions)
        if cutout is not self._cutout:
            self._cutout = cutout
            self._segments = {}
        if wanted := set(part_names.values()) - set(self._segments):
            self._segments |= self._outline(cutout, self._parts(cutout, name, wanted), wanted)
        found = []
        for description, part_name in part_names.items():
            found += [s._replace(description=description) for s in self._segments[part_name]]
        return found

    def _part_names(self, name: str, descriptions: Sequence[str]) -> dict[str, str]:
        """For each description, the longest part name in it that some head can find."""
        own = self._model.vocabulary.get(name, {})
        known = {*own, *(head.part for head in self._model.taught.manifest.parts)}
        part_names = {}
        for description in descriptions:
            for part_name in sorted(known, key=len):
                if f" {part_name} " in f" {plain(description)} ":
                    part_names[description] = part_name
        return part_names

    def _parts(self, cutout: Cutout, name: str, wanted: set[str]) -> list[Part]:
        model = self._model
        given: list[Part] = []
        if name in model.net_objects:
            for detection in model.detect(cutout.image, {name}):
                if iou(detection.box, cutout.box) > 0.7:
                    given += detection.parts
        foreign = sorted(wanted - set(model.vocabulary.get(name, {})))
        lent = [head for part in foreign if (head := model.taught.manifest.lent(part, ""))]
        detection = Detection(name, 1, cutout.box, given)
        return detect_parts(model.taught, model.view(cutout.image), detection, lent)

    def _outline(
        self, cutout: Cutout, parts: list[Part], wanted: set[str]
    ) -> dict[str, list[Segment]]:
        mask_of = self._sam.on(cutout.picture)
        segments: dict[str, list[Segment]] = {part_name: [] for part_name in wanted}
        for part in parts:
            if part.part_name in wanted:
                box = tuple(np.subtract(part.bbox, cutout.region[:2] * 2).tolist())
                segments[part.part_name].append(Segment(part.part_name, part.score, mask_of(box)))
        return segments
