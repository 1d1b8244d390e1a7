"""L1, L2, L3 and ParseRate."""

from collections.abc import Iterable, Sequence
from typing import Any, NamedTuple

from sceneparser_eval.matching import Rules, clean, found_affordances, pair_boxes
from sceneparser_eval.rows import Object, Part, Row

LEVELS = ("L1", "L2", "L3")
IOU = 0.5
STRICT_IOU = 0.95


class Counts(NamedTuple):
    """True positives, false positives and misses at each level, and ParseRate's fraction."""

    tp1: int = 0
    fp1: int = 0
    fn1: int = 0
    tp2: int = 0
    fp2: int = 0
    fn2: int = 0
    tp3: int = 0
    fp3: int = 0
    fn3: int = 0
    complete: int = 0
    eligible: int = 0


def ratio(part: float, whole: float) -> float:
    return part / whole if whole else 0.0


def f1_summary(tp: int, fp: int, fn: int) -> dict[str, Any]:
    precision = ratio(tp, tp + fp)
    recall = ratio(tp, tp + fn)
    f1 = ratio(2 * precision * recall, precision + recall)
    return {"tp": tp, "fp": fp, "fn": fn, "precision": precision, "recall": recall, "f1": f1}


def _points(parts: Iterable[Part] | None) -> int:
    total = 0
    for part in parts or ():
        total += len(part.affordances or ())
    return total


def _sizes(objects: Sequence[Object]) -> tuple[int, int, int]:
    parts = [part for item in objects for part in item.parts or ()]
    return len(objects), len(parts), _points(parts)


def count_row(row: Row, rules: Rules, thresholds: Sequence[float] = (IOU,)) -> list[Counts]:
    """The row's counts at each IoU threshold. Cleans the row in place."""
    truth = clean(row.gt, rules)
    predicted = clean(row.extracted_predictions, rules)
    return count_trees(truth, predicted, rules, thresholds)


def count_trees(
    truth: list[Object], predicted: list[Object], rules: Rules, thresholds: Sequence[float] = (IOU,)
) -> list[Counts]:
    t1, t2, t3 = _sizes(truth)
    p1, p2, p3 = _sizes(predicted)
    eligible = len([item for item in truth if item.parts])
    counts = []
    for threshold in thresholds:
        objects = pair_boxes(truth, predicted, threshold)
        parts = []
        complete = 0
        tp3 = 0
        for true, guess in objects:
            if true.parts and guess.parts:
                parts += pair_boxes(true.parts, guess.parts, threshold)
                complete += bool(_points(guess.parts) or not _points(true.parts))
        for true_part, guessed_part in parts:
            tp3 += len(found_affordances(true_part, guessed_part, rules))
        if rules.paper:  # children count only under matched parents
            t2, p2 = (sum(len(pair[side].parts or ()) for pair in objects) for side in (0, 1))
            t3, p3 = (_points(pair[side] for pair in parts) for side in (0, 1))
        tp1 = len(objects)
        tp2 = len(parts)
        levels = (tp1, p1 - tp1, t1 - tp1, tp2, p2 - tp2, t2 - tp2, tp3, p3 - tp3, t3 - tp3)
        counts.append(Counts(*levels, complete, eligible))
    return counts


def summarise(rows: Iterable[Counts], suffix: str = "") -> dict[str, Any]:
    total = Counts(*map(sum, zip(*rows, strict=True)))
    result = {
        f"{name}{suffix}": f1_summary(*total[3 * i : 3 * i + 3]) for i, name in enumerate(LEVELS)
    }
    return result if suffix else result | {"ParseRate": ratio(total.complete, total.eligible)}


def score(rows: Iterable[Row], rules: Rules) -> dict[str, Any]:
    """The benchmark's result keys. Scene level adds each level at IoU 0.95."""
    thresholds = (IOU, STRICT_IOU) if rules.level == "scene" else (IOU,)
    counts = [count_row(row, rules, thresholds) for row in rows]
    result = summarise(row[0] for row in counts)
    if rules.level == "scene":
        result |= summarise((row[1] for row in counts), f"_{STRICT_IOU}")
    return result
