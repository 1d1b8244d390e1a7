"""`sceneparser-eval coco`: object boxes against a COCO instances file."""

import argparse
from collections import Counter, defaultdict
from collections.abc import Sequence
from functools import cache
from pathlib import Path
from typing import Any, NamedTuple

import msgspec

from sceneparser_eval.datasets.lines import read_document
from sceneparser_eval.inference import Sample
from sceneparser_eval.metrics import IOU, STRICT_IOU, f1_summary
from sceneparser_eval.output import show
from sceneparser_eval.runner import run_samples
from sceneparser_ros.core.boxes import area, intersection, iou
from sceneparser_ros.core.errors import InputError
from sceneparser_ros.core.hierarchy import Box, Object
from sceneparser_ros.core.synonyms import matching_objects

MAX_DETECTIONS = 100  # of one category in one image


class _Image(msgspec.Struct):
    id: int
    file_name: str


class _Instance(msgspec.Struct):
    image_id: int
    category_id: int
    bbox: Box  # x, y, width, height
    iscrowd: int | bool = 0


class _Category(msgspec.Struct):
    id: int
    name: str


class _Instances(msgspec.Struct):
    images: list[_Image]
    annotations: list[_Instance]
    categories: list[_Category]


class Truth(NamedTuple):
    box: Box
    crowd: bool


def match(truth: Sequence[Truth], found: Sequence[Object], threshold: float) -> Counter[str]:
    """Counts for one category in one image. The surest detections choose first.

    A crowd is never missed, and a detection that lies in one is neither right nor wrong.
    """
    free = [true.box for true in reversed(truth) if not true.crowd]  # ties go to the last
    crowds = [true.box for true in truth if true.crowd]
    counts: Counter[str] = Counter()
    for item in sorted(found, key=lambda item: -item.score)[:MAX_DETECTIONS]:
        box = item.bbox
        best = max(free, key=lambda true: iou(true, box), default=None)
        if best and iou(best, box) >= threshold:
            free.remove(best)
            counts["tp"] += 1
        elif not any(intersection(box, crowd) >= threshold * area(box) for crowd in crowds):
            counts["fp"] += 1
    counts["fn"] = len(free)
    return counts


def _read(path: Path) -> tuple[list[_Image], list[str], dict[int, dict[str, list[Truth]]]]:
    data = read_document(path, _Instances, "a COCO instances file")
    names = {category.id: category.name for category in data.categories}
    truth: dict[int, dict[str, list[Truth]]] = defaultdict(lambda: defaultdict(list))
    for instance in data.annotations:
        if instance.category_id not in names:
            raise InputError(f"{path}: category_id {instance.category_id} is not in `categories`")
        x, y, width, height = instance.bbox
        true = Truth((x, y, x + width, y + height), bool(instance.iscrowd))
        truth[instance.image_id][names[instance.category_id]].append(true)
    return data.images, list(names.values()), truth


def coco_command(arguments: argparse.Namespace) -> int:
    source, by_name = arguments.instances, arguments.level == "object"
    images, names, truth = _read(source)
    images = images[: arguments.limit]
    # As published: annotations/instances_val2017.json beside val2017/.
    folder = arguments.root or source.absolute().parents[1] / source.stem.rpartition("_")[2]
    samples = [
        Sample(folder / image.file_name, [*sorted(truth[image.id])] if by_name else [None])
        for image in images
    ]
    run = run_samples(samples, f"coco-{arguments.level}", arguments)
    if run is None:
        return 0
    category = cache(lambda name: next(iter(matching_objects(name, names)), None))
    totals: dict[float, Counter[str]] = {IOU: Counter(), STRICT_IOU: Counter()}
    foreign = 0
    for image, entry in zip(images, run.entries, strict=True):
        found: dict[str | None, list[Object]] = defaultdict(list)
        for item in (item for answer in entry.answers for item in answer.objects):
            found[category(item.name)].append(item)
        foreign += len(found.pop(None, []))
        for name in {*truth[image.id], *map(str, found)}:
            for threshold, total in totals.items():
                total += match(truth[image.id][name], found[name], threshold)
    result: dict[str, Any] = {
        f"IoU_{threshold}": f1_summary(total["tp"], total["fp"], total["fn"])
        for threshold, total in totals.items()
    }
    show(result | {"other_names": foreign, "questions": run.statuses()}, arguments.json)
    return run.exit_status()
