"""Measures the built-in parser on labelled photographs, through the same calls as `parse`.

Usage: measure_builtin.py DATA MODEL MEASURE...
DATA holds instructpart/, doors/ and coco/, each with dev.jsonl. The measures are in MEASURES.
"""

import json
import random
import sys
import tempfile
import time
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import msgspec
import numpy as np
import torch
from PIL import Image

import sceneparser_ros
from sceneparser_eval.datasets.annotations import (
    AffordanceLabel,
    Annotation,
    ObjectLabel,
    PartLabel,
    as_object,
)
from sceneparser_eval.datasets.instructpart import PartRow
from sceneparser_eval.datasets.lines import read_lines
from sceneparser_eval.datasets.masks import in_mask, read_mask
from sceneparser_eval.matching import Rules
from sceneparser_eval.metrics import score
from sceneparser_eval.rows import Row, predicted_tree, true_tree
from sceneparser_eval.speed import builtin
from sceneparser_ros import InputError, Object, Parser
from sceneparser_ros.core.boxes import intersection, iou
from sceneparser_ros.core.config import ModelConfig
from sceneparser_ros.core.synonyms import object_name, related
from sceneparser_ros.models.coco import COCO
from sceneparser_ros.parsers import verification
from sceneparser_ros.sensors.images import read_image
from sceneparser_training.cli import main as train

DATA = Path(sys.argv[1]).absolute()
MODEL = sys.argv[2]
PARTS = DATA / "instructpart"
DOORS = {"cabinet door", "refrigerator door", "door"}
ROWS = list(read_lines(PARTS / "dev.jsonl", PartRow))


def photographs(name: str) -> list[tuple[Path, Annotation]]:
    return [
        (DATA / name / a.image_path, a) for a in read_lines(DATA / name / "dev.jsonl", Annotation)
    ]


def found(parser: Parser, path: Path, *targets: str) -> list[Object]:
    try:
        return parser.parse(read_image(path), targets).objects
    except InputError:
        return []


def on_part(row: PartRow, objects: Sequence[Object], name: str) -> tuple[bool, bool]:
    """Whether the surest part of that name has its point in the mask, and its box on it."""
    parts = [
        (o.score * p.score, p)
        for o in objects
        for p in o.parts
        if p.part_name == name and p.affordances
    ]
    if not parts:
        return False, False
    part = max(parts, key=lambda pair: pair[0])[1]
    mask = read_mask(PARTS / row.mask_path)
    return in_mask(part.affordances[0].point, mask), iou(part.bbox, row.part_bbox) >= 0.5


def f1s(
    pairs: Sequence[tuple[Annotation, Sequence[Object]]], names: Any = None
) -> dict[str, float]:
    rows = [
        Row(
            true_tree(truth.objects),
            predicted_tree(o for o in objects if not names or o.name in names),
        )
        for truth, objects in pairs
    ]
    return {
        level: round(result["f1"], 3) for level, result in list(score(rows, Rules()).items())[:3]
    }


def parts(parser: Parser) -> Any:
    marks = [
        on_part(row, found(parser, PARTS / row.image_path, row.object), row.part) for row in ROWS
    ]
    return dict(zip(("point", "box"), np.mean(marks, axis=0).round(3).tolist(), strict=True))


def absent(parser: Parser) -> Any:
    """For each photograph, any known name that is unrelated to those that it is labelled with."""
    rng = random.Random(0)
    hits = []
    names = sorted({object_name(row.object) for row in ROWS} | DOORS)
    for path in sorted({row.image_path for row in ROWS}):
        present = [row.object for row in ROWS if row.image_path == path]
        target = rng.choice([n for n in names if not any(related(n, other) for other in present)])
        hits.append(bool(found(parser, PARTS / path, target)))
    return round(float(np.mean(hits)), 3)


def scenes(parser: Parser) -> Any:
    results = {}
    for name, labelled in (("doors", DOORS), ("coco", COCO)):
        pairs = [(truth, found(parser, path)) for path, truth in photographs(name)]
        results[name] = {"its own names": f1s(pairs, labelled), "all names": f1s(pairs)}
    return results


