"""A quick upper bound on how many tokens an object adds to a sample."""

from functools import cache

from sceneparser_eval.datasets.annotations import ObjectLabel, PartLabel
from sceneparser_ros.parsers.vlm.vocabulary import Vocabulary
from sceneparser_ros.protocol import placeholders
from sceneparser_ros.protocol.formats import TRIPLETS
from sceneparser_ros.protocol.grammar import ROOT, Grammar


class TokenBound:
    """With or without placeholders. Each distinct name is tokenised once."""

    def __init__(self, grammar: Grammar, vocabulary: Vocabulary) -> None:
        steps = [
            (before, depth)
            for before in range(ROOT, len(grammar.levels))
            for depth in grammar.successors(before)
            if depth != ROOT
        ]

        def node(name: str) -> int:
            return max(
                len(vocabulary.encode(f'"{grammar.lead(before, depth, name)}"'))
                + grammar.levels[depth].coordinates
                for before, depth in steps
            )

        def part(name: str | None) -> int:
            real = placeholders.normalise(name) not in {*placeholders.PARTS, ""}
            return node(name if name and real else placeholders.PART)

        self._object = cache(node)
        self._part = cache(part)
        # Any affordance may be dropped, for its name or its lack of a point, and so be replaced.
        self._action = cache(lambda name: max(node(name or ""), node(placeholders.ACTION)))
        self._repeats = grammar == TRIPLETS

    def __call__(self, label: ObjectLabel) -> int:
        item = self._object(label.phrase or "")
        total = 2 * item  # its name is in the question too
        for part in label.parts or [PartLabel()]:
            piece = self._part(part.part_name)
            actions = [a.action for a in part.affordances or ()] or [None]
            total += sum(map(self._action, actions))
            total += (item + piece) * len(actions) if self._repeats else piece
        return total
