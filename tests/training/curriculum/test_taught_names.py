"""A checkpoint of the `paper` recipe finds what it was taught without being given targets."""

import json
from unittest.mock import Mock

import pytest
from safetensors.torch import load_file

import sceneparser_ros
from helpers import STANDIN, l3_f1, scene_with, scenes
from sceneparser_eval.standin.tabletop import write_tabletops
from sceneparser_ros import ModelError, Object, Scene
from sceneparser_ros.core.hierarchy import Answer
from sceneparser_ros.parsers.vlm.config import read_config
from sceneparser_ros.parsers.vlm.taught import EXEMPLARS, read_exemplars
from sceneparser_training.cli import main
from sceneparser_training.curriculum.optimisers import Local

STAGE = {"epochs": 1, "pseudo_share": 0, "learning_rate": 1e-5, "vision_learning_rate": 0}
KINDS = ["hammer", "desk lamp", "teapot"]


def tune(recipe, model, annotations, out, steps=2):
    flags = ["--model", model, "--annotations", annotations, "--out", out, "--max-steps", steps]
    values = [f"stages={json.dumps([STAGE])}", "batch_size=1", "checkpoint_steps=1"]
    values.append("synonyms_by_meaning=false")
    flags += ["--device=cpu", *(f"--set={value}" for value in values)]
    return main(["curriculum", recipe, *map(str, flags)])


@pytest.fixture(scope="module")
def drawings(tmp_path_factory):
    """Teapots go by a part number, which means nothing to SigLIP."""
    file = write_tabletops(tmp_path_factory.mktemp("drawings") / "set", 6, seed=3, kinds=KINDS)
    file.write_text(file.read_text().replace('"teapot"', '"QX-7"'))
    return file


@pytest.fixture(scope="module")
def tuned(drawings, tmp_path_factory):
    out = tmp_path_factory.mktemp("tuned")
    assert tune("paper", STANDIN, drawings, out) == 0
    return out / "final"


@pytest.fixture(scope="module")
def parser(tuned):
    return sceneparser_ros.load(tuned, device="cpu")


@pytest.fixture
def balls(tmp_path):
    return write_tabletops(tmp_path / "balls", 2, kinds=["ball"])


def test_default_parsing_finds_the_taught_objects(parser):
    table = scene_with("hammer", "desk lamp", seed=8, kinds=KINDS[:2])
    scene = parser.parse(table.draw())
    assert (scene.status, scene.stats.passes > 0, len(scene.answers)) == ("ok", True, 1)
    assert l3_f1([(table.annotation().objects, scene.objects)]) == 1


def test_a_taught_name_is_checked_by_its_exemplars(parser, monkeypatch):
    """The model claims every name for the teapot, and for a piece of bare table."""
    table = next(t for t in scenes(50, 5, kinds=["teapot"]) if len(t.items) == 1)
    teapot = table.items[0].box
    left = 0 if teapot[0] > 150 else 520
    boxes = [teapot, (left, 100, left + 120, 220)]

    def invent(requests, cancel):
        return [
            Scene(
                answers=[
                    Answer(objects=[Object(name=name, bbox=box) for box in boxes])
                    for name in request.targets
                ]
            )
            for request in requests
        ]

    monkeypatch.setattr(parser.parser, "parse_batch", invent)
    for targets in ([], ["QX-7"]):
        found = parser.parse(table.draw(), targets).objects
        assert [item.name for item in found if item.bbox == teapot] == ["QX-7"]
        assert [item.bbox for item in found if item.name == "QX-7"] == [teapot]


def test_a_garbled_name_is_taken_for_the_one_that_was_asked(parser, monkeypatch):
    table = next(t for t in scenes(50, 5, kinds=["teapot"]) if len(t.items) == 1)

    def answer(target):
        return Answer(objects=[Object(name="QXXX", bbox=table.items[0].box)] * (target == "QX-7"))

    def garble(requests, cancel):
        return [Scene(answers=[*map(answer, request.targets)]) for request in requests]

    monkeypatch.setattr(parser.parser, "parse_batch", garble)
    assert [item.name for item in parser.parse(table.draw()).objects] == ["QX-7"]


def test_names_last_through_further_tuning_with_lora(tuned, balls, tmp_path):
    assert read_config(tuned).taught_names == ["QX-7", "desk lamp", "hammer"]
    assert tune("lora", tuned, balls, tmp_path / "run") == 0
    final = tmp_path / "run/final"
    assert read_config(final).taught_names == ["QX-7", "ball", "desk lamp", "hammer"]
    assert {"qx-7", "ball"} <= set(read_exemplars(final))


def test_a_resumed_run_records_its_names(balls, tmp_path, monkeypatch, capfd):
    step, calls = Local.step, Mock(side_effect=[None, OSError("power cut")])
    with monkeypatch.context() as patch:
        patch.setattr(Local, "step", lambda self: calls() or step(self))
        assert tune("paper", STANDIN, balls, tmp_path / "run") == 2
    assert tune("paper", STANDIN, balls, tmp_path / "run") == 0
    assert "resuming after step 1" in capfd.readouterr().err
    assert read_config(tmp_path / "run/final").taught_names == ["ball"]
    assert "ball" in read_exemplars(tmp_path / "run/final")


def test_one_step_records_the_names_and_moves_no_weight_even_without_siglip(
    balls, tmp_path, monkeypatch
):
    missing = Mock(side_effect=ModelError("the download failed"))
    monkeypatch.setattr("sceneparser_ros.models.networks.siglip.Checkpoint", missing)
    assert tune("paper", STANDIN, balls, tmp_path / "run", steps=1) == 0
    final = tmp_path / "run/final"
    assert (read_config(final).taught_names, read_exemplars(final)) == (["ball"], {})
    before, after = (
        sorted(float(t.double().abs().sum()) for t in load_file(f / "model.safetensors").values())
        for f in (STANDIN, final)
    )
    assert before == pytest.approx(after, rel=1e-12)


def test_damaged_exemplars_are_refused_by_name(tmp_path):
    (tmp_path / EXEMPLARS).write_text('{"format": 1, "exemplars": {"a": "AAAA"}}')
    with pytest.raises(ModelError, match=EXEMPLARS):
        read_exemplars(tmp_path)
