"""Why each true object -> part -> affordance chain was not found."""

from collections import Counter, defaultdict

from sceneparser_eval.matching import Rules, found_affordances, pair_boxes
from sceneparser_eval.metrics import IOU
from sceneparser_eval.rows import Object, Part
from sceneparser_ros.core.boxes import iou

REASONS = {
    "found": "the whole chain is right",
    "object missed": "nothing was predicted there",
    "name": "an object was predicted there, under another name",
    "box": "the object was named, but its box overlaps too little",
    "part": "the object is right, but the part is missing, misnamed or misplaced",
    "action": "the part is right, but lacks this action",
    "point": "the action is right, but its point is outside the region",
}


def outcomes(
    truth: list[Object], predicted: list[Object], rules: Rules
) -> dict[str | None, Counter[str]]:
    """By object name, the first thing that went wrong along each chain of cleaned trees."""
    by_name: dict[str | None, Counter[str]] = defaultdict(Counter)
    pairs = pair_boxes(truth, predicted, IOU)
    partner = {id(true): guess for true, guess in pairs}
    spare = [guess for guess in predicted if all(guess is not other for _, other in pairs)]
    for item in truth:
        guess = partner.get(id(item))
        counts = by_name[item.name]
        parts = {id(t): g for t, g in pair_boxes(item.parts, guess.parts, IOU)} if guess else {}
        for part in item.parts or ():
            if id(part) in parts:
                counts += _within(part, parts[id(part)], rules)
            else:
                counts["part" if guess else _unmatched(item, spare)] += len(part.affordances or ())
    return by_name


def _unmatched(item: Object, spare: list[Object]) -> str:
    overlaps = [(iou(item.bbox, g.bbox), g.name) for g in spare if item.bbox and g.bbox]
    if any(overlap >= IOU for overlap, _ in overlaps):
        return "name"
    near = any(overlap and name == item.name for overlap, name in overlaps)
    return "box" if near else "object missed"


def _within(true: Part, guess: Part, rules: Rules) -> Counter[str]:
    wanted, offered = (Counter(a.action for a in part.affordances or ()) for part in (true, guess))
    found = len(found_affordances(true, guess, rules))
    lacking = (wanted - offered).total()
    return Counter(found=found, action=lacking, point=wanted.total() - found - lacking)
