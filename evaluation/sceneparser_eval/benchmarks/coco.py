"""`sceneparser-eval coco`: object boxes against a COCO instances file."""

import argparse
from collections import Counter, defaultdict
from collections.abc import Sequence
from functools import cache
from typing import Any

from sceneparser_eval.datasets.coco import read_coco, subset_name
from sceneparser_eval.datasets.shapes import Shape
from sceneparser_eval.inference import Sample
from sceneparser_eval.metrics import IOU, STRICT_IOU, f1_summary
from sceneparser_eval.output import show
from sceneparser_eval.runner import run_samples
from sceneparser_ros.core.boxes import area, intersection, iou
from sceneparser_ros.core.hierarchy import Object
from sceneparser_ros.core.synonyms import matching_objects

MAX_DETECTIONS = 100  # of one category in one image


def match(truth: Sequence[Shape], found: Sequence[Object], threshold: float) -> Counter[str]:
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


def coco_command(arguments: argparse.Namespace) -> int:
    source = arguments.instances
    dataset = read_coco(source)
    images = dataset.images[: arguments.limit]
    # As published: annotations/instances_val2017.json beside val2017/.
    folder = arguments.root or source.absolute().parents[1] / subset_name(source)
    samples = []
    for image in images:
        questions: list[str | None] = [None]
        if arguments.level == "object":
            questions = [*sorted({shape.label for shape in image.shapes})]
        samples.append(Sample(folder / image.file_name, questions))
    run = run_samples(samples, f"coco-{arguments.level}", arguments)
    if run is None:
        return 0
    category = cache(lambda name: next(iter(matching_objects(name, dataset.categories)), None))
    totals: dict[float, Counter[str]] = {IOU: Counter(), STRICT_IOU: Counter()}
    other_names = 0
    for image, entry in zip(images, run.entries, strict=True):
        found: dict[str | None, list[Object]] = defaultdict(list)
        for answer in entry.answers:
            for item in answer.objects:
                found[category(item.name)].append(item)
        other_names += len(found.pop(None, []))
        for name in {shape.label for shape in image.shapes} | found.keys():
            truth = [shape for shape in image.shapes if shape.label == name]
            for threshold, total in totals.items():
                total += match(truth, found[name], threshold)
    result: dict[str, Any] = {
        f"IoU_{threshold}": f1_summary(total["tp"], total["fp"], total["fn"])
        for threshold, total in totals.items()
    }
    show(result | {"other_names": other_names, "questions": run.statuses()}, arguments.json)
    return run.exit_status()
