"""Trees to answer text and back."""

import json
from collections.abc import Callable, Hashable, Iterable, Iterator
from itertools import repeat
from typing import Any

from pydantic_core import from_json

from sceneparser_ros.core.arrays import Size
from sceneparser_ros.core.errors import InputError
from sceneparser_ros.core.hierarchy import Affordance, Object, Part
from sceneparser_ros.protocol.coordinates import (
    BINS,
    Bins,
    dequantise,
    quantise,
    read_bins,
    write_bins,
)
from sceneparser_ros.protocol.grammar import HIERARCHY, ROOT, Grammar, Node
from sceneparser_ros.protocol.placeholders import normalise


def write_nodes(nodes: Iterable[Node], grammar: Grammar = HIERARCHY) -> str:
    text = ""
    before = ROOT
    for depth, label, bins in nodes:
        text += grammar.lead(before, depth, label) + (f'"{write_bins(bins)}"' if bins else "null")
        before = depth
    return text + grammar.between(before, ROOT)


def is_whole(text: str) -> bool:
    """Whether the answer's JSON is complete."""
    try:
        json.JSONDecoder().raw_decode(text, text.index("{"))
    except (ValueError, RecursionError):
        return False
    return True


def read_nodes(
    text: str, grammar: Grammar = HIERARCHY, place: Callable[[object], Bins] = read_bins
) -> list[Node]:
    """The nodes of an answer, which may be cut off or have prose or a code fence around it.

    A node that is unfinished or malformed has no bins.
    """
    try:
        answer = from_json(text[text.index("{") :].encode(), allow_partial=True)
    except ValueError:
        raise InputError(f"the answer is not JSON: {text[:60]!r}") from None
    if not isinstance(answer.get(grammar.levels[0].list_key), list):
        raise InputError(f'the answer has no "{grammar.levels[0].list_key}" list: {text[:60]!r}')

    def children(parent: dict[str, Any], depth: int) -> Iterator[Node]:
        level = grammar.levels[depth]
        records = parent.get(level.list_key) if level.list_key else [parent]
        for record in records if isinstance(records, list) else []:
            label = record.get(level.label_key) if isinstance(record, dict) else None
            if not isinstance(label, str) or not label:
                yield Node(depth, "", None)
                continue
            bins = place(record.get(level.place_key))
            yield Node(depth, label, bins if len(bins) == level.coordinates else None)
            if depth + 1 < len(grammar.levels):
                yield from children(record, depth + 1)

    return list(children(answer, 0))


def to_nodes(objects: Iterable[Object], size: Size) -> list[Node]:
    """A tree as checkpoints are trained to write it: quantised, sorted, without duplicates."""

    def box(pixels: tuple[float, ...]) -> Bins | None:
        x1, y1, x2, y2 = bins = quantise(pixels, size)
        return bins if x1 <= x2 and y1 <= y2 else None

    def part_nodes(part: Part) -> list[Node]:
        points = ([Node(2, a.action, quantise(a.point, size))] for a in part.affordances)
        return [Node(1, part.part_name, box(part.bbox)), *_distinct(points)]

    def object_nodes(item: Object) -> list[Node]:
        parts = (part_nodes(part) for part in item.parts if box(part.bbox))
        return [Node(0, item.name, box(item.bbox)), *_distinct(parts, compare=1)]

    trees = sorted(
        map(object_nodes, objects),
        key=lambda tree: (tree[0].bins[0] if tree[0].bins else BINS, normalise(tree[0].label)),
    )
    return _distinct(trees)


def _distinct(trees: Iterable[list[Node]], compare: int | None = None) -> list[Node]:
    """Join named subtrees, dropping each whose first `compare` nodes repeat an earlier one's."""
    first: dict[Hashable, list[Node]] = {}
    for tree in trees:
        if normalise(tree[0].label):
            first.setdefault(tuple((normalise(n.label), n.bins) for n in tree[:compare]), tree)
    return [node for tree in first.values() for node in tree]


def to_objects(
    nodes: Iterable[Node], size: Size, scores: Iterable[float] | None = None
) -> list[Object]:
    """The tree in pixels. `scores` has one for each node with bins; the tree ends where they do.

    A node with no place, or with an empty or inverted box, is dropped with its children.
    """
    objects: list[Object] = []
    remaining = repeat(1.0) if scores is None else iter(scores)
    deepest = 0  # nodes below this depth have lost their parent
    for depth, label, bins in nodes:
        score = next(remaining, None) if bins else 0.0
        if score is None:
            break
        if depth > deepest:
            continue
        if not bins or (depth < 2 and not (bins[0] < bins[2] and bins[1] < bins[3])):
            deepest = depth
            continue
        deepest = depth + 1
        place: Any = dequantise(bins, size)
        if depth == 0:
            objects.append(Object(name=label, score=score, bbox=place))
        elif depth == 1:
            objects[-1].parts.append(Part(part_name=label, score=score, bbox=place))
        else:
            affordance = Affordance(action=label, score=score, point=place)
            objects[-1].parts[-1].affordances.append(affordance)
    return objects


def write_answer(objects: Iterable[Object], size: Size) -> str:
    return write_nodes(to_nodes(objects, size))


def read_answer(text: str, size: Size) -> list[Object]:
    """The tree that an answer describes, placeholders included."""
    return to_objects(read_nodes(text), size)
