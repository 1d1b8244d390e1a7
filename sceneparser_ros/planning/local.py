"""The default planner: each clause of the task is matched to the scene's chains."""

from collections.abc import Sequence
from threading import Event

from sceneparser_ros.core.arrays import Rgb
from sceneparser_ros.core.hierarchy import Object, Scene
from sceneparser_ros.core.synonyms import plain
from sceneparser_ros.models.text_embeddings import TextEmbeddings
from sceneparser_ros.parsers.base import raise_if_cancelled
from sceneparser_ros.planning.builder import PlanBuilder
from sceneparser_ros.planning.clauses import read_task
from sceneparser_ros.planning.codes import RefusalError
from sceneparser_ros.planning.grounding import Mention, SceneGrounding
from sceneparser_ros.planning.phrases import Clause
from sceneparser_ros.planning.plans import Chain, Planner, Step, chains_of, refuse_sharp
from sceneparser_ros.planning.questions import best_answer
from sceneparser_ros.planning.verbs import (
    GRASPS,
    INTENTS,
    OPENS,
    RECEIVING,
    TOOL_ACTIONS,
    actions_for,
    intent_of,
    stems,
)

_MIN_VERB_COSINE = 0.6  # from which an unknown verb means a known one
_INTO = ("in", "into", "inside", "within")
_ONTO = ("on", "onto", "upon", "atop", "to")
_BESIDE = ("near", "beside", "next", "by", "behind", "under")
_WITH = ("with", "using", "use", "of", "from")
_MOVING = {"move", "go", "get", "carry", "bring", "take", "want", "need", "like", "slide", "lift"}
_STATING = {"is", "are", "s", "see"}


class LocalPlanner(Planner):
    name = "local"

    def __init__(self) -> None:
        self._text_embeddings = TextEmbeddings()

    def _steps(self, task: str, scene: Scene, rgb: Rgb | None, cancel: Event | None) -> list[Step]:
        actions = {plain(affordance.action) for _, _, affordance in scene.chains()}
        clauses = read_task(task, actions)
        grounding = SceneGrounding(scene, self._text_embeddings)
        builder = PlanBuilder(grounding.forbidden(clauses))
        interpreter = _Interpreter(grounding, builder, self._text_embeddings)
        for index, clause in enumerate(clauses):
            raise_if_cancelled(cancel)
            if clause.question:
                interpreter.question(clause)
            elif not clause.negative:
                interpreter.command(clause, clauses[:index], clauses[index + 1 :])
        return builder.steps


