"""Answers that go wrong. The model's wishes are scripted; decoding is the real thing."""

import json

import numpy as np
import pytest
import torch
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st

import sceneparser_ros
from helpers import altered_standin, scene_with, script
from sceneparser_ros.parsers.vlm import memory
from sceneparser_ros.protocol.answers import write_nodes
from sceneparser_ros.protocol.formats import FORMATS, from_hierarchy
from sceneparser_ros.protocol.grammar import Node

TINY = np.full((112, 112, 3), 128, np.uint8)
MUG, BALL = Node(0, "mug", (10, 10, 500, 500)), Node(0, "ball", (600, 10, 700, 100))
HANDLE, GRASP = Node(1, "handle", (20, 20, 90, 90)), Node(2, "grasp", (50, 50))


def labels(scene):
    return [
        label
        for item in scene.objects
        for label in [item.name]
        + [x for p in item.parts for x in [p.part_name, *(a.action for a in p.affordances)]]
    ]


@pytest.mark.parametrize("seed", range(4))
def test_random_weights_fail_quickly(tmp_path, seed):
    torch.manual_seed(seed)

    def scramble(tensors):
        return {k: v if v.ndim == 1 else torch.randn_like(v) * 0.02 for k, v in tensors.items()}

    parser = sceneparser_ros.load(altered_standin(tmp_path / "m", scramble))
    for targets in ([], ["mug", "ball"]):
        scene = parser.parse(scene_with("mug").draw(), targets)
        assert (scene.status, scene.objects) == ("failed", [])
        assert "overruled" in scene.error
        assert scene.stats.passes <= 4


def test_weights_that_give_nan_fail_the_frame(tmp_path):
    def spoil(tensors):
        return tensors | {"model.norm.weight": tensors["model.norm.weight"] * torch.nan}

    scene = sceneparser_ros.load(altered_standin(tmp_path / "m", spoil)).parse(TINY)
    assert scene.status == "failed"
    assert "not finite" in scene.error


@pytest.mark.parametrize(
    ("nodes", "kept"),
    [
        ([MUG] + [BALL] * 50, ["mug", "ball"]),
        ([MUG, HANDLE] + [GRASP] * 50, ["mug", "handle", "grasp"]),
        ([MUG, HANDLE, BALL] * 30, ["mug", "handle", "ball"]),
        ([MUG] + [BALL._replace(bins=(600 + i, 10, 700, 100)) for i in range(50)], ["mug", "ball"]),
        ([MUG, BALL._replace(bins=(0, 0, 0, 0)), BALL], ["mug"]),
        ([MUG, BALL._replace(label="ball" * 900)], ["mug"]),
    ],
)
def test_a_loop_stops_early_and_keeps_what_came_before(standin, nodes, kept):
    scene = script(standin, write_nodes(nodes)).parse(TINY)
    assert (scene.status, labels(scene)) == ("truncated", kept)
    assert scene.stats.tokens < 200


def test_a_row_of_like_objects_is_no_loop(standin):
    row = [Node(0, "ball", (20 * i, 10, 20 * i + 20, 90)) for i in range(45)]
    scene = script(standin, write_nodes(row)).parse(TINY)
    assert (scene.status, len(scene.objects)) == ("ok", 45)


def test_an_overlong_answer_keeps_whole_nodes_only(load_standin):
    rgb = scene_with("mug", "knife").draw()
    whole = load_standin().parse(rgb)
    places = {a.point for _, _, a in whole.chains()} | {item.bbox for item in whole.objects}
    for most in range(40, 60, 3):
        cut = load_standin(max_tokens=most).parse(rgb)
        assert (cut.status, cut.stats.tokens) == ("truncated", most)
        assert labels(cut) == labels(whole)[: len(labels(cut))]
        assert {a.point for _, _, a in cut.chains()} | {o.bbox for o in cut.objects} <= places
    assert load_standin(max_tokens=5).parse(rgb).status == "failed"  # never an empty scene


@pytest.mark.parametrize("ending", ["<50>", '<50>"}]}]}]}', "grasp"])
def test_a_missing_coordinate_is_never_invented(standin, ending):
    text = write_nodes([MUG, HANDLE, GRASP])
    scene = script(standin, text[: text.index("<50>")] + ending).parse(TINY)
    assert (scene.status, labels(scene)) == ("truncated", ["mug", "handle"])


