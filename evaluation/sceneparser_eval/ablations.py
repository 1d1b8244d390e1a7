"""The ablations' measures: flat triplets as a tree, and affordance F1 with less context."""

from collections.abc import Iterable
from typing import Any

from sceneparser_eval.matching import (
    Rules,
    clean,
    found_affordances,
    pair_boxes,
    scored_affordances,
)
from sceneparser_eval.metrics import IOU, f1_summary
from sceneparser_eval.rows import Affordance, Object, Part, Row

CONTEXTS = ("no_context", "object_context", "object_and_part_context")


def _true_points(objects: Iterable[Object]) -> Part:
    """All the affordances as one part's, each keeping its own region."""
    return Part(
        affordances=[
            Affordance(a.action, None, a.affordance_bbox or part.bbox, a.mask_path)
            for item in objects
            for part in item.parts or ()
            for a in part.affordances or ()
        ]
    )


def _guessed_points(objects: Iterable[Object], rules: Rules) -> list[Affordance]:
    return [
        affordance
        for item in objects
        for holder in (item, *(item.parts or ()))
        for affordance in scored_affordances(holder.affordances, rules)
    ]


def affordance_scores(rows: Iterable[Row], rules: Rules) -> dict[str, Any]:
    """A point counts if its action and place are right, and as much context as is asked for.

    Predictions may hang points on parts, on objects, or on nothing.
    """
    hits = [0, 0, 0]
    true_total = 0
    guessed_total = 0
    for row in rows:
        truth = clean(row.gt, rules)
        predicted = clean(row.extracted_predictions, rules)
        loose = row.extracted_predictions.affordances if row.extracted_predictions else None
        true = _true_points(truth)
        guessed = _guessed_points(predicted, rules) + scored_affordances(loose, rules)
        true_total += len(true.affordances or ())
        guessed_total += len(guessed)
        hits[0] += len(found_affordances(true, Part(affordances=guessed), rules))
        for item, guess in pair_boxes(truth, predicted, IOU):
            points = Part(affordances=_guessed_points([guess], rules))
            hits[1] += len(found_affordances(_true_points([item]), points, rules))
            for pair in pair_boxes(item.parts, guess.parts, IOU):
                hits[2] += len(found_affordances(*pair, rules))
    return {
        f"affordance_{name}": f1_summary(tp, guessed_total - tp, true_total - tp)
        for name, tp in zip(CONTEXTS, hits, strict=True)
    }