def five(parser: Parser) -> Any:
    """Each object is taught under names that the parser has never had, from boxes alone."""
    teach = list(read_lines(PARTS / "teach.jsonl", PartRow))
    results = {}
    lines = []
    kinds = {
        "knife": "blade",
        "cup": "handle",
        "scissors": "handle",
        "wine glass": "stem",
        "bench": "seat",
        "chair": "seat",
    }
    for number, (name, part) in enumerate(kinds.items()):
        boxed = []
        for row in (r for r in teach if (r.object, r.part) == (name, part) and len(boxed) < 5):
            # The rows have no object boxes, so a detection stands in for a person's.
            objects = found(parser, PARTS / row.image_path, name)
            if len(objects) == 1 and intersection(objects[0].bbox, row.part_bbox):
                piece = PartLabel(
                    f"piece{number}", row.part_bbox, [AffordanceLabel("use", row.part_bbox)]
                )
                boxed.append(
                    Annotation(
                        str(PARTS / row.image_path),
                        [ObjectLabel(f"kind{number}", objects[0].bbox, [piece])],
                    )
                )
        lines += boxed
    with tempfile.TemporaryDirectory() as scratch:
        (file := Path(scratch, "five.jsonl")).write_bytes(
            msgspec.json.Encoder().encode_lines(lines)
        )
        start = time.perf_counter()
        train(["teach", str(file), "--base", MODEL, "--out", scratch])
        results["seconds"] = round(time.perf_counter() - start)
        taught = sceneparser_ros.load(scratch)
        every = []
        phantoms = []
    for number, (name, part) in enumerate(kinds.items()):
        rows = [row for row in ROWS if (row.object, row.part) == (name, part)]
        marks = [
            on_part(r, found(taught, PARTS / r.image_path, f"kind{number}"), f"piece{number}")[0]
            for r in rows
        ]
        others = random.Random(number).sample([row for row in ROWS if row.object != name], 15)
        phantoms += [bool(found(taught, PARTS / r.image_path, f"kind{number}")) for r in others]
        results[name] = f"{sum(marks)}/{len(marks)}"
        every = every + marks
    old = [(PARTS / row.image_path, row.object) for row in ROWS[::6]]
    same = np.mean([found(taught, *asked) == found(parser, *asked) for asked in old])
    return results | {
        "point": np.mean(every).round(3),
        "absent": np.mean(phantoms).round(3),
        "old unchanged": same,
    }


def speed(parser: Any) -> Any:
    """`sceneparser-eval speed --model builtin` on photographs, in each number format."""
    images = [read_image(path) for path in sorted(DATA.glob("tabletop_rgbd/*color.jpg"))]
    results = {}
    for dtype in ("bfloat16", "float32"):
        engines = builtin.load_engines(
            parser.folder, parser.networks.device, ModelConfig(dtype=dtype)
        )
        for case in builtin.TARGETS:
            ours, stock = builtin.compare(engines, images, case)
            results[f"{dtype} {case}"] = (
                f"{ours['p50_ms']:.0f} ms, stock {stock['p50_ms']:.0f}, {stock['times_ours']:.2f}x;"
                f" {ours['objects']:.1f} and {stock['objects']:.1f} objects"
            )
    return results


def check(parser: Any) -> Any:
    """True boxes with their own names, and with a name that nothing in the photograph has."""
    judge = verification.NameCheck(parser.networks.embedder, parser.taught.classifier)
    rng = random.Random(0)
    results = {}
    kept = {}
    for name in ("coco", "doors"):
        kept[name] = []
        for path, truth in photographs(name):
            wrong = [
                n
                for n in sorted(COCO | DOORS)
                if not any(related(n, o.phrase) for o in truth.objects)
            ]
            claims = [
                (n, o.object_bbox) for o in truth.objects for n in (o.phrase, rng.choice(wrong))
            ]
            kept[name] += judge(Image.fromarray(read_image(path)), claims)
    for name, probabilities in (kept | {"pooled": kept["coco"] + kept["doors"]}).items():
        true, false = (
            (np.reshape(probabilities, (-1, 2)) >= verification.LEAST_PROBABILITY)
            .mean(0)
            .round(3)
            .tolist()
        )
        results[name] = {"kept": true, "rejected": round(1 - false, 3)}
    image = Image.fromarray(read_image(path))
    start = time.perf_counter()
    for _ in range(10):
        judge(image, claims[:1])
    return results | {"ms a detection": round((time.perf_counter() - start) * 100)}


def labels(parser: Parser) -> Any:
    """The data engine's default models, told each set's names, against people's labels."""

    def label(paths: Sequence[Path], names: Sequence[str]) -> list[list[Object]]:
        with tempfile.TemporaryDirectory() as scratch:
            (file := Path(scratch, "names.yaml")).write_text(
                json.dumps({"objects": dict.fromkeys(names)})
            )
            train(
                ["label", *map(str, paths), "--names", str(file), "--out", f"{scratch}/out.jsonl"]
            )
            return [
                [*map(as_object, a.objects)]
                for a in read_lines(Path(scratch, "out.jsonl"), Annotation)
            ]

    doors = photographs("doors")[::4]
    coco = photographs("coco")
    results: dict[str, Any] = {
        name: f1s(list(zip([a for _, a in some], label([p for p, _ in some], names), strict=True)))
        for name, some, names in (("doors", doors, sorted(DOORS)), ("coco", coco, []))
    }
    rows = ROWS[::3]
    trees = label([PARTS / row.image_path for row in rows], [])
    marks = [
        on_part(row, [o for o in tree if o.name == object_name(row.object)], row.part)
        for row, tree in zip(rows, trees, strict=True)
    ]
    return results | {"instructpart point, box": np.mean(marks, axis=0).round(3).tolist()}


MEASURES = {f.__name__: f for f in (parts, absent, scenes, five, speed, check, labels)}

if __name__ == "__main__":
    torch.set_grad_enabled(False)
    loaded = sceneparser_ros.load(MODEL)
    for measure in sys.argv[3:]:
        print(measure, MEASURES[measure](loaded), flush=True)
