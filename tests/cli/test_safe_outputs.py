"""No output of `sceneparser` replaces anybody's file, or good results with a failure."""

import os
import shutil
from pathlib import Path

import numpy as np
import pytest
from PIL import Image

from helpers import STANDIN, json_lines, scene_with
from kept_files import contents, never_loading
from sceneparser_eval.standin.motions import write_moving
from sceneparser_ros import Scene
from sceneparser_ros.cli import main
from sceneparser_ros.core.files import finished
from sceneparser_ros.core.frame import Frame
from sceneparser_ros.parsers.vlm.parser import VlmParser
from sceneparser_ros.pipeline.messages import scene_message
from sceneparser_ros.planning.plans import Plan
from sceneparser_ros.planning.visualization import draw_plan
from sceneparser_ros.sensors.bag_types import bag_writer, make
from sceneparser_ros.sensors.bags import Bag
from sceneparser_ros.sensors.images import read_image
from sceneparser_ros.visualization.overlay import draw_scene

MUG = scene_with("mug").draw()
KNIFE = scene_with("knife", seed=5).draw()
AS_RELEASED = {"quality": 92, "subsampling": 0}


@pytest.fixture(autouse=True)
def workplace(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    for folder in ("in", "photos"):
        Path(folder).mkdir()
    Image.fromarray(MUG).save("in/a.png")
    Image.fromarray(KNIFE).save("in/b.png")


@pytest.fixture
def belongings():
    for name in ("a.jpg", "b.jpg", "bag.000001.jpg"):
        Image.fromarray(np.fliplr(KNIFE)).save(f"photos/{name}", **AS_RELEASED)
    shutil.copyfile("photos/a.jpg", "photos/no_suffix")
    for folder, link in (("soft", os.symlink), ("hard", os.link)):
        Path(folder).mkdir()
        link(Path("photos/a.jpg").absolute(), f"{folder}/a.jpg")
        link(Path("in/a.png").absolute(), f"{folder}.jsonl")
    write_moving(Path("moving"), "sway", 2, 0)
    with bag_writer(Path("bag")) as write:
        for topic, time, image in Bag(Path("moving")).read(["/image"]):
            write(topic, time, image)
            write("/scene", time, scene_message(make, Frame(None, stamp_ns=time), Scene()))
    Path("model/b.jpg").mkdir(parents=True)
    Path("model/config.json").write_text("{}")
    Path("notes.txt").write_text("mine")


@pytest.mark.parametrize(
    ("command", "cause"),
    [
        ("parse --out photos/a.jpg photos/b.jpg", "other than scenes"),
        ("parse in --out photos/no_suffix", "other than scenes"),
        ("parse in --out notes.txt", "other than scenes"),
        ("parse in --out bag/bag.mcap", "other than scenes"),
        ("parse in --out bag/metadata.yaml", "other than scenes"),
        ("parse moving --out moving/annotations.jsonl", "other than scenes"),
        ("parse in --out soft.jsonl", "is an input"),
        ("parse in --out hard.jsonl", "is an input"),
        ("parse bag --out bag/metadata.yaml", "is an input"),
        ("parse bag --out bag/more.mcap", "a recording's name"),
        ("parse in --model model --out model/config.json", "is an input"),
        ("parse in --ignore-mask photos/a.jpg --out photos/a.jpg", "is an input"),
        ("parse in --ignore-mask photos/a.jpg --overlay photos", "is an input"),
        ("parse soft --overlay photos", "is an input"),
        ("parse hard --overlay photos", "is an input"),
        ("parse in --overlay photos", "not a picture that this command drew"),
        ("parse in --overlay soft", "not a picture that this command drew"),
        ("parse bag --overlay photos", "not a picture that this command drew"),
        ("draw bag --overlay photos", "not a picture that this command drew"),
        ("plan in/a.png lift --overlay photos/a.jpg", "not a picture that this command drew"),
        ("plan in/a.png lift --overlay bag/bag.mcap", "a recording's name"),
        ("plan photos/a.jpg lift --overlay hard/a.jpg", "is an input"),
        ("parse in --out x --overlay x", "two outputs"),
        ("parse in --out x --out-bag x", "two outputs"),
        ("parse in --overlay x --out-bag x", "two outputs"),
        ("parse in --out x/metadata.yaml --out-bag x", "two outputs"),
        ("parse in --out x/a.jpg --overlay x", "a picture's name"),
        ("parse in --out x --overlay x/y", "needs a folder"),
        ("parse in --overlay notes.txt", "needs a folder"),
        ("parse in --out photos", "is a folder"),
        ("parse in --overlay model", "is a folder"),
        ("parse in --out-bag bag", "never overwritten"),
    ],
)
def test_a_refusal_comes_first_and_loses_nothing(belongings, monkeypatch, capfd, command, cause):
    never_loading(monkeypatch, "sceneparser_ros.cli.parse", "sceneparser_ros.cli.plan")
    before = contents()
    assert main(command.split()) == 2
    assert cause in capfd.readouterr().err
    assert contents() == before


def test_a_copy_of_the_input_is_no_overlay_of_it(parse):
    Image.fromarray(MUG).save("photos/a.jpg", quality=92)
    assert parse("in", "--overlay", "photos")[0] == 2
    retouched = MUG.copy()
    retouched[100:200, 100:200] = 235
    Image.fromarray(retouched).save("photos/a.jpg", **AS_RELEASED)
    assert parse("in", "--overlay", "photos")[0] == 2
    shutil.copyfile("in/a.png", "copy.png")
    assert main(["plan", "in/a.png", "lift the mug", "--overlay", "copy.png"]) == 2


def test_a_partial_name_that_is_taken_is_left_alone(parse):
    Path("drawn").mkdir()
    shutil.copyfile("in/a.png", "s.jsonl.partial")
    os.symlink("../in/b.png", "drawn/a.jpg.partial")
    before = contents()
    assert parse("in", "--out", "s.jsonl", "--overlay", "drawn")[0] == 0
    after = contents()
    assert before.items() <= after.items()
    assert after.keys() - before.keys() == {"s.jsonl", "drawn/a.jpg", "drawn/b.jpg"}


def test_a_failed_write_leaves_the_earlier_file_and_no_litter():
    before = contents()
    with pytest.raises(ZeroDivisionError), finished(Path("in/a.png")) as partial:
        partial.write_text(str(1 / 0))
    assert contents() == before


def test_a_second_run_replaces_its_own_outputs(parse):
    command = "in", "--out", "results", "--overlay", "photos"
    assert parse(*command)[0] == 0
    before = contents()
    Image.fromarray(KNIFE).save("in/a.png")
    assert parse(*command)[0] == 0
    after = contents()
    assert after.keys() == before.keys()
    assert after["results"] != before["results"]
    assert after["photos/a.jpg"] != before["photos/a.jpg"]


@pytest.mark.parametrize("found", [True, False], ids=["objects", "nothing"])
def test_an_overlay_from_before_the_mark_is_replaced(parse, standin, found):
    scene = standin.parse(MUG) if found else Scene()
    Image.fromarray(draw_scene(MUG, scene)).save("photos/a.jpg", **AS_RELEASED)
    before = Path("photos/a.jpg").read_bytes()
    assert parse("in", "--overlay", "photos")[0] == 0
    assert Path("photos/a.jpg").read_bytes() != before


@pytest.mark.parametrize("name", ["p.png", "p.jpg", "p.bmp", "p.webp", "p.tif", "p.gif", "p"])
def test_a_plan_replaces_its_own_picture_but_not_with_a_refusal(name):
    kind = Image.registered_extensions().get(Path(name).suffix, "PNG")
    Image.fromarray(draw_plan(MUG, Plan(task="wash up"), Scene())).save(name, kind)  # unmarked
    unmarked = Path(name).read_bytes()
    options = ["--model", str(STANDIN), "--overlay", name]
    for _ in range(2):
        assert main(["plan", "in/a.png", "pick up the mug", *options]) == 0
    good = Path(name).read_bytes()
    assert good != unmarked
    assert read_image(Path(name)).shape == MUG.shape
    assert main(["plan", "in/a.png", "pick up the kettle", *options]) == 1
    assert Path(name).read_bytes() == good


@pytest.mark.parametrize("fault", ["mistyped", "one file", "the model"])
def test_a_failure_keeps_good_results_and_puts_its_lines_beside_them(parse, monkeypatch, fault):
    outputs = "--out", "s.jsonl", "--overlay", "photos"
    assert parse("in", *outputs)[0] == 0
    if fault == "one file":
        Path("in/a.png").write_text("damaged")
    elif fault == "the model":
        failed = Scene(status="failed", error="out of memory")
        monkeypatch.setattr(VlmParser, "_parse", lambda _, r, __: [failed.model_copy() for _ in r])
    before = contents()
    status, _, errors = parse("inn" if fault == "mistyped" else "in", *outputs)
    assert status == 1
    assert before.items() <= contents().items()
    assert "s.jsonl is kept" in errors[-2]
    assert errors[-1].endswith("s.jsonl.partial")
    assert json_lines(Path("s.jsonl.partial").read_text())[0]["status"] == "failed"


def test_a_file_that_always_fails_does_not_stop_results_from_being_renewed(parse):
    Path("in/0.png").write_text("damaged")
    assert parse("in", "--out", "s.jsonl")[0] == 1
    assert parse("in", "--out", "s.jsonl", "--target", "mug")[0] == 1
    assert [line["targets"] for line in json_lines(Path("s.jsonl").read_text())] == [["mug"]] * 3
    assert not Path("s.jsonl.partial").exists()


def test_an_unreadable_file_s_overlay_is_not_given_to_its_namesake(parse):
    Image.fromarray(KNIFE).save("in/a.bmp")
    parse("in", "--overlay", "photos")
    before = Path("photos/a.jpg").read_bytes()
    Path("in/a.bmp").write_text("damaged")
    assert parse("in", "--overlay", "photos")[0] == 1
    assert Path("photos/a.jpg").read_bytes() == before


def test_results_may_go_to_a_descriptor_or_into_the_input_bag_s_folder(parse):
    write_moving(Path("bag"), "sway", 2, 0)
    for _ in range(2):
        assert parse("bag", "--out", "bag/s.jsonl", "--overlay", "bag/drawn")[0] == 0
    with open("bag/s.jsonl", "a") as file:
        assert parse("in", "--out", f"/dev/fd/{file.fileno()}")[0] == 0
    assert len(json_lines(Path("bag/s.jsonl").read_text())) == 4
