"""From each question's answer to the frame's scene."""

from collections.abc import Iterable, Sequence

from sceneparser_ros.core.arrays import Size
from sceneparser_ros.core.hierarchy import Answer, Scene, Stats
from sceneparser_ros.parsers.repeats import merge_repeats
from sceneparser_ros.protocol.answers import to_objects
from sceneparser_ros.protocol.grammar import Node
from sceneparser_ros.protocol.placeholders import without_placeholders


def answer_from(
    text: str,
    nodes: Sequence[Node],
    size: Size,
    cut_off: str | None = None,
    scores: Iterable[float] | None = None,
) -> Answer:
    """`cut_off` says why the text is not whole, if it is not."""
    objects = to_objects(nodes, size, scores)
    if not cut_off and len(objects) < sum(node.depth == 0 for node in nodes):
        cut_off = "the model named an object without a valid box"
    return Answer(
        text=text, objects=objects, status="truncated" if cut_off else "ok", error=cut_off
    )


def failed_answer(error: object, text: str = "") -> Answer:
    return Answer(text=text, status="failed", error=str(error))


def scene_from(
    questions: Sequence[str | None],
    answers: Sequence[Answer],
    stats: Stats | None = None,
    size: Size = (0, 0),
) -> Scene:
    """The scene of a language model's answers. With the image's size, near repeats merge too.

    An answer that broke off before any object says nothing about the frame, which then fails.
    """
    scene = join_answers(questions, answers, size)
    scene.stats = stats or Stats()
    if scene.status == "truncated" and not scene.objects:
        scene.status = "failed"
    return scene


def join_answers(questions: Sequence[str | None], answers: Sequence[Answer], size: Size) -> Scene:
    """Each target keeps the objects that it has when asked alone, even if another has them too.

    Only two words for one kind, such as cup and mug, list an object once. The frame fails with
    any answer, since a model that writes nonsense for one target may be wrong about the others.
    """
    scene = Scene(answers=list(answers))
    for target, answer in zip(questions, answers, strict=True):
        if answer.status != "ok" and scene.status != "failed":
            scene.status = answer.status
            scene.error = f"{target}: {answer.error}" if target else answer.error
    if scene.status != "failed":
        objects = [item for answer in answers for item in answer.objects]
        scene.objects = merge_repeats(without_placeholders(objects), size)
    return scene