def test_an_object_without_a_box_is_not_silently_lost(standin):
    scene = script(standin, write_nodes([MUG, Node(0, "ball", None), HANDLE])).parse(TINY)
    assert (scene.status, labels(scene)) == ("truncated", ["mug"])


def test_an_empty_scene_needs_the_model_s_own_word(load_standin):
    assert script(load_standin(), '{"objects": []}').parse(TINY).status == "ok"
    assert script(load_standin(), "You are a helpful assistant").parse(TINY).status == "failed"


def test_placeholders_are_in_the_raw_answer_only(standin):
    nodes = [MUG, HANDLE, Node(2, "__none__", (1, 1)), BALL]
    nodes += [Node(1, "__placeholder_part__", BALL.bins), GRASP]
    scene = script(standin, write_nodes(nodes)).parse(TINY)
    assert labels(scene) == ["mug", "handle", "ball"]
    assert scene.texts == [write_nodes(nodes) + "<|im_end|>"]


@pytest.fixture
def rescript(standin):
    sampler = standin.engine._sampler

    def again(tokens):
        standin.engine._sampler = sampler
        return script(standin, tokens)

    return again


@settings(suppress_health_check=[HealthCheck.function_scoped_fixture])
@given(st.data())
def test_any_grammatical_answer_is_written_unchanged(standin, rescript, data):
    """Odd names, missing boxes and odd splits into tokens, after whatever came before."""
    nodes, depth, vocabulary = [], -1, standin.engine.vocabulary
    for index in range(data.draw(st.integers(0, 7))):
        depth = data.draw(st.integers(0, min(depth + 1, 2)))
        label = data.draw(st.sampled_from(["mug", "handle", 'a"b', "\\", "茶杯", "a", '": "']))
        boxless = depth == 0 and data.draw(st.integers(0, 4)) == 0
        bins = (index * 50, 1, 900, 900)[: 2 if depth == 2 else 4]
        nodes.append(Node(depth, label, None if boxless else bins))
    tokens = []
    for token in vocabulary.encode(write_nodes(nodes), special=True):
        spelling = vocabulary.spellings[token]
        split = len(spelling) > 1 and data.draw(st.integers(0, 5)) == 0
        tokens += [vocabulary.spellings.index(bytes([b])) for b in spelling] if split else [token]
    assert rescript(tokens).parse(TINY).texts == [write_nodes(nodes) + "<|im_end|>"]


def test_what_drafts_learn_is_bounded(monkeypatch):
    monkeypatch.setattr(memory, "MAX_CONTEXTS", 50)
    learned, sizes = memory.Memory(), []
    for index in range(2000):
        learned.learn([MUG._replace(label=f"thing {index}"), HANDLE._replace(label=f"{index}")])
        sizes.append(len(learned))
    assert sizes[-1] == sizes[999] < 400


PLACES = [GRASP._replace(bins=(100 * n, 200)) for n in range(1, 5)]


@pytest.mark.parametrize(
    ("name", "chains"),
    [
        ("points", [("whole", "whole")] * 4),
        ("object_points", [("mug", "whole")] * 4),
        ("triplets", [("mug", "handle")] * 4),  # the mug four times over, which is no loop
    ],
)
def test_the_ablations_checkpoints_give_trees(tmp_path, name, chains):
    folder = altered_standin(tmp_path / "m", config=lambda c: c.update(answer_format=name))
    text = write_nodes(from_hierarchy([MUG, HANDLE, *PLACES], FORMATS[name]), FORMATS[name])
    scene = script(sceneparser_ros.load(folder, device="cpu"), text).parse(TINY)
    assert (scene.status, len(scene.objects)) == ("ok", 1)
    assert [(item.name, part.part_name) for item, part, _ in scene.chains()] == chains
    assert len({affordance.point for *_, affordance in scene.chains()}) == 4
    assert json.loads(text)


def test_a_loop_of_whole_triplets_is_cut(tmp_path):
    folder = altered_standin(tmp_path / "m", config=lambda c: c.update(answer_format="triplets"))
    text = write_nodes([MUG, HANDLE, GRASP] * 9, FORMATS["triplets"])
    scene = script(sceneparser_ros.load(folder, device="cpu"), text).parse(TINY)
    assert (scene.status, len(list(scene.chains()))) == ("truncated", 1)
