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
from sceneparser_training.teaching import augmentation, few_shot, nets, parts
from sceneparser_training.teaching.photos import Photo, PhotoLoader, labels_of
from sceneparser_training.teaching.refining import thumbnail, train_refiner

log = logging.getLogger(__name__)

FOUND_ALREADY = 0.7  # recall from which an object needs no new head
NET_PHOTOGRAPHS = 60  # the least for a BoxNet, in all
NET_EACH = 10  # and of each of its objects
MAX_NET_PHOTOGRAPHS = 400  # that a BoxNet is trained on
MAX_FEW_SHOT_PHOTOGRAPHS = 40  # photographs of an object that is taught without one
_MAX_VIEWS = 1400  # augmented copies, in all
_MAX_AUGMENTATIONS = 12  # and of each photograph
_MAX_PART_PHOTOGRAPHS = 60  # photographs of one object whose parts are learned


class Trainer:
    """Changes `known`. Heads that the photographs do not concern stay exactly as they are."""

    def __init__(
        self, known: TaughtModel, examples: Sequence[Example], loader: PhotoLoader, folds: int
    ) -> None:
        self._known = known
        self._examples = examples
        self._loader = loader
        self._folds = folds
        self.scores: dict[str, dict[str, Any]] = {}
        self._boxed: dict[str, list[Example]] = defaultdict(list)
        for example in examples:
            for name in dict.fromkeys(name for name, label in labels_of(example) if label.boxed):
                self._boxed[name].append(example)

    def teach(self, names: Names) -> None:
        known = self._known
        if not len(known.other_patches):
            known.other_patches, known.other_wholes = few_shot.background_features(
                self._loader, self._examples
            )
        new = [name for name in sorted(self._boxed) if not self._is_found(name)]
        net_objects = [name for name in new if len(self._boxed[name]) >= NET_EACH]
        if len({e.image for name in net_objects for e in self._boxed[name]}) < NET_PHOTOGRAPHS:
            net_objects = []
        if net_objects:
            self._train_net(net_objects)
        for name in new:
            if name not in net_objects:
                self._fit_few_shot(name)
        self._fit_parts(net_objects, names)
        self._add_names(names)

    def _report(
        self, name: str, part: str, photographs: int, measure: str, score: float | None
    ) -> None:
        key = f"{name} > {part}" if part else name
        self.scores[key] = {"photographs": photographs, "measure": measure, "score": score}

    def _subsample(self, examples: Sequence[Example], most: int, what: str = "") -> list[Example]:
        if len(examples) <= most:
            return list(examples)
        if what:
            log.info("%s: using %d of %d photographs", what, most, len(examples))
        return random.Random(0).sample(examples, most)

    def _is_found(self, name: str) -> bool:
        if name not in self._known.manifest.vocabulary():
            return False
        hits = []
        examples = self._subsample(self._boxed[name], 12)
        for photo in self._loader.photos(examples, f"looking for {name}"):
            found = detect_objects(self._known, photo, {name})
            boxes = [label.object_bbox for other, label in photo.labels if other == name]
            hits += [any(iou(box, d.box) >= 0.5 for d in found) for box in boxes]
        recall = sum(hits) / len(hits)
        self._report(name, "", len(self._boxed[name]), "known: recall", recall)
        return recall >= FOUND_ALREADY

    def _fit_few_shot(self, name: str) -> None:
        known = self._known
        examples = self._subsample(self._boxed[name], MAX_FEW_SHOT_PHOTOGRAPHS, name)
        support = [
            few_shot.support_image(photo, name) for photo in self._loader.photos(examples, name)
        ]
        spot, look = few_shot.fit_few_shot(support, known)
        kept = [row for row, other in enumerate(known.manifest.shown) if other != name]
        known.manifest.shown = [*(known.manifest.shown[row] for row in kept), name]
        known.spots = Heads.joined([known.spots.only(kept), spot])
        known.looks = Heads.joined([known.looks.only(kept), look])
        score = few_shot.cross_validate(name, support, known, self._folds)
        self._report(name, "", len(examples), "box F1", score)

    def _train_net(self, objects: list[str]) -> None:
        loader = self._loader
        holding = {e.source: e for name in objects for e in self._boxed[name]}
        examples = self._subsample(list(holding.values()), MAX_NET_PHOTOGRAPHS, ", ".join(objects))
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
        onto = augmentation.pca_projections(
            [Photo(e, loader) for e in self._subsample(examples, 32)]
        )
        turns = range(min(_MAX_VIEWS // len(examples), _MAX_AUGMENTATIONS))
        copies = [
            augmentation.augment(p, n, described, onto)
            for p in loader.photos(examples, "reading")
            for n in turns
        ]
        # Photographs of other things teach it not to see its objects everywhere.
        others = [
            e
            for e in self._examples
            if not any(related(a, b) for a, _ in labels_of(e) for b in objects)
        ]
        others = self._subsample(others, len(copies) // 10)
        copies += [
            augmentation.augment(p, 0, described, onto) for p in loader.photos(others, "reading")
        ]
        scores = nets.cross_validate(copies, described, loader.networks, self._folds)
        net = nets.train(copies, described, loader.networks)
        self._refine(net, objects, examples)
        self._known.nets.append(nets.fold_in_projections(net, onto))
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
        images = [thumbnail(photo.image) for photo in self._loader.photos(examples, "edges")]
        for level, (boxes, jitter) in enumerate(levels):
            count = sum(map(len, boxes))
            device = self._loader.networks.device
            net.refiners[level] = train_refiner(
                zip(images, boxes, strict=True), count, jitter, device
            )

    def _part_samples(self, net_objects: list[str]) -> list[parts.PartSample]:
        chosen: dict[str, list[Example]] = defaultdict(list)
        for example in self._examples:
            names = {
                name
                for name, label in labels_of(example)
                if label.parts and not (label.boxed and name in net_objects)
            }
            for name in names:
                chosen[name].append(example)
        wanted = {
            (e.source, name)
            for name, examples in chosen.items()
            for e in self._subsample(examples, _MAX_PART_PHOTOGRAPHS, f"parts of {name}")
        }
        sources = {source for source, _ in wanted}
        examples = [example for example in self._examples if example.source in sources]
        found: list[parts.PartSample] = []
        for photo in self._loader.photos(examples, "parts"):
            for name, label in photo.labels:
                if label.parts and (photo.example.source, name) in wanted:
                    found += parts.part_samples(photo, name, label)
        return found

    def _fit_parts(self, net_objects: list[str], names: Names) -> None:
        known = self._known
        manifest = self._known.manifest
        new = self._part_samples(net_objects)
        seen = parts.replay_samples(known) + new
        fitted = {
            (h.object, h.part): (h, known.parts.only([row])) for row, h in enumerate(manifest.parts)
        }
        groups = defaultdict(list)
        for sample in seen:
            groups[sample.head.object, sample.head.part].append(sample)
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
                    head.action = action
                    head.also = []
                fitted[name, part] = head, parts.fit_part(head, seen)
                if name != ANY:
                    score = parts.cross_validate(head, seen, self._folds)
                    self._report(name, part, head.photographs, "point on it", score)
        manifest.parts = [head for _, (head, _) in sorted(fitted.items())]
        known.parts = Heads.joined([heads for _, (_, heads) in sorted(fitted.items())])

    def _add_names(self, names: Names) -> None:
        """Objects whose boxes nobody drew are left to SigLIP."""
        known = self._known
        manifest = self._known.manifest
        for name, wanted in names.parts().items():
            own = {head.part for head in manifest.parts if head.object == name}
            for part, action in wanted.items():
                if part not in own and not manifest.lent(part, action):
                    raise InputError(f"{name}: no photograph has ever shown a {part!r}; label one")
                if part not in own:
                    manifest.borrowed.setdefault(name, {})[part] = action
        unboxed = {name for e in self._examples for name, label in labels_of(e) if not label.boxed}
        by_text = (unboxed | set(names.parts())) - COCO - set(manifest.shown)
        manifest.named = sorted({*manifest.named, *by_text})
        if not manifest.named:
            return
        listed = [*sorted(COCO), *manifest.named, *map(plain, names.others)]
        fresh = [name for name in dict.fromkeys(listed) if name not in manifest.names]
        if fresh:
            manifest.names += fresh
            known.texts = torch.cat(
                [known.texts, self._loader.networks.embedder.embed_names(fresh)]
            )
