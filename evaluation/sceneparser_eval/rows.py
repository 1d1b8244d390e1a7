"""A line of the authors' `answer.jsonl`: the truth and a prediction for one question, in pixels.

These are msgspec structs and not `hierarchy` models because the format allows nulls everywhere,
and because reading them is most of the time that scoring takes.
"""

from collections.abc import Callable, Iterable

import msgspec

from sceneparser_eval.datasets.annotations import ObjectLabel
from sceneparser_ros.core import hierarchy
from sceneparser_ros.core.hierarchy import Box, Point


class Affordance(msgspec.Struct, omit_defaults=True, gc=False):
    action: str | None = None
    point: Point | None = None
    # In the truth only:
    affordance_bbox: Box | None = None
    mask_path: str | None = None
    points: msgspec.Raw = msgspec.Raw(b"null")  # kept for the authors' tools; never scored


class Part(msgspec.Struct, rename={"name": "part_name"}, omit_defaults=True, gc=False):
    name: str | None = None
    bbox: Box | None = None
    affordances: list[Affordance] | None = None
    is_pseudo_part: bool | None = None


class Object(msgspec.Struct, gc=False):
    name: str | None = None
    bbox: Box | None = None
    parts: list[Part] | None = None
    affordances: list[Affordance] | None = []  # empty except in the object-and-point ablation
    has_part: bool | None = None
    has_affordance: bool | None = None


class Triplet(msgspec.Struct, gc=False):
    object: str | None
    object_bbox: Box | None
    part: str | None = None
    part_bbox: Box | None = None
    action: str | None = None
    point: Point | None = None


class Tree(msgspec.Struct, omit_defaults=True, gc=False):
    objects: list[Object] | None = None
    # What the ablations predict instead:
    triplets: list[Triplet] | None = None
    affordances: list[Affordance] | None = None


class Row(msgspec.Struct, gc=False):
    gt: Tree
    extracted_predictions: Tree | None
    image_path: str | None = None
    category: str | None = None  # the target, at object level
    # Our own keys, which the authors' scorer ignores:
    status: str = "ok"
    error: str | None = None
    model: str | None = None


class WrittenRow(Row, gc=False):
    """With the keys that the authors write and nobody scores."""

    question: str = ""
    raw_response: str = ""
    task_name: str = "sceneparser_structured_parsing"
    dataset_name: str = "SceneParserStructured"


def true_tree(labels: Iterable[ObjectLabel], find_mask: Callable[[str], str] = str) -> Tree:
    """Parts need a name and a box; affordances an action, and a box or points."""
    objects = []
    for label in labels:
        parts = []
        for part in label.parts or ():
            affordances = [
                Affordance(
                    a.action,
                    a.sampled_points[0] if a.sampled_points else None,
                    a.affordance_bbox,
                    a.mask_path and find_mask(a.mask_path),
                    msgspec.Raw(msgspec.json.encode(a.sampled_points or [])),
                )
                for a in part.affordances or ()
                if a.action and (a.affordance_bbox or a.sampled_points)
            ]
            if part.part_name and part.part_bbox:
                parts.append(Part(part.part_name, part.part_bbox, affordances))
        acts = any(part.affordances for part in parts)
        objects.append(Object(label.phrase, label.object_bbox, parts, [], bool(parts), acts))
    return Tree(objects)


def predicted_tree(objects: Iterable[hierarchy.Object]) -> Tree:
    def part(p: hierarchy.Part) -> Part:
        return Part(p.part_name, p.bbox, [Affordance(a.action, a.point) for a in p.affordances])

    return Tree([Object(item.name, item.bbox, [part(p) for p in item.parts]) for item in objects])
