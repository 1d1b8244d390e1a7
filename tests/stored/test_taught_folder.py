import json
from pathlib import Path

import pytest
import torch
from safetensors.torch import load_file

import sceneparser_ros
from sceneparser_ros.parsers.builtin.taught_model import TaughtModel
from sceneparser_ros.sensors.images import read_image


def test_it_finds_what_it_found(released):
    [stored] = json.loads((released / "lines/teapot.jsonl").read_bytes())["objects"]
    [found] = (
        sceneparser_ros.load("taught").parse(read_image(Path("teapot.png")), ["teapot"]).objects
    )
    # The networks run in bfloat16 on some processors, which may move a box by a patch.
    assert found.name == "teapot"
    assert found.bbox == pytest.approx(stored["bbox"], abs=15)
    assert [part.part_name for part in found.parts] == ["body", "handle", "lid", "spout"]
    for part, was in zip(found.parts, stored["parts"], strict=True):
        assert part.bbox == pytest.approx(was["bbox"], abs=15)
        for affordance, earlier in zip(part.affordances, was["affordances"], strict=True):
            assert affordance.action == earlier["action"]
            assert affordance.point == pytest.approx(earlier["point"], abs=15)


def test_nothing_is_lost_when_it_is_saved_again(released):
    """As `teach --base` does with all that it does not teach anew."""
    TaughtModel.load(released / "taught").save(released / "again")
    before = load_file("taught/heads.safetensors")
    after = load_file("again/heads.safetensors")
    torch.testing.assert_close({name: after[name] for name in before}, before, rtol=0, atol=0)
    manifest = TaughtModel.load(released / "again").manifest
    assert [(head.object, head.part, head.action, head.photographs) for head in manifest.parts] == [
        ("teapot", "body", "", 3),
        ("teapot", "handle", "grasp", 3),
        ("teapot", "lid", "lift", 3),
        ("teapot", "spout", "pour", 3),
    ]