class _Interpreter:
    """Adds the steps of one task's clauses to the builder."""

    def __init__(
        self, grounding: SceneGrounding, builder: PlanBuilder, text_embeddings: TextEmbeddings
    ) -> None:
        self._grounding = grounding
        self._builder = builder
        self._text_embeddings = text_embeddings
        self._placed_noun: str | None = None  # "The mug belongs in the drawer. Put it there."

    def question(self, clause: Clause) -> None:
        mentions = self._grounding.mentions(clause)
        in_view = [mention for mention in mentions if mention.candidates]
        intents = set(clause.intents)
        tool_actions = list(intents & TOOL_ACTIONS)
        if not in_view:
            # "What can cut an apple?" needs no apple in view.
            acts_on_others = tool_actions or intents & {"contain", "lean", "display", "point"}
            for mention in mentions:
                if mention.definite and (mention.preposition in _WITH or not acts_on_others):
                    raise self._grounding.missing(mention)
        objects = [item for mention in in_view for item in self._referents(mention)]
        if not objects or (tool_actions and not self._any_affords(objects, tool_actions)):
            objects = self._grounding.ranked_objects
        self._add(best_answer(clause, objects, self._builder, self._text_embeddings))

    def command(self, clause: Clause, earlier: Sequence[Clause], later: Sequence[Clause]) -> None:
        mentions = self._grounding.mentions(clause)
        known = [mention for mention in mentions if mention.is_object]
        verbs = clause.verbs
        if not verbs and known:
            verbs = self._implied_verbs(clause, known, earlier, later)
        verb_of = {intent_of(verb) or verb: verb for verb in verbs}
        # An action that only the scene knows goes before those of the table.
        priority = [*sorted(verb_of.keys() - INTENTS.keys()), *INTENTS]
        intent = next((name for name in priority if name in verb_of), None)
        if intent is None or (intent == "want" and not known):
            return
        verb = verb_of[intent]
        actions = (*stems(verb), *actions_for(intent))
        goal = next((m for m in mentions[1:] if m.preposition in _INTO + _ONTO + _BESIDE), None)
        object_follows = bool(later and later[0].phrases)
        if intent in TOOL_ACTIONS:
            self._use_tool(intent, known)
        elif goal and (intent == "place" or _moves_to(clause, goal)):
            self._pick_and_place(mentions[0], goal)
        elif intent == "place" and known:
            self._place_held(known[0])
        elif mentions:
            self._act_on_all(known or mentions, actions, verb)
        elif self._grounding.antecedent and not self._builder.steps and not object_follows:
            self._act(self._grounding.antecedent, actions, verb)  # "The mug. Lift."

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
        starts_with_noun = first.determiner or any(first.words[-1] in m.noun for m in known)
        if rest and not starts_with_noun:
            return [self._nearest_verb(first.text)]
        next_phrases = later[0].phrases if later else []
        if not earlier and any(phrase.words[-1] in ("it", "one") for phrase in next_phrases):
            return []  # "The mug: pick it up."
        for other in [*reversed(earlier), *later]:  # "Pick up the mug, then the knife."
            if other.verbs and not other.negative:
                return other.verbs
        return ["grasp"]

    def _nearest_verb(self, word: str) -> str:
        """The known verb that is the word's nearest neighbour by cosine similarity."""
        intents = [intent for name, intent in INTENTS.items() if name != "want"]
        verbs = [verb for intent in intents for verb in intent.verbs]
        cosines = self._text_embeddings(verbs) @ self._text_embeddings([word])[0]
        cosine, index = cosines.max(0)
        if cosine >= _MIN_VERB_COSINE:
            return verbs[int(index)]
        raise RefusalError("not_understood", f"the planner does not know how to {word} something")

    def _referents(self, mention: Mention) -> list[Object]:
        """The objects that are meant and may be touched. One that is held comes first."""
        chosen = self._grounding.choose(mention, self._builder.touched)
        allowed = [item for item in chosen if self._builder.allows(item, mention.part or "")]
        if not allowed:
            raise RefusalError("forbidden", f"the task says to leave the {mention.noun} alone")
        return sorted(allowed, key=lambda item: item is not self._builder.held)

    def _any_affords(self, objects: Sequence[Object], actions: Sequence[str]) -> bool:
        return any(self._builder.chains(item, actions) for item in objects)

    def _add(self, chain: Chain) -> None:
        self._builder.add(chain)
        antecedent = self._grounding.antecedent
        if not (antecedent and any(item is chain.item for item in antecedent.candidates)):
            self._grounding.antecedent = Mention(chain.item.name, [chain.item])

    def _chains(self, mention: Mention, actions: Sequence[str], verb: str) -> list[Chain]:
        """One for each object that is meant."""
        objects = self._referents(mention)
        first = objects[0]
        if mention.part:
            for part in first.parts:
                if mention.part in plain(part.part_name):
                    refuse_sharp(first, part)
            if "grasp" in actions:  # "grab the drawer's handle"
                actions = (*actions, *OPENS, "turn")
        chains = []
        for item in objects:
            chains += self._builder.chains(item, actions, mention.part)[:1]
        if not chains or (mention.plural and len(chains) < len(objects)):
            offered = ", ".join(sorted({chain.affordance.action for chain in chains_of(first)}))
            name = f"{first.name}'s {mention.part}" if mention.part else first.name
            reason = f"no place to {verb} the {name} is in view; its actions: {offered or 'none'}"
            raise RefusalError("affordance_not_found", reason)
        return chains if mention.plural else chains[:1]

    def _act(self, mention: Mention, actions: Sequence[str], verb: str) -> None:
        for chain in self._chains(mention, actions, verb):
            self._add(chain)

    def _act_on_all(self, mentions: list[Mention], actions: Sequence[str], verb: str) -> None:
        subject, *others = mentions
        subject.landmark = next((m for m in others if m.preposition in (*_BESIDE, "to")), None)
        self._act(subject, actions, verb)
        for mention in others:
            if mention.candidates and not mention.preposition:
                self._act(mention, actions, verb)

    def _use_tool(self, intent: str, known: list[Mention]) -> None:
        builder = self._builder
        actions = actions_for(intent)
        grounded = [(mention, self._referents(mention)) for mention in known]
        # Unless the clause names a tool, anything will do, and what is held comes first.
        named_tool = None
        tools = [builder.held] if builder.held else []
        tools += self._grounding.ranked_objects
        for mention, objects in grounded:
            if mention.preposition in _WITH or self._any_affords(objects, actions):
                named_tool = mention
                tools = objects
                break
        chains = [chain for item in tools for chain in builder.chains(item, actions)]
        if not chains:
            subject = f"the {named_tool.noun} cannot" if named_tool else "nothing in view can"
            raise RefusalError("affordance_not_found", f"{subject} {intent}")
        tool = chains[0].item
        if not builder.chains(tool, GRASPS):
            reason = f"no place to grasp the {tool.name} is in view"
            raise RefusalError("affordance_not_found", reason)
        self._add(chains[0])
        for mention, objects in grounded:
            if mention is not named_tool and objects[0] is not tool:
                side = "inside" if mention.preposition in _INTO else "top"
                builder.add_destination(objects[0], side, intent)

    def _place_held(self, mention: Mention) -> None:
        """For a clause that names only the load or only the goal."""
        self._referents(mention)  # what is absent or forbidden is refused for that
        held = self._builder.held
        if held and mention.preposition in _INTO + _ONTO:
            self._pick_and_place(Mention("it", [held]), mention)
        elif held or mention.noun != self._placed_noun:
            reason = f"the task does not say where the {mention.noun} goes"
            raise RefusalError("ambiguous", reason)

    def _pick_and_place(self, load: Mention, destination: Mention) -> None:
        builder = self._builder
        goals = self._referents(destination)
        previous = self._grounding.previous_antecedent
        if load.candidates is destination.candidates and previous:
            # "Take the mug, open the drawer, and put it in": both words point at the drawer.
            load = Mention("it", [builder.held]) if builder.held else previous
        self._placed_noun = load.noun
        side = _side_of(destination.preposition)
        openable = [goal for goal in goals if builder.chains(goal, OPENS)]
        has_top = builder.chains(goals[0], RECEIVING["top"])
        if destination.preposition == "to" and openable and not has_top:
            side = "inside"
        preferred = openable + goals if side == "inside" else goals
        for grasp in self._chains(load, GRASPS, "grasp"):
            goal = next((goal for goal in preferred if goal is not grasp.item), goals[0])
            builder.pick_and_place(grasp, goal, side)


def _moves_to(clause: Clause, goal: Mention) -> bool:
    """As in "bring the mug to the sink", but not "take the mug on the tray"."""
    verb_stems = {stem for verb in clause.verbs for stem in stems(verb)}
    moving = not clause.verbs or not _MOVING.isdisjoint(verb_stems)
    return moving and goal.preposition in (*_INTO, "onto", "to")


def _side_of(preposition: str) -> str:
    if preposition in _INTO:
        return "inside"
    if preposition in _BESIDE:
        return "beside"
    return "top"
