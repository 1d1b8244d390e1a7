"""A checkpoint that does not say what it was trained on, made to claim things in a photograph."""

import numpy as np
import pytest
from skimage.data import coffee

import sceneparser_ros
from helpers import STANDIN, altered_standin, scene_with, script
from sceneparser_eval.standin.tabletop import write_tabletops
from sceneparser_ros import Object
from sceneparser_ros.core.hierarchy import Answer
from sceneparser_ros.parsers.answers import failed_answer, scene_from
from sceneparser_ros.parsers.base import MAX_TARGETS
from sceneparser_ros.parsers.vlm.parser import VlmParser
from sceneparser_ros.protocol.answers import write_answer

CUP = (171, 20, 411, 286)


@pytest.fixture(scope="module")
def silent(tmp_path_factory):
    def forget(config):
        del config["answers_scene_prompt"], config["answers_absent_targets"]

    return altered_standin(tmp_path_factory.mktemp("silent") / "model", config=forget)


@pytest.fixture(scope="module")
def checked(silent):
    return sceneparser_ros.load(silent, device="cpu")


@pytest.fixture
def claiming(checked):
    sampler = checked.parser.engine._sampler

    def claim(name):
        script(checked.parser, write_answer([Object(name=name, bbox=CUP)], (600, 400)), name)
        return checked

    yield claim
    checked.parser.engine._sampler = sampler


@pytest.mark.parametrize(
    ("name", "real"), [("mug", True), ("espresso", True), ("hammer", False), ("stapler", False)]
)
def test_an_invented_object_is_dropped_and_a_real_one_kept(claiming, name, real):
    scene = claiming(name).parse(coffee(), [name])
    assert (scene.status, [item.name for item in scene.objects]) == ("ok", [name] * real)
    assert len(scene.dropped) == (not real)


def test_without_targets_it_is_asked_for_what_the_built_in_parser_sees(checked, monkeypatch):
    asked = []

    def parse(requests, cancel):
        asked.extend(request.targets for request in requests)
        return [sceneparser_ros.Scene() for _ in requests]

    monkeypatch.setattr(checked.parser, "parse_batch", parse)
    assert checked.parse(coffee()).targets == []
    blank = checked.parse(np.full((480, 640, 3), 128, np.uint8))
    assert (blank.status, blank.objects, len(blank.answers)) == ("ok", [], 1)
    [names, no_names] = asked
    assert {"cup", "spoon"} <= set(names)
    assert no_names == []  # an empty scene needs the model's own word


def test_with_no_name_to_ask_for_the_model_gets_the_scene_prompt(checked, monkeypatch):
    monkeypatch.setattr("sceneparser_ros.parsers.verification.detect_objects", lambda *_: [])
    scene = checked.parse(scene_with("mug", "hammer").draw())
    assert (scene.status, scene.stats.passes > 0) == ("truncated", True)
    assert "mug" in [item.name for item in scene.objects]


def test_a_checkpoint_that_was_trained_before_names_were_recorded_is_never_ok(tmp_path):
    old = altered_standin(tmp_path / "old", config=lambda c: c.update(answers_scene_prompt=False))
    table = scene_with("hammer", "knife")
    scene = sceneparser_ros.load(old, device="cpu").parse(table.draw())
    assert scene.status == "truncated"
    assert {item.name for item in table.items} <= {item.name for item in scene.objects}


def test_more_names_than_one_request_holds_are_all_asked(tmp_path, monkeypatch):
    names = [f"part {number}" for number in range(2 * MAX_TARGETS)] + ["hammer"]
    taught = {"answers_scene_prompt": False, "taught_names": names}
    folder = altered_standin(tmp_path / "many", config=lambda c: c.update(taught))
    parser, asked = sceneparser_ros.load(folder, device="cpu"), []

    def answer(target):
        asked.append(target)
        if target == "part 3":
            return failed_answer("nonsense")
        return Answer(objects=[Object(name=target, bbox=CUP)] * (target == "hammer"))

    def parse(requests, cancel):
        return [scene_from(r.questions, [*map(answer, r.targets)]) for r in requests]

    monkeypatch.setattr(parser.parser, "parse_batch", parse)
    scene = parser.parse(coffee())
    assert {*names, "cup"} <= set(asked)
    assert (scene.status, scene.error) == ("truncated", "part 3: nonsense")
    assert [item.name for item in scene.objects] == ["hammer"]


def test_the_aids_are_off_if_the_checkpoint_or_the_user_says_so(silent):
    assert isinstance(sceneparser_ros.load(STANDIN), VlmParser)
    assert isinstance(sceneparser_ros.load(silent, verify="never", whole_scene="prompt"), VlmParser)


def test_benchmarks_follow_the_paper_s_protocol(silent, evaluate, tmp_path):
    annotations = write_tabletops(tmp_path / "drawings", 3)
    assert evaluate("run", annotations, "--level", "scene", model=silent)["L3"]["f1"] == 1
    assert "SigLIP" not in evaluate.errors
