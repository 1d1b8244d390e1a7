"""A plan as it grows: what the gripper holds, what is open, and what it must leave alone."""

from collections.abc import Sequence

from sceneparser_ros.core.hierarchy import Object
from sceneparser_ros.core.synonyms import action_name, plain
from sceneparser_ros.planning.codes import RefusalError
from sceneparser_ros.planning.grounding import Forbidden, is_forbidden
from sceneparser_ros.planning.plans import Chain, Role, Step, chains_of
from sceneparser_ros.planning.verbs import (
    GRASPS,
    OPENS,
    PASSIVE_ACTIONS,
    RECEIVING,
    TOOL_ACTIONS,
    match_score,
)


class PlanBuilder:
    def __init__(self, forbidden: Forbidden) -> None:
        self.steps: list[Step] = []
        self.touched: list[Object] = []
        self.held: Object | None = None
        self._forbidden = forbidden
        self._grasp_index = 0  # of the step that picked up what is held
        self._opened_ids: list[int | None] = []

    def allows(self, item: Object, part: str = "") -> bool:
        return not is_forbidden(item, part, self._forbidden)

    def allowed_chains(self, item: Object) -> list[Chain]:
        return [chain for chain in chains_of(item) if self.allows(item, chain.part.part_name)]

    def chains(self, item: Object, actions: Sequence[str], part: str | None = None) -> list[Chain]:
        """Those with one of the actions, the best first. A handle is made for the purpose."""

        def rank(chain: Chain) -> tuple[int, bool, float]:
            match = match_score(chain.affordance.action, actions)
            return match, "handle" in chain.part.part_name, chain.part.score

        chains = self.allowed_chains(item)
        if part:
            chains = [chain for chain in chains if part in plain(chain.part.part_name)]
        chains = [chain for chain in chains if match_score(chain.affordance.action, actions)]
        return sorted(chains, key=rank, reverse=True)

    def add(self, chain: Chain) -> None:
        """A tool is grasped first. What is held or open already needs no step."""
        item = chain.item
        action = action_name(chain.affordance.action)
        if action in TOOL_ACTIONS and (grasps := self.chains(item, GRASPS)):
            self.add(grasps[0])
        step = Step.at(chain, _role_of(action))
        self.touched.append(item)
        if action in GRASPS:
            if self.held is item:
                return
            self.held = item
            self._grasp_index = len(self.steps)
        elif action in OPENS:
            if item.id in self._opened_ids:
                return
            self._opened_ids.append(item.id)
        if step not in self.steps[-1:]:
            self.steps.append(step)

    def pick_and_place(self, grasp: Chain, goal: Object, side: str) -> None:
        if goal is grasp.item:
            raise RefusalError("impossible", f"the {goal.name} cannot be put on itself")
        needs_opening = side == "inside" and goal.id not in self._opened_ids
        if needs_opening and (lids := self.chains(goal, OPENS)):
            # With one gripper, it must be opened before the load is picked up.
            index = self._grasp_index if self.held is grasp.item else len(self.steps)
            self.steps.insert(index, Step.at(lids[0], "gripper"))
            self._opened_ids.append(goal.id)
        self.add(grasp)
        self.add_destination(goal, side, "place")
        self.held = None

    def add_destination(self, goal: Object, side: str, action: str) -> None:
        """What is opened on the way has moved by then, so its point must wait for a newer scene."""
        visible = self.chains(goal, RECEIVING.get(side, ()))
        if visible and goal.id not in self._opened_ids:
            self.steps.append(Step.at(visible[0], "destination"))
        else:
            self.steps.append(Step.unseen(goal, side, action))


def _role_of(action: str) -> Role:
    if action in TOOL_ACTIONS:
        return "tool"
    if action in PASSIVE_ACTIONS:
        return "destination"
    return "gripper"
