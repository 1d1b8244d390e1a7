import pytest
from hypothesis import given
from hypothesis import strategies as st
from transformers import AutoTokenizer

from helpers import STANDIN
from sceneparser_ros import Affordance, InputError, Object, Part
from sceneparser_ros.protocol import placeholders, prompts
from sceneparser_ros.protocol.answers import read_answer, read_nodes, write_answer, write_nodes
from sceneparser_ros.protocol.coordinates import dequantise, quantise
from sceneparser_ros.protocol.grammar import Node

SIZE = (640, 480)
GRASP = Affordance(action="grasp", point=(288, 144))
HANDLE = Part(part_name="handle", bbox=(256, 96, 320, 192), affordances=[GRASP])
MUG = Object(name="mug", bbox=(64, 48, 320, 240), parts=[HANDLE])
TEXT = (
    '{"objects": [{"name": "mug", "bbox": "<99><99><499><499>", "parts": [{"part_name": "handle", '
    '"bbox": "<399><199><499><399>", "affordances": [{"action": "grasp", '
    '"point": "<449><299>"}]}]}]}'
)


@st.composite
def answers(draw):
    nodes, depth = [], -1
    for _ in range(draw(st.integers(0, 8))):
        depth = draw(st.integers(0, min(depth + 1, 2)))
        bins = draw(st.tuples(*[st.integers(0, 999)] * (2 if depth == 2 else 4)))
        nodes.append(Node(depth, draw(st.text(min_size=1, max_size=6)), bins))
    return nodes


def test_an_answer_is_written_as_checkpoints_are_trained():
    assert write_answer([MUG], SIZE) == TEXT
    assert write_answer([], SIZE) == '{"objects": []}'


@given(answers())
def test_nodes_survive_a_round_trip(nodes):
    assert read_nodes(write_nodes(nodes)) == nodes


def test_coordinates_clamp_and_span_the_image():
    assert quantise((-5, 0, 640, 9000), SIZE) == (0, 0, 999, 999)
    assert dequantise((999, 333), SIZE) == (640, 160)


def test_writing_sorts_and_drops_duplicates_and_inverted_parts():
    inverted = Part(part_name="lid", bbox=(100, 0, 10, 10))
    twin = HANDLE.model_copy(update={"part_name": " Handle", "affordances": []})
    mug = MUG.model_copy(update={"parts": [HANDLE, inverted, twin]})
    lost, ball = Object(name="a", bbox=(9, 9, 1, 1)), Object(name="ball", bbox=(0, 0, 9, 9))
    nodes = read_nodes(write_answer([lost, mug, MUG, ball], SIZE))
    assert [node.label for node in nodes] == ["ball", "mug", "handle", "grasp", "a"]
    assert nodes[-1].bins is None


def test_every_cut_of_an_answer_keeps_only_whole_nodes():
    whole = read_nodes(TEXT)
    for end in range(TEXT.index("[") + 1, len(TEXT)):
        placed = [node for node in read_nodes(TEXT[:end]) if node.bins]
        assert placed == whole[: TEXT[:end].count('>"')]


def test_a_fenced_answer_reads_like_a_bare_one():
    assert read_answer(f"Here:\n```json\n{TEXT}\n```<|im_end|>", SIZE) == read_answer(TEXT, SIZE)


@pytest.mark.parametrize("text", ["", "no", "{}", '{"objects": 3}', "{" + '"a":[' * 9999])
def test_other_text_is_an_error_and_not_an_empty_scene(text):
    with pytest.raises(InputError):
        read_answer(text, SIZE)


def test_children_of_an_object_without_a_box_do_not_join_its_neighbour():
    ball = Node(0, "ball", (1, 1, 9, 9))
    text = write_nodes([ball, Node(0, "mug", None), *read_nodes(TEXT)[1:]])
    assert [(item.name, item.parts) for item in read_answer(text, SIZE)] == [("ball", [])]


def test_placeholders_complete_a_tree_and_come_out_again():
    plain = [MUG, Object(name="ball", bbox=(0, 0, 10, 20))]
    completed = placeholders.with_placeholders(plain)
    [part] = completed[1].parts
    assert (part.part_name, part.bbox) == ("__placeholder_part__", (0, 0, 10, 20))
    assert [a.action for a in part.affordances] == ["__none__"]
    assert placeholders.without_placeholders(completed) == plain


def test_the_prompt_is_what_the_chat_template_gives():
    asked = prompts.question("mug")
    messages = [
        {"role": "system", "content": "You are a helpful assistant"},
        {"role": "user", "content": [{"type": "image"}, {"type": "text", "text": asked}]},
    ]
    tokenizer = AutoTokenizer.from_pretrained(STANDIN)
    expected = tokenizer.apply_chat_template(messages, tokenize=False, add_generation_prompt=True)
    assert prompts.chat(asked) == expected
