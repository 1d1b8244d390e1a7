import pytest

from sceneparser_ros import Affordance, InputError, Object, Part, Scene
from sceneparser_ros.planning.locate import locate


def part(name, action):
    return Part(
        part_name=name, bbox=(0, 0, 9, 9), affordances=[Affordance(action=action, point=(1, 1))]
    )


SCENE = Scene(
    objects=[
        Object(
            name="mug", bbox=(0, 0, 9, 9), parts=[part("body", "hold"), part("handle", "grasp")]
        ),
        Object(name="desk lamp", bbox=(0, 0, 9, 9), parts=[part("switch", "turn on")]),
    ]
)


@pytest.mark.parametrize(
    ("question", "expected"),
    [
        ("Where do I grasp the mug?", "handle"),
        ("where do i hold the mug", "body"),
        ("pick up a cup", "handle"),
        ("Where can I turn on the  Desk Lamp ?", "switch"),
    ],
)
def test_a_question_finds_its_part(question, expected):
    assert locate(SCENE, question)[1].part_name == expected


@pytest.mark.parametrize(
    ("scene", "question", "reason", "code"),
    [
        (SCENE, "grasp the knife", "no knife is in view; seen: desk lamp, mug", "object_not_found"),
        (SCENE, "cut the mug", "its actions: grasp, hold", "affordance_not_found"),
        (SCENE, "mug", "ask in the form", "not_understood"),
        (Scene(status="failed", error="dark"), "grasp the mug", "failed: dark", "parse_failed"),
    ],
)
def test_no_answer_comes_with_its_reason(scene, question, reason, code):
    with pytest.raises(InputError, match=reason) as raised:
        locate(scene, question)
    assert raised.value.code == code
