"""Adding labelled photographs to what a model knows."""

import logging
import random
from collections import defaultdict
from collections.abc import Sequence
from typing import Any

import torch

from sceneparser_ros.cli.common import progress_bar
from sceneparser_ros.core.boxes import iou
from sceneparser_ros.core.errors import InputError
from sceneparser_ros.core.synonyms import plain, related
from sceneparser_ros.models.coco import COCO
from sceneparser_ros.parsers.builtin.boxnet import BoxNet
from sceneparser_ros.parsers.builtin.detect import detect_objects
from sceneparser_ros.parsers.builtin.heads import Heads
from sceneparser_ros.parsers.builtin.manifest import ANY, Net
from sceneparser_ros.parsers.builtin.taught_model import TaughtModel
from sceneparser_training.examples import Example
from sceneparser_training.names import Names
from sceneparser_training.teaching import few_shot, nets, parts, views
from sceneparser_training.teaching.photos import Photo, Studio, labels_of
from sceneparser_training.teaching.refining import shrunk, train_refiner

log = logging.getLogger(__name__)

FOUND_ALREADY = 0.7  # recall from which an object needs no new head
NET_PHOTOGRAPHS, NET_EACH = 60, 10  # the least for a BoxNet: in all, and of each object
MOST_PHOTOGRAPHS, MOST_SHOWN = 400, 40  # of one object that are used: in all, and without a net
_MOST_VIEWS, _MOST_TURNS = 1400, 12
_MOST_SIGHTED = 60  # photographs of one object whose parts are learned


