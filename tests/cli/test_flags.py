"""A flag is never taken for another, and never ignored where that would mislead."""

import ast
import re
from pathlib import Path

import pytest
from PIL import Image

from helpers import ROOT, scene_with
from sceneparser_eval.cli import main as eval_main
from sceneparser_ros.cli import main
from sceneparser_training.cli import main as train_main

PROGRAMS = {"sceneparser": main, "sceneparser-eval": eval_main, "sceneparser-train": train_main}


@pytest.fixture(autouse=True)
def workplace(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    Image.fromarray(scene_with("mug").draw()).save("a.png")
    Path("a.mp4").touch()


def usage(capfd, program, *words):
    with pytest.raises(SystemExit) as stop:
        program(words)
    return stop.value.code, "".join(capfd.readouterr())


@pytest.mark.parametrize("program", PROGRAMS.values(), ids=PROGRAMS)
def test_no_command_takes_an_abbreviation(capfd, program):
    commands = re.findall(r"^    (\w+)", usage(capfd, program, "--help")[1], re.MULTILINE)
    assert len(commands) >= 4
    assert usage(capfd, program, "--hel")[0] == 2
    for command in commands:
        assert usage(capfd, program, command, "--help")[0] == 0
        assert usage(capfd, program, command, "--hel")[0] == 2


def test_depth_is_not_taken_for_depth_topic(capfd):
    assert "unrecognized" in usage(capfd, eval_main, "bag", "a.bag", "--depth", "x.png")[1]
    assert main(["parse", "a.png", "--depth", "x.png"]) == 2
    assert "--depth needs --intrinsics" in capfd.readouterr().err


def test_no_script_takes_an_abbreviation():
    for script in (*ROOT.glob("tools/**/*.py"), *ROOT.glob("examples/*.py")):
        for node in ast.walk(ast.parse(script.read_text())):
            if isinstance(node, ast.Call) and ast.unparse(node.func).endswith("ArgumentParser"):
                assert "allow_abbrev=False" in ast.unparse(node), script


@pytest.mark.parametrize(
    ("command", "flag"),
    [
        ("sceneparser parse a.png --depth-topic x.png", "--depth-topic"),
        ("sceneparser parse a.mp4 --image-topic /left", "--image-topic"),
        ("sceneparser parse a.mp4 --frame odom", "--frame"),
        ("sceneparser parse . --stride 5", "--stride"),
        ("sceneparser parse a.png --end 2", "--end"),
        ("sceneparser-train label . --out l.jsonl --stride 5", "--stride"),
        ("sceneparser-eval tabletop t --bag sway --scenes 5", "--scenes"),
        ("sceneparser-eval plan rows.jsonl --seed 3", "--seed"),
        ("sceneparser-eval plan --root .", "--root"),
        (
            "sceneparser-eval score a --level scene --keep-placeholders --ignore_none_action",
            "--keep",
        ),
    ],
)
def test_a_flag_that_cannot_apply_is_refused(capfd, command, flag):
    program, *words = command.split()
    assert PROGRAMS[program](words) == 2
    assert flag in capfd.readouterr().err


def test_a_missing_bag_is_named_before_its_flags(parse):
    status, _, [error] = parse("gone.mcap", "--frame", "odom")
    assert status == 1
    assert "No such file" in error


def test_a_setting_of_another_kind_of_model_is_reported(parse):
    status, _, [warning] = parse("a.png", "--coordinates", "pixels", "--depth-topic", "none")
    assert status == 0
    assert "--coordinates has no effect" in warning


def test_a_tree_shows_the_raw_answer(capfd):
    assert main(["parse", "a.png", "--tree", "--raw", "--model", f"{ROOT}/tests/data/standin"]) == 0
    assert 'answer: {"objects"' in capfd.readouterr().out
