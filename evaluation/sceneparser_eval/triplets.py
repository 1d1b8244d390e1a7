"""Flat triplets as a hierarchy."""

from collections.abc import Iterable

from sceneparser_eval.rows import Affordance, Object, Part, Triplet
from sceneparser_ros.core.hierarchy import Box, Point

_Boxed = tuple[str | None, Box | None]


def nest(triplets: Iterable[Triplet]) -> list[Object]:
    """Group by object name and box, then by part name and box. Repeated affordances count once."""
    tree: dict[_Boxed, dict[_Boxed, dict[tuple[str, Point | None], None]]] = {}
    for triplet in triplets:
        parts = tree.setdefault((triplet.object, triplet.object_bbox), {})
        if triplet.part is not None:
            affordances = parts.setdefault((triplet.part, triplet.part_bbox), {})
            if triplet.action is not None:
                affordances[triplet.action, triplet.point] = None
    return [
        Object(
            *item, [Part(*part, [Affordance(*a) for a in found]) for part, found in parts.items()]
        )
        for item, parts in tree.items()
    ]
