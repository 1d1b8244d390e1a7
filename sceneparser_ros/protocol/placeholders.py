"""Structural completion: stand-in children that keep every training tree three levels deep."""

from sceneparser_ros.core.boxes import centre
from sceneparser_ros.core.hierarchy import Affordance, Object, Part

PART = "__placeholder_part__"
ACTION = "__none__"  # as trained; the paper prints __placeholder_action__

# What the benchmark's scorer filters.
SCORED_PARTS = frozenset({PART})
SCORED_ACTIONS = frozenset({ACTION, "__placeholder_action__"})
# Every spelling that annotations use, and so every one that a model may have learned.
PARTS = SCORED_PARTS | {"placeholder_part", "placeholder part"}
ACTIONS = SCORED_ACTIONS | {"none", "null", ""}


def normalise(label: str | None) -> str:
    return label.strip().lower() if label else ""


def with_placeholders(objects: list[Object]) -> list[Object]:
    """A copy in which every object has a part and every part an affordance."""
    objects = [item.model_copy(deep=True) for item in objects]
    for item in objects:
        item.parts = item.parts or [Part(part_name=PART, bbox=item.bbox)]
        for part in item.parts:
            if not part.affordances:
                part.affordances = [Affordance(action=ACTION, point=centre(part.bbox))]
    return objects


def without_placeholders(objects: list[Object]) -> list[Object]:
    def real(part: Part) -> Part:
        kept = [a for a in part.affordances if normalise(a.action) not in ACTIONS]
        return part.model_copy(update={"affordances": kept})

    return [
        item.model_copy(
            update={"parts": [real(p) for p in item.parts if normalise(p.part_name) not in PARTS]}
        )
        for item in objects
    ]
