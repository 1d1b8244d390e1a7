"""Questions such as "which part do I hold?". Chains are ranked by sentence embeddings."""

from collections.abc import Sequence

from sceneparser_ros.core.hierarchy import Object
from sceneparser_ros.core.synonyms import action_name, plain
from sceneparser_ros.models.text_embeddings import TextEmbeddings
from sceneparser_ros.planning.builder import PlanBuilder
from sceneparser_ros.planning.codes import RefusalError
from sceneparser_ros.planning.phrases import Clause
from sceneparser_ros.planning.plans import Chain
from sceneparser_ros.planning.verbs import TOOL_ACTIONS, actions_for, match_score

_MIN_COSINE = 0.4  # from which a chain answers a question that has no known verb


def best_answer(
    clause: Clause, objects: Sequence[Object], builder: PlanBuilder, text_embeddings: TextEmbeddings
) -> Chain:
    """Among `objects`, of which the likeliest come first."""
    intents = [intent for intent in clause.intents if intent != "want"]
    if tool_actions := [intent for intent in intents if intent in TOOL_ACTIONS]:
        objects = [item for item in objects if builder.chains(item, tool_actions)]
    chains = [chain for item in objects for chain in builder.allowed_chains(item)]
    texts = [f"{item.name} {part.part_name} {a.action}" for item, part, a in chains]
    question, *embeddings = text_embeddings([clause.text, *texts])
    wraps = any(word.startswith(("encircl", "wrap")) for word in clause.words)
    grasp_part = "body" if wraps else "handle"
    ranks = {item.id: rank for rank, item in enumerate(objects)}
    scored = []
    for chain, embedding in zip(chains, embeddings, strict=True):
        item, part, affordance = chain
        cosine = float(question @ embedding)
        verb_score = _verb_score(action_name(affordance.action), intents)
        is_named = f" {plain(part.part_name)} " in f" {clause.text} "
        is_grasped = grasp_part in part.part_name and "grasp" in intents
        score = cosine + 0.3 * verb_score + 0.15 * (is_named + is_grasped) + 0.05 * part.score
        if verb_score or (not intents and cosine > _MIN_COSINE):
            scored.append((score - 0.02 * ranks[item.id], chain))
    if not scored:
        verbs = " or ".join(dict.fromkeys(intents)) or "do that"
        raise RefusalError("affordance_not_found", f"nothing in view has a place to {verbs}")
    return max(scored, key=lambda pair: pair[0])[1]


def _verb_score(action: str, intents: Sequence[str]) -> float:
    """How well the action serves the question's verbs, of which the later matter more."""
    best = 0.0
    for index, intent in enumerate(intents):
        actions = actions_for(intent)
        if match_score(action, actions):
            weight = 1 if action == actions[0] else 0.7
            best = max(best, (1 + 0.2 * index) * weight)
    return best
