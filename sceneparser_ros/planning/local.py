"""The default planner: each clause of the task is matched to the scene's chains."""

from collections.abc import Sequence
from threading import Event

from sceneparser_ros.core.arrays import Rgb
from sceneparser_ros.core.hierarchy import Object, Scene
from sceneparser_ros.core.synonyms import plain
from sceneparser_ros.models.text_embeddings import TextEmbeddings
from sceneparser_ros.parsers.base import raise_if_cancelled
from sceneparser_ros.planning.clauses import read_task
from sceneparser_ros.planning.grounding import Grounding, Mention
from sceneparser_ros.planning.phrases import Clause
from sceneparser_ros.planning.plans import Chain, Planner, RefusalError, Step
from sceneparser_ros.planning.questions import best_answer
from sceneparser_ros.planning.steps import Steps
from sceneparser_ros.planning.verbs import (
    GRASPS,
    INTENTS,
    OPENS,
    RECEIVING,
    TOOL_ACTIONS,
    actions_for,
    intent_of,
    is_sharp,
    stems,
)

_SAME_VERB = 0.6  # the cosine from which an unknown verb means a known one
_INTO = ("in", "into", "inside", "within")
_ONTO = ("on", "onto", "upon", "atop", "to")
_BESIDE = ("near", "beside", "next", "by", "behind", "under")
_WITH = ("with", "using", "use", "of", "from")
_MOVING = {"move", "go", "get", "carry", "bring", "take", "want", "need", "like", "slide", "lift"}
_STATING = {"is", "are", "s", "see"}


class LocalPlanner(Planner):
    name = "local"

    def __init__(self) -> None:
        self._meanings = TextEmbeddings()

    def _steps(self, task: str, scene: Scene, rgb: Rgb | None, cancel: Event | None) -> list[Step]:
        clauses = read_task(task, {plain(a.action) for *_, a in scene.chains()})
        reading = _Reading(Grounding(scene, self._meanings), clauses, self._meanings)
        for index, clause in enumerate(clauses):
            raise_if_cancelled(cancel)
            if clause.question:
                reading.answer(clause)
            elif not clause.negative:
                reading.obey(clause, clauses[:index], clauses[index + 1 :])
        return reading.steps.made


