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
    right_object = _is_placed(true, step, scene) and related(step.object, true.object)
    if true.part is None:
        right_role = right_object and step.role == true.role
        return right_object, right_role, right_role
    right_part = right_object and bool(matching_objects(step.part, [true.part]))
    if step.point is None:
        inside = False
    elif isinstance(true.region, np.ndarray):
        inside = in_mask(step.point, true.region)
    else:
        inside = contains(true.region or (), step.point)
    return right_object, right_part, inside


def _is_placed(true: Expected, step: Step, scene: Scene) -> bool:
    """Whether the step's object is where the true one is, as far as either says."""
    if true.object_box is None:
        return True
    box = next((item.bbox for item in scene.objects if item.id and item.id == step.object_id), None)
    if box:
        return iou(box, true.object_box) >= 0.5
    return step.point is None or contains(true.object_box, step.point)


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
        pairs = [counts[name] for counts in tallies if name in counts]
        if pairs:
            hits, chances = np.sum(pairs, axis=0).tolist()
            share = hits / chances
            low, high = _wilson_interval(share, len(pairs))
            found[name] = {"share": share, "low": low, "high": high, "of": chances}
    return found


def _wilson_interval(share: float, count: int) -> tuple[float, float]:
    spread = 1.96**2 / count
    middle = share + spread / 2
    half = (spread * share * (1 - share) + spread**2 / 4) ** 0.5
    low = (middle - half) / (1 + spread)
    high = (middle + half) / (1 + spread)
    return max(low, 0.0), min(high, 1.0)
