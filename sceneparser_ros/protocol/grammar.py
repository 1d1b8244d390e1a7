"""The shape of an answer, as data.

An answer is a list of nodes in document order. Each has a depth, a label and coordinates, and
the text between two nodes depends only on their depths. The writer, the reader, the decoder's
automaton and its drafts all derive from the `Grammar` here.
"""

import json
from dataclasses import dataclass
from typing import NamedTuple

from sceneparser_ros.protocol.coordinates import Bins

ROOT = -1  # the depth before the first node and after the last


class Node(NamedTuple):
    depth: int
    label: str
    bins: Bins | None


@dataclass(frozen=True)
class Level:
    list_key: str | None  # None: exactly one node, written into its parent's record
    label_key: str
    place_key: str
    coordinates: int
    nullable: bool = False  # the place may be `null`


@dataclass(frozen=True)
class Grammar:
    levels: tuple[Level, ...]

    def successors(self, depth: int) -> list[int]:
        """The depths that may follow a node at `depth`, deepest first. ROOT ends the answer."""
        child = depth + 1
        if child < len(self.levels) and self.levels[child].list_key is None:
            return [child]
        deepest = min(child, len(self.levels) - 1)
        return [d for d in range(deepest, ROOT, -1) if self.levels[d].list_key] + [ROOT]

    def between(self, before: int, after: int) -> str:
        """The text from the end of one node's place to the start of the next one's label."""
        text = "{" if before == ROOT else ", "
        child = self.levels[before + 1] if before + 1 < len(self.levels) else None
        if child and after == before + 1:
            opening = f'"{child.list_key}": [{{' if child.list_key else ""
            return f'{text}{opening}"{child.label_key}": '
        text = f'{text}"{child.list_key}": []' if child else ""
        text += "}]" * sum(bool(level.list_key) for level in self.levels[after + 1 : before + 1])
        return text + ("}" if after == ROOT else f'}}, {{"{self.levels[after].label_key}": ')

    def before_place(self, depth: int) -> str:
        return f', "{self.levels[depth].place_key}": '

    def lead(self, before: int, depth: int, label: str) -> str:
        """The text from the end of one node's place to the start of the next one's."""
        name = json.dumps(label, ensure_ascii=False)
        return self.between(before, depth) + name + self.before_place(depth)


HIERARCHY = Grammar(
    (
        Level("objects", "name", "bbox", 4, nullable=True),
        Level("parts", "part_name", "bbox", 4),
        Level("affordances", "action", "point", 2),
    )
)
