"""Questions such as "which part do I hold?". Any verb may be their point, so meaning decides."""

from collections.abc import Sequence

from sceneparser_ros.core.hierarchy import Object
from sceneparser_ros.core.synonyms import action_name, plain
from sceneparser_ros.models.text_embeddings import TextEmbeddings
from sceneparser_ros.planning.phrases import Clause
from sceneparser_ros.planning.plans import Chain, RefusalError
from sceneparser_ros.planning.steps import Steps
from sceneparser_ros.planning.verbs import TOOL_ACTIONS, actions_for, serves

_ANSWERS = 0.4  # the cosine from which a chain answers a question that has no known verb


def best_answer(
    clause: Clause, objects: Sequence[Object], steps: Steps, meanings: TextEmbeddings
) -> Chain:
    """Among `objects`, of which the likeliest come first."""
    intents = [name for name in clause.intents if name != "want"]
    if tools := [name for name in intents if name in TOOL_ACTIONS]:
        objects = [item for item in objects if steps.chains(item, tools)]
    chains = [
        (o, p, a)
        for o in objects
        for p in o.parts
        if steps.allows(o, p.part_name)
        for a in p.affordances
    ]
    question, *texts = meanings(
        [clause.text, *(f"{o.name} {p.part_name} {a.action}" for o, p, a in chains)]
    )
    grip = (
        "body" if any(word.startswith(("encircl", "wrap")) for word in clause.words) else "handle"
    )
    ranks = {item.id: rank for rank, item in enumerate(objects)}
    scored = []
    for (item, part, affordance), text in zip(chains, texts, strict=True):
        cosine, action = float(question @ text), action_name(affordance.action)
        served = [
            (1 + 0.2 * place)
            * (1 if action == actions_for(name)[0] else 0.7)  # later verbs matter more
            for place, name in enumerate(intents)
            if serves(action, actions_for(name))
        ]
        asked = f" {plain(part.part_name)} " in f" {clause.text} "
        holds = grip in part.part_name and "grasp" in intents
        merit = cosine + 0.3 * max(served, default=0) + 0.15 * (asked + holds) + 0.05 * part.score
        if served or (not intents and cosine > _ANSWERS):
            scored.append((merit - 0.02 * ranks[item.id], (item, part, affordance)))
    if not scored:
        raise RefusalError(
            f"nothing in view has a place to {' or '.join(dict.fromkeys(intents)) or 'do that'}"
        )
    return max(scored, key=lambda pair: pair[0])[1]
