"""A plan as it grows: what the gripper holds, what is open, and what it must leave alone."""

from collections.abc import Sequence

from sceneparser_ros.core.hierarchy import Object
from sceneparser_ros.core.synonyms import action_name, plain
from sceneparser_ros.planning.grounding import Forbidden, is_forbidden
from sceneparser_ros.planning.plans import Chain, RefusalError, Step
from sceneparser_ros.planning.verbs import (
    GRASPS,
    OPENS,
    PASSIVE_ACTIONS,
    RECEIVING,
    TOOL_ACTIONS,
    serves,
)


class Steps:
    def __init__(self, forbidden: Forbidden) -> None:
        self.made: list[Step] = []
        self.touched: list[Object] = []
        self.held: Object | None = None
        self._forbidden, self._taken_at = forbidden, 0
        self._opened: list[int | None] = []

    def allows(self, item: Object, part: str = "") -> bool:
        return not is_forbidden(item, part, self._forbidden)

    def chains(self, item: Object, wanted: Sequence[str], part: str | None = None) -> list[Chain]:
        """Those that serve, the best first. A handle is made for the purpose."""
        chains = [
            (item, p, a)
            for p in item.parts
            if self.allows(item, p.part_name) and (part or "") in plain(p.part_name)
            for a in p.affordances
            if serves(a.action, wanted)
        ]
        return sorted(
            chains,
            key=lambda c: (
                -serves(c[2].action, wanted),
                "handle" not in c[1].part_name,
                -c[1].score,
            ),
        )

    def take(self, chain: Chain) -> None:
        """A tool is grasped first. What is held or open already needs no step."""
        item, action = chain[0], action_name(chain[2].action)
        if action in TOOL_ACTIONS and (grips := self.chains(item, GRASPS)):
            self.take(grips[0])
        passive = action in PASSIVE_ACTIONS
        step = Step.at(
            chain, "tool" if action in TOOL_ACTIONS else "destination" if passive else "gripper"
        )
        self.touched.append(item)
        if action in GRASPS:
            if self.held is item:
                return
            self.held, self._taken_at = item, len(self.made)
        elif action in OPENS:
            if item.id in self._opened:
                return
            self._opened.append(item.id)
        if step not in self.made[-1:]:
            self.made.append(step)

    def put(self, grip: Chain, goal: Object, side: str) -> None:
        if goal is grip[0]:
            raise RefusalError(f"the {goal.name} cannot be put on itself")
        if side == "inside" and goal.id not in self._opened and (lids := self.chains(goal, OPENS)):
            # With one gripper, it must be opened before the load is picked up.
            when = self._taken_at if self.held is grip[0] else len(self.made)
            self.made.insert(when, Step.at(lids[0], "gripper"))
            self._opened.append(goal.id)
        self.take(grip)
        self.arrive(goal, side, "place")
        self.held = None

    def arrive(self, goal: Object, side: str, action: str) -> None:
        """What is opened on the way has moved by then, so its point must wait for a newer scene."""
        seen = [] if goal.id in self._opened else self.chains(goal, RECEIVING.get(side, ()))
        self.made.append(
            Step.at(seen[0], "destination") if seen else Step.unseen(goal, side, action)
        )