class Lesson:
    """Changes `known`. Heads that the photographs do not concern stay exactly as they are."""

    def __init__(
        self, known: TaughtModel, examples: Sequence[Example], studio: Studio, folds: int
    ) -> None:
        self._known, self._examples, self._studio, self._folds = known, examples, studio, folds
        self.scores: dict[str, dict[str, Any]] = {}
        self._boxed: dict[str, list[Example]] = defaultdict(list)
        for example in examples:
            for name in dict.fromkeys(name for name, label in labels_of(example) if label.boxed):
                self._boxed[name].append(example)

    def teach(self, names: Names) -> None:
        known = self._known
        if not len(known.other_patches):
            known.other_patches, known.other_wholes = few_shot.other_things(
                self._studio, self._examples
            )
        new = [name for name in sorted(self._boxed) if not self._is_found(name)]
        counted = [name for name in new if len(self._boxed[name]) >= NET_EACH]
        if len({e.image for name in counted for e in self._boxed[name]}) < NET_PHOTOGRAPHS:
            counted = []
        if counted:
            self._train_net(counted)
        for name in new:
            if name not in counted:
                self._show(name)
        self._fit_parts(counted, names)
        self._name(names)

    def _report(
        self, name: str, part: str, photographs: int, measure: str, score: float | None
    ) -> None:
        key = f"{name} > {part}" if part else name
        self.scores[key] = {"photographs": photographs, "measure": measure, "score": score}

    def _some(self, examples: Sequence[Example], most: int, what: str = "") -> list[Example]:
        if len(examples) <= most:
            return list(examples)
        if what:
            log.info("%s: using %d of %d photographs", what, most, len(examples))
        return random.Random(0).sample(examples, most)

    def _is_found(self, name: str) -> bool:
        if name not in self._known.manifest.vocabulary():
            return False
        hits = []
        for photo in self._studio.photos(self._some(self._boxed[name], 12), f"looking for {name}"):
            found = detect_objects(self._known, photo, {name})
            boxes = [label.object_bbox for its, label in photo.labels if its == name]
            hits += [any(iou(box, d.box) >= 0.5 for d in found) for box in boxes]
        self._report(
            name, "", len(self._boxed[name]), "known: recall", recall := sum(hits) / len(hits)
        )
        return recall >= FOUND_ALREADY

    def _show(self, name: str) -> None:
        known, examples = self._known, self._some(self._boxed[name], MOST_SHOWN, name)
        showings = [few_shot.showing(photo, name) for photo in self._studio.photos(examples, name)]
        spot, look = few_shot.fit_shown(showings, known)
        kept = [row for row, other in enumerate(known.manifest.shown) if other != name]
        known.manifest.shown = [*(known.manifest.shown[row] for row in kept), name]
        known.spots = Heads.joined([known.spots.only(kept), spot])
        known.looks = Heads.joined([known.looks.only(kept), look])
        score = few_shot.cross_validate(name, showings, known, self._folds)
        self._report(name, "", len(examples), "box F1", score)

    def _train_net(self, objects: list[str]) -> None:
        studio, holding = self._studio, {e.source: e for name in objects for e in self._boxed[name]}
        examples = self._some(list(holding.values()), MOST_PHOTOGRAPHS, ", ".join(objects))
        labelled = defaultdict(list)
        for example in examples:
            for name, label in labels_of(example):
                for part in label.parts if name in objects else ():
                    labelled[name, plain(part.part_name)].append((example.image, part))
        heads = [
            parts.describe(name, [part for _, part in seen], len({image for image, _ in seen}))
            for (name, _), seen in sorted(labelled.items())
        ]
        described = Net(objects=objects, parts=heads)
        onto = views.projections([Photo(e, studio) for e in self._some(examples, 32)])
        turns = range(min(_MOST_VIEWS // len(examples), _MOST_TURNS))
        copies = [
            views.altered(p, n, described, onto)
            for p in studio.photos(examples, "reading")
            for n in turns
        ]
        # Photographs of other things teach it not to see its objects everywhere.
        others = [
            e
            for e in self._examples
            if not any(related(a, b) for a, _ in labels_of(e) for b in objects)
        ]
        others = self._some(others, len(copies) // 10)
        copies += [views.altered(p, 0, described, onto) for p in studio.photos(others, "reading")]
        scores = nets.cross_validate(copies, described, studio.networks, self._folds)
        net = nets.train(copies, described, studio.networks)
        self._refine(net, objects, examples)
        self._known.nets.append(nets.over_whole_maps(net, onto))
        self._known.manifest.nets.append(described)
        for name in objects:
            self._report(name, "", len(self._boxed[name]), "box F1", scores.get((name, "")))
        for head in heads:
            self._report(
                head.object,
                head.part,
                head.photographs,
                "box F1",
                scores.get((head.object, head.part)),
            )

    def _refine(self, net: BoxNet, objects: list[str], examples: Sequence[Example]) -> None:
        labels = [[label for name, label in labels_of(e) if name in objects] for e in examples]
        levels = [
            ([[label.object_bbox for label in each] for each in labels], 0.07),
            ([[p.part_bbox for label in each for p in label.parts] for each in labels], 0.1),
        ]
        images = [shrunk(photo.image) for photo in self._studio.photos(examples, "edges")]
        for level, (boxes, shake) in enumerate(levels):
            count, device = sum(map(len, boxes)), self._studio.networks.device
            net.refiners[level] = train_refiner(
                zip(images, boxes, strict=True), count, shake, device
            )

    def _sightings(self, counted: list[str]) -> list[parts.CachedScene]:
        chosen: dict[str, list[Example]] = defaultdict(list)
        for example in self._examples:
            for name in {
                name
                for name, label in labels_of(example)
                if label.parts and not (label.boxed and name in counted)
            }:
                chosen[name].append(example)
        wanted = {
            (e.source, name)
            for name, its in chosen.items()
            for e in self._some(its, _MOST_SIGHTED, f"parts of {name}")
        }
        sources = {source for source, _ in wanted}
        return [
            sighting
            for photo in self._studio.photos(
                [e for e in self._examples if e.source in sources], "parts"
            )
            for name, label in photo.labels
            if label.parts and (photo.example.source, name) in wanted
            for sighting in parts.sightings(photo, name, label)
        ]

    def _fit_parts(self, counted: list[str], names: Names) -> None:
        known, manifest, new = self._known, self._known.manifest, self._sightings(counted)
        seen = parts.remembered(known) + new
        fitted = {
            (h.object, h.part): (h, known.parts.only([row])) for row, h in enumerate(manifest.parts)
        }
        groups = defaultdict(list)
        for sighting in seen:
            groups[sighting.head.object, sighting.head.part].append(sighting)
        # A part gets a head for any object if several have it, or one is to borrow it.
        for part in sorted({s.head.part for s in seen}):
            having = [s for s in seen if s.head.part == part]
            asked = any(
                part in wanted and (name, part) not in groups
                for name, wanted in names.parts().items()
            )
            if (ANY, part) not in fitted and (asked or len({s.head.object for s in having}) > 1):
                groups[ANY, part] = having
        changed = [
            key
            for key, group in sorted(groups.items())
            if key not in fitted or any(s.photograph for s in group)
        ]
        with progress_bar() as progress:
            for name, part in progress.track(changed, description="fitting"):
                head = parts.merged(name, groups[name, part])
                if action := names.parts().get(name, {}).get(part):
                    head.action, head.also = action, []
                fitted[name, part] = head, parts.fit_part(head, seen)
                if name != ANY:
                    score = parts.cross_validate(head, seen, self._folds)
                    self._report(name, part, head.photographs, "point on it", score)
        manifest.parts = [head for _, (head, _) in sorted(fitted.items())]
        known.parts = Heads.joined([heads for _, (_, heads) in sorted(fitted.items())])

    def _name(self, names: Names) -> None:
        """Objects whose boxes nobody drew are left to SigLIP."""
        known, manifest = self._known, self._known.manifest
        for name, wanted in names.parts().items():
            own = {head.part for head in manifest.parts if head.object == name}
            for part, action in wanted.items():
                if part not in own and not manifest.lent(part, action):
                    raise InputError(f"{name}: no photograph has ever shown a {part!r}; label one")
                if part not in own:
                    manifest.borrowed.setdefault(name, {})[part] = action
        unboxed = {name for e in self._examples for name, label in labels_of(e) if not label.boxed}
        wordy = (unboxed | set(names.parts())) - COCO - set(manifest.shown)
        manifest.named = sorted({*manifest.named, *wordy})
        listed = (
            [*sorted(COCO), *manifest.named, *map(plain, names.others)] if manifest.named else []
        )
        if fresh := [name for name in dict.fromkeys(listed) if name not in manifest.names]:
            manifest.names += fresh
            known.texts = torch.cat(
                [known.texts, self._studio.networks.embedder.embed_names(fresh)]
            )
