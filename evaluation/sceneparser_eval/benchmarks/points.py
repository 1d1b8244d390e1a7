"""Point in mask, on AGD20K and on InstructPart."""

import argparse
from collections.abc import Callable, Sequence
from typing import Any, NamedTuple

from sceneparser_eval.datasets.agd20k import read_agd20k
from sceneparser_eval.datasets.instructpart import read_instructpart
from sceneparser_eval.datasets.masks import Mask, in_mask, read_region
from sceneparser_eval.inference import Sample
from sceneparser_eval.journal import Entry
from sceneparser_eval.metrics import IOU, ratio
from sceneparser_eval.output import show
from sceneparser_eval.runner import run_samples
from sceneparser_ros.core.boxes import iou
from sceneparser_ros.core.hierarchy import Affordance, Part, Scene
from sceneparser_ros.core.synonyms import action_name, plain
from sceneparser_ros.protocol.placeholders import without_placeholders


class Prediction(NamedTuple):
    part: Part
    affordance: Affordance
    score: float  # of the whole chain


def _best(entry: Entry, fits: Callable[[Part, Affordance], bool]) -> Prediction | None:
    scene = Scene(objects=without_placeholders(entry.answers[0].objects))
    candidates = [
        Prediction(part, affordance, item.score * part.score * affordance.score)
        for item, part, affordance in scene.chains()
        if fits(part, affordance)
    ]
    return max(candidates, key=lambda candidate: candidate.score, default=None)


def _for_action(entry: Entry, action: str) -> Prediction | None:
    exact = _best(entry, lambda _, a: plain(a.action) == plain(action))
    return exact or _best(entry, lambda _, a: action_name(a.action) == action_name(action))


def _for_part(entry: Entry, name: str) -> Prediction | None:
    return _best(entry, lambda part, _: plain(part.part_name) == plain(name))


def _hits(prediction: Prediction | None, entry: Entry, mask: Mask) -> bool:
    """The mask may be of another size than the image."""
    if prediction is None or entry.size is None:
        return False
    x, y = prediction.affordance.point
    width, height = entry.size
    return in_mask((x * mask.shape[1] / width, y * mask.shape[0] / height), mask)


def _shares(rows: Sequence[dict[str, bool]]) -> dict[str, Any]:
    shares = {key: ratio(sum(row[key] for row in rows), len(rows)) for key in rows[0]}
    return {"samples": len(rows)} | shares


def agd20k_command(arguments: argparse.Namespace) -> int:
    dataset = read_agd20k(arguments.folder, arguments.limit)
    samples = [Sample(label.image, [plain(label.object)]) for label in dataset.rows]
    run = run_samples(samples, "agd20k", arguments)
    if run is None:
        return 0
    rows: dict[str, list[dict[str, bool]]] = {}
    for label, entry in zip(dataset.rows, run.entries, strict=True):
        mask = read_region(label.heat_map, arguments.threshold)
        by_action = _for_action(entry, label.action)
        any_action = by_action or _best(entry, lambda *_: True)
        row = {
            "by_action": _hits(by_action, entry, mask),
            "any_action": _hits(any_action, entry, mask),
        }
        rows.setdefault(label.split.lower(), []).append(row)
    result = {split: _shares(found) for split, found in rows.items()}
    show(result | {"without_mask": dataset.unlabelled, "questions": run.statuses()}, arguments.json)
    return run.exit_status()


def instructpart_command(arguments: argparse.Namespace) -> int:
    examples = list(read_instructpart(arguments.annotations, arguments.root))[: arguments.limit]
    samples = [Sample(example.image, [example.row.object]) for example in examples]
    run = run_samples(samples, "instructpart", arguments)
    if run is None:
        return 0
    rows = []
    for example, entry in zip(examples, run.entries, strict=True):
        label = example.row
        mask = read_region(example.mask)
        named = _for_part(entry, label.part)
        boxed = named and label.part_bbox and iou(named.part.bbox, label.part_bbox) >= IOU
        rows.append(
            {
                "by_part": _hits(named, entry, mask),
                "by_action": _hits(_for_action(entry, label.action), entry, mask),
                "part_box": bool(boxed),
            }
        )
    show({"instructpart": _shares(rows), "questions": run.statuses()}, arguments.json)
    return run.exit_status()
