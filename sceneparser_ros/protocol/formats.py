"""The answer formats of the paper's ablations, to and from the hierarchy.

The paper does not give their keys, so these are ours.
"""

from collections.abc import Sequence
from typing import Any, Literal

from sceneparser_ros.protocol import placeholders
from sceneparser_ros.protocol.coordinates import BINS
from sceneparser_ros.protocol.grammar import HIERARCHY, Grammar, Level, Node

Format = Literal["hierarchy", "triplets", "points", "object_points"]

_OBJECT, _, _AFFORDANCE = HIERARCHY.levels
POINTS = Grammar((_AFFORDANCE,))
OBJECT_POINTS = Grammar((_OBJECT, _AFFORDANCE))
TRIPLETS = Grammar(
    (
        Level("triplets", "object", "object_bbox", 4),
        Level(None, "part", "part_bbox", 4),
        Level(None, "action", "point", 2),
    )
)
FORMATS: dict[Format, Grammar] = {
    "hierarchy": HIERARCHY,
    "triplets": TRIPLETS,
    "points": POINTS,
    "object_points": OBJECT_POINTS,
}
WHOLE = "whole"  # names the levels that a format leaves out


def from_hierarchy(nodes: Sequence[Node], grammar: Grammar) -> list[Node]:
    if grammar == HIERARCHY:
        return list(nodes)
    written: list[Node] = []
    chain: list[Node] = []
    for node in nodes:
        chain[node.depth :] = [node]
        if grammar == TRIPLETS:
            written += chain if node.depth == 2 else []
        elif node.depth == 2 and node.label != placeholders.ACTION:
            written.append(node._replace(depth=len(grammar.levels) - 1))
        elif node.depth == 0 and grammar == OBJECT_POINTS:
            written.append(node)
    return written


def to_hierarchy(
    nodes: Sequence[Node], scores: Sequence[float], grammar: Grammar
) -> tuple[list[Node], list[float]]:
    """Both have a score for each node with bins, and end where the scores do."""
    if grammar == HIERARCHY:
        return list(nodes), list(scores)
    remaining = iter(scores)
    everything = (0, 0, BINS - 1, BINS - 1)
    chain = [(Node(0, WHOLE, everything), 1.0)] if grammar == POINTS else []
    tree: dict[Node, Any] = {}  # node -> (score, children); equal nodes of one parent are one
    for node in nodes:
        score = next(remaining, None) if node.bins else 0.0
        if score is None:
            break
        if grammar != TRIPLETS and node.depth == len(grammar.levels) - 1:
            chain[1:] = [(Node(1, WHOLE, chain[0][0].bins), 1.0), (node._replace(depth=2), score)]
        else:
            chain[node.depth :] = [(node, score)]
        branch = tree
        for link, sure in chain:
            branch = branch.setdefault(link, (sure, {}))[1]

    def walk(branch: dict[Node, Any]) -> list[tuple[Node, float]]:
        return [pair for n, (s, below) in branch.items() for pair in [(n, s), *walk(below)]]

    scored = walk(tree)
    return [node for node, _ in scored], [score for node, score in scored if node.bins]
