"""Pairing predicted objects, parts and points with true ones, as the benchmark's scorer does."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from functools import lru_cache
from typing import TypeVar

from sceneparser_eval.datasets.paths import Paths
from sceneparser_eval.rows import Affordance, Object, Part, Tree
from sceneparser_eval.triplets import nest
from sceneparser_ros.core.boxes import iou
from sceneparser_ros.core.hierarchy import Point
from sceneparser_ros.protocol import placeholders

Boxed = TypeVar("Boxed", Object, Part)

_normalise = lru_cache(maxsize=1 << 16)(placeholders.normalise)


@dataclass(frozen=True)
class Rules:
    level: str = "scene"  # or "object"
    drop_placeholder_parts: bool = True
    drop_placeholder_actions: bool = True
    paper: bool = False  # follow the paper's text where the scorer departs from it
    paths: Paths = field(default_factory=Paths)  # where masks are
    unreadable_masks: set[str] = field(default_factory=set)  # filled in while matching


def clean(tree: Tree | None, rules: Rules) -> list[Object]:
    """Normalise names and drop what is not scored, in place. No list of children stays None."""
    if tree is None:
        return []
    if not tree.objects:
        tree.objects = nest(tree.triplets or ())
    exact = rules.paper
    real_only = rules.drop_placeholder_parts
    for item in tree.objects:
        if rules.level == "scene" and not exact:
            item.name = _normalise(item.name)
        parts = []
        for part in item.parts or ():
            name = _normalise(part.name)
            if not (real_only and (part.is_pseudo_part or name == placeholders.PART)):
                part.name = part.name if exact else name
                part.affordances = scored_affordances(part.affordances, rules)
                parts.append(part)
        item.parts = parts
    return tree.objects


def scored_affordances(affordances: list[Affordance] | None, rules: Rules) -> list[Affordance]:
    unscored = placeholders.SCORED_ACTIONS if rules.drop_placeholder_actions else ()
    kept = []
    for affordance in affordances or ():
        action = _normalise(affordance.action)
        if action not in unscored and (affordance.action or rules.level != "scene"):
            if not rules.paper:
                affordance.action = action or " "  # stays named if it is cleaned again
            kept.append(affordance)
    return kept


def pair_boxes(
    truth: Sequence[Boxed] | None, predicted: Sequence[Boxed] | None, threshold: float
) -> list[tuple[Boxed, Boxed]]:
    """Each true node in turn claims the free prediction of its name that it overlaps most."""
    if not truth or not predicted:
        return []
    pairs = []
    free = list(predicted)
    for true in truth:
        best = -1
        most = 0.0
        name = true.name
        box = true.bbox
        for index, guess in enumerate(free):
            if guess.name == name and box and guess.bbox:
                overlap = iou(box, guess.bbox)
                if overlap > most:
                    best = index
                    most = overlap
        if most >= threshold:
            pairs.append((true, free.pop(best)))
    return pairs


def found_affordances(true: Part, predicted: Part, rules: Rules) -> list[Affordance]:
    """Each true affordance in turn claims the first free prediction that points into it."""
    found = []
    free = list(predicted.affordances or ())
    for affordance in true.affordances or ():
        for index, guess in enumerate(free):
            if guess.action == affordance.action and hits(guess.point, affordance, true, rules):
                found.append(affordance)
                del free[index]
                break
    return found


def hits(point: Point | None, affordance: Affordance, part: Part, rules: Rules) -> bool:
    if point is None:
        return False
    if affordance.mask_path and not rules.paper:
        from sceneparser_eval.datasets.masks import in_mask, read_mask

        if (mask := read_mask(rules.paths.find(affordance.mask_path))) is not None:
            return in_mask(point, mask)
        rules.unreadable_masks.add(affordance.mask_path)
    region = affordance.affordance_bbox or part.bbox
    if region is None:
        return False
    x, y = point
    x1, y1, x2, y2 = region
    return (x1 <= x <= x2 or x2 <= x <= x1) and (y1 <= y <= y2 or y2 <= y <= y1)
