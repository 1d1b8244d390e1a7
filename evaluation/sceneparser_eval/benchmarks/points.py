"""Point in mask, on AGD20K and on InstructPart."""

import argparse
from collections.abc import Callable, Sequence
from typing import Any

from sceneparser_eval.datasets.instructpart import PartRow
from sceneparser_eval.datasets.lines import read_lines
from sceneparser_eval.datasets.masks import Mask, in_mask, read_region
from sceneparser_eval.datasets.paths import Paths
from sceneparser_eval.inference import Sample
from sceneparser_eval.journal import Entry
from sceneparser_eval.metrics import IOU, ratio
from sceneparser_eval.output import show
from sceneparser_eval.runner import run_samples
from sceneparser_ros.core.boxes import iou
from sceneparser_ros.core.errors import InputError
from sceneparser_ros.core.hierarchy import Affordance, Part, Scene
from sceneparser_ros.core.synonyms import action_name, plain
from sceneparser_ros.protocol.placeholders import without_placeholders
from sceneparser_ros.sensors.images import IMAGE_SUFFIXES

Spot = tuple[Part, Affordance]


def _best(entry: Entry, fits: Callable[[Part, Affordance], bool]) -> Spot | None:
    chains = Scene(objects=without_placeholders(entry.answers[0].objects)).chains()
    scored = [(o.score * p.score * a.score, (p, a)) for o, p, a in chains if fits(p, a)]
    return max(scored, key=lambda pair: pair[0])[1] if scored else None


def _for_action(entry: Entry, action: str) -> Spot | None:
    exact = _best(entry, lambda _, a: plain(a.action) == plain(action))
    return exact or _best(entry, lambda _, a: action_name(a.action) == action_name(action))


def _for_part(entry: Entry, name: str) -> Spot | None:
    return _best(entry, lambda part, _: plain(part.part_name) == plain(name))


def _hits(spot: Spot | None, entry: Entry, mask: Mask) -> bool:
    if spot is None or entry.size is None:
        return False
    (x, y), (width, height) = spot[1].point, entry.size
    return in_mask((x * mask.shape[1] / width, y * mask.shape[0] / height), mask)


def _shares(rows: Sequence[dict[str, bool]]) -> dict[str, Any]:
    shares = {key: ratio(sum(row[key] for row in rows), len(rows)) for key in rows[0]}
    return {"samples": len(rows)} | shares


def agd20k_command(arguments: argparse.Namespace) -> int:
    root, cases, unlabelled = arguments.folder, [], 0
    for split in ("Seen", "Unseen"):
        images = sorted((root / split / "testset/egocentric").glob("*/*/[!.]*"))
        for image in [i for i in images if i.suffix.lower() in IMAGE_SUFFIXES][: arguments.limit]:
            action, name = image.parts[-3:-1]
            heat = image.parents[3] / "GT" / action / name / f"{image.stem}.png"
            if heat.exists() and read_region(heat).any():
                cases.append((split, action, heat, Sample(image, [plain(name)])))
            else:
                unlabelled += 1
    if not cases:
        raise InputError(f"{root}: no Seen/testset/egocentric/ACTION/OBJECT/*.jpg with a heat map")
    run = run_samples([case[-1] for case in cases], "agd20k", arguments)
    if run is None:
        return 0
    rows: dict[str, list[dict[str, bool]]] = {}
    for (split, action, heat, _), entry in zip(cases, run.entries, strict=True):
        mask, asked = read_region(heat, arguments.threshold), _for_action(entry, action)
        anyhow = asked or _best(entry, lambda *_: True)
        row = {"by_action": _hits(asked, entry, mask), "any_action": _hits(anyhow, entry, mask)}
        rows.setdefault(split.lower(), []).append(row)
    result = {split: _shares(found) for split, found in rows.items()}
    show(result | {"without_mask": unlabelled, "questions": run.statuses()}, arguments.json)
    return run.exit_status()


def instructpart_command(arguments: argparse.Namespace) -> int:
    labels = list(read_lines(arguments.annotations, PartRow))[: arguments.limit]
    paths = Paths.of(arguments.annotations, arguments.root)
    samples = [Sample(paths.find(label.image_path), [label.object]) for label in labels]
    run = run_samples(samples, "instructpart", arguments)
    if run is None:
        return 0
    rows = []
    for label, entry in zip(labels, run.entries, strict=True):
        mask, named = read_region(paths.find(label.mask_path)), _for_part(entry, label.part)
        boxed = named and label.part_bbox and iou(named[0].bbox, label.part_bbox) >= IOU
        rows.append(
            {
                "by_part": _hits(named, entry, mask),
                "by_action": _hits(_for_action(entry, label.action), entry, mask),
                "part_box": bool(boxed),
            }
        )
    show({"instructpart": _shares(rows), "questions": run.statuses()}, arguments.json)
    return run.exit_status()
