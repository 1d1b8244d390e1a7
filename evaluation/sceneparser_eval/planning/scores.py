"""Judging plans against the right steps."""

from collections.abc import Sequence
from itertools import zip_longest
from typing import Any

import numpy as np

from sceneparser_eval.datasets.masks import in_mask
from sceneparser_eval.planning.tasks import Expected
from sceneparser_ros.core.boxes import contains, iou
from sceneparser_ros.core.hierarchy import Scene
from sceneparser_ros.core.synonyms import action_name, matching_objects, related
from sceneparser_ros.planning.plans import Plan, Step

Tally = dict[str, tuple[int, int]]  # measure -> hits and chances
MEASURES = ("right_object", "right_part", "point_inside", "complete_plans", "refusals", "faults")


def _judge(true: Expected, step: Step | None, scene: Scene) -> tuple[bool, bool, bool]:
    """Right object; and right part; and whether the point is in that part."""
    if step is None:
        return False, False, False
    box = next((o.bbox for o in scene.objects if o.id and o.id == step.object_id), None)
    placed = true.object_box is None or (
        iou(box, true.object_box) >= 0.5
        if box
        else step.point is None or contains(true.object_box, step.point)
    )
    thing = placed and related(step.object, true.object)
    if true.part is None:
        return thing, thing and step.role == true.role, thing and step.role == true.role
    inside = step.point is not None and (
        in_mask(step.point, true.region)
        if isinstance(true.region, np.ndarray)
        else contains(true.region or (), step.point)
    )
    return thing, thing and bool(matching_objects(step.part, [true.part])), inside


def tally(expected: Sequence[Expected], plan: Plan, scene: Scene) -> Tally:
    counts = {"faults": (int(plan.status == "failed"), 1)}
    if not expected:
        return counts | {"refusals": (int(plan.status == "refused"), 1)}
    steps = plan.steps
    expected = [true for n, true in enumerate(expected) if not true.optional or n < len(steps)]
    if asked := expected[0].action:  # a plan's last step is what it is for
        steps = [s for s in steps if action_name(s.action) == action_name(asked)][:1] or steps[-1:]
    pairs = list(zip_longest(expected, steps[: len(expected)]))
    marks = [_judge(true, step, scene) for true, step in pairs]
    roles = all(step and true.role in (None, step.role) for true, step in pairs)
    whole = len(steps) == len(expected) and roles and all(map(all, marks))
    counts |= {
        name: (sum(mark[i] for mark in marks), len(marks)) for i, name in enumerate(MEASURES[:3])
    }
    return counts | {"complete_plans": (int(whole), 1)}


def summarise(tallies: Sequence[Tally]) -> dict[str, Any]:
    """Shares with 95% Wilson intervals. A task's steps fail together, so each task counts once."""
    found = {}
    for name in MEASURES:
        if pairs := [counts[name] for counts in tallies if name in counts]:
            (hits, chances), spread = np.sum(pairs, axis=0).tolist(), 1.96**2 / len(pairs)
            share = hits / chances
            middle, half = share + spread / 2, (spread * share * (1 - share) + spread**2 / 4) ** 0.5
            low, high = (middle - half) / (1 + spread), (middle + half) / (1 + spread)
            found[name] = {
                "share": share,
                "low": max(low, 0.0),
                "high": min(high, 1.0),
                "of": chances,
            }
    return found