class _Reading:
    def __init__(
        self, things: Grounding, clauses: Sequence[Clause], meanings: TextEmbeddings
    ) -> None:
        self._things, self._meanings = things, meanings
        self._placed: str | None = None  # "The mug belongs in the drawer. Put it there."
        self.steps = Steps(things.forbidden(clauses))

    def answer(self, clause: Clause) -> None:
        mentions, intents = self._things.mentions(clause), set(clause.intents)
        named, tools = [m for m in mentions if m.candidates], [*intents & TOOL_ACTIONS]
        # "What can cut an apple?" needs no apple in view.
        acts_on_others = tools or intents & {"contain", "lean", "display", "point"}
        for mention in mentions if not named else ():
            if mention.definite and (mention.after in _WITH or not acts_on_others):
                raise self._things.missing(mention)
        objects = [item for mention in named for item in self._fitting(mention)]
        if not objects or (tools and not any(self.steps.chains(item, tools) for item in objects)):
            objects = self._things.everything
        self._take(best_answer(clause, objects, self.steps, self._meanings))

    def obey(self, clause: Clause, earlier: Sequence[Clause], later: Sequence[Clause]) -> None:
        mentions = self._things.mentions(clause)
        known = [m for m in mentions if m.candidates or m.definite]
        verbs = clause.verbs or (
            self._implied_verbs(clause, known, earlier, later) if known else []
        )
        said = {intent_of(verb) or verb: verb for verb in verbs}
        intent = next(
            (name for name in (*sorted({*said} - {*INTENTS}), *INTENTS) if name in said), None
        )
        if intent is None or (intent == "want" and not known):
            return
        wanted = (*stems(said[intent]), *actions_for(intent))
        places = [m for m in mentions[1:] if m.after in _INTO + _ONTO + _BESIDE]
        moving = not clause.verbs or not _MOVING.isdisjoint(
            s for verb in verbs for s in stems(verb)
        )
        if intent in TOOL_ACTIONS:
            self._use_tool(intent, known)
        elif places and (
            intent == "place" or (moving and places[0].after in (*_INTO, "onto", "to"))
        ):
            self._put(mentions[0], places[0])
        elif intent == "place" and known:
            self._fitting(known[0])
            if known[0].after in _INTO + _ONTO and self.steps.held:
                self._put(Mention("it", [self.steps.held]), known[0])
            elif not (known[0].noun == self._placed and self.steps.held is None):
                raise RefusalError(f"the task does not say where the {known[0].noun} goes")
        elif mentions:
            subject, *others = known or mentions
            subject.beside = next((m for m in others if m.after in (*_BESIDE, "to")), None)
            for mention in [subject, *(m for m in others if m.candidates and not m.after)]:
                self._act(mention, wanted, said[intent])
        elif self._things.last and not self.steps.made and not any(c.phrases for c in later[:1]):
            self._act(self._things.last, wanted, said[intent])  # "The mug. Lift."

    def _implied_verbs(
        self,
        clause: Clause,
        known: list[Mention],
        earlier: Sequence[Clause],
        later: Sequence[Clause],
    ) -> list[str]:
        first, *rest = clause.phrases
        if _STATING & set(clause.words):
            return []  # it only says what is there
        if rest and not first.determiner and not any(first.words[-1] in m.noun for m in known):
            # A first word that is no noun is taken for the verb that is nearest in meaning.
            verbs = [
                verb for name, intent in INTENTS.items() if name != "want" for verb in intent.verbs
            ]
            cosine, index = (self._meanings(verbs) @ self._meanings([first.text])[0]).max(0)
            if cosine >= _SAME_VERB:
                return [verbs[int(index)]]
            raise RefusalError(f"the planner does not know how to {first.text} something")
        if not earlier and any(p.words[-1] in ("it", "one") for c in later[:1] for p in c.phrases):
            return []  # "The mug: pick it up."
        # "Pick up the mug, then the knife."
        others = (c.verbs for c in [*reversed(earlier), *later] if c.verbs and not c.negative)
        return next(others, ["grasp"])

    def _fitting(self, mention: Mention) -> list[Object]:
        chosen = self._things.choose(mention, self.steps.touched)
        if not (
            fitting := [item for item in chosen if self.steps.allows(item, mention.part or "")]
        ):
            raise RefusalError(f"the task says to leave the {mention.noun} alone")
        return sorted(fitting, key=lambda item: item is not self.steps.held)

    def _take(self, chain: Chain) -> None:
        self.steps.take(chain)
        last = self._things.last
        if not (last and any(item is chain[0] for item in last.candidates)):
            self._things.last = Mention(chain[0].name, [chain[0]])

    def _chains(self, mention: Mention, wanted: Sequence[str], verb: str) -> list[Chain]:
        """One for each object that is meant."""
        fitting = self._fitting(mention)
        item, named = fitting[0], mention.part
        for part in item.parts:
            if named and named in plain(part.part_name) and is_sharp(part):
                raise RefusalError(f"the gripper is not sent to the {item.name}'s {part.part_name}")
        if named and "grasp" in wanted:  # "grab the drawer's handle"
            wanted = (*wanted, *OPENS, "turn")
        chains = [c for each in fitting for c in self.steps.chains(each, wanted, named)[:1]]
        if not chains or (mention.several and len(chains) < len(fitting)):
            offered = ", ".join(sorted({a.action for p in item.parts for a in p.affordances}))
            what = f"{item.name}'s {named}" if named else item.name
            raise RefusalError(
                f"no place to {verb} the {what} is in view; its actions: {offered or 'none'}"
            )
        return chains if mention.several else chains[:1]

    def _act(self, mention: Mention, wanted: Sequence[str], verb: str) -> None:
        for chain in self._chains(mention, wanted, verb):
            self._take(chain)

    def _use_tool(self, intent: str, known: list[Mention]) -> None:
        steps, wanted = self.steps, actions_for(intent)
        goals = [(mention, self._fitting(mention)) for mention in known]
        able = (
            g for g in goals if g[0].after in _WITH or any(steps.chains(o, wanted) for o in g[1])
        )
        tool, tools = next(able, (None, [*filter(None, [steps.held]), *self._things.everything]))
        if not (chains := [chain for item in tools for chain in steps.chains(item, wanted)]):
            raise RefusalError(
                f"the {tool.noun} cannot {intent}" if tool else f"nothing in view can {intent}"
            )
        if not steps.chains(chains[0][0], GRASPS):
            raise RefusalError(f"no place to grasp the {chains[0][0].name} is in view")
        self._take(chains[0])
        for mention, fitting in goals:
            if mention is not tool and fitting[0] is not chains[0][0]:
                steps.arrive(fitting[0], "inside" if mention.after in _INTO else "top", intent)

    def _put(self, load: Mention, where: Mention) -> None:
        steps, goals = self.steps, self._fitting(where)
        if load.candidates is where.candidates and self._things.before_last:
            # "Take the mug, open the drawer, and put it in": both words point at the drawer.
            load = Mention("it", [steps.held]) if steps.held else self._things.before_last
        self._placed = load.noun
        side = "inside" if where.after in _INTO else "beside" if where.after in _BESIDE else "top"
        shut = [goal for goal in goals if steps.chains(goal, OPENS)]
        if where.after == "to" and shut and not steps.chains(goals[0], RECEIVING["top"]):
            side = "inside"
        for grip in self._chains(load, GRASPS, "grasp"):
            others = [
                goal
                for goal in [*(shut if side == "inside" else ()), *goals]
                if goal is not grip[0]
            ]
            steps.put(grip, (others or goals)[0], side)
