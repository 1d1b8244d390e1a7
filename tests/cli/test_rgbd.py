"""`parse` and `plan` with depth from files, and `plan` on all that `parse` takes."""

import json
import re
from pathlib import Path

import cv2
import numpy as np
import pytest
from PIL import Image

from helpers import STANDIN, json_lines
from kept_files import contents, never_loading
from robot.world import standing
from sceneparser_ros.cli import main, results
from sceneparser_ros.sensors.bags import Bag
from sensors.test_bags import TABLE, record

K = "600,600,319.5,239.5"
RGBD = "--depth", "in", "--intrinsics", K
TASK = "pick up the mug"


@pytest.fixture(autouse=True)
def workplace(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    Path("in").mkdir()
    for second in (1, 2):
        table = TABLE.swayed(second)
        Image.fromarray(table.draw()).save(f"in/{second}-color.png", compress_level=1)
        Image.fromarray(standing(table)).save(f"in/{second}-depth.png", compress_level=1)


@pytest.fixture
def plan(capfd):
    def run(*arguments):
        status = main(["plan", *map(str, arguments), "--model", str(STANDIN)])
        return status, *capfd.readouterr()

    return run


def test_files_give_the_3d_that_a_bag_of_the_frame_gives(parse):
    status, [line, _], errors = parse("in", *RGBD)
    assert (status, errors, line["frame_id"]) == (0, [], "camera")
    _, [recorded], _ = parse(record(Path("bag"), [1]))
    for item in recorded["objects"]:
        del item["id"]
    assert line["objects"] == recorded["objects"]
    [mug] = [item for item in line["objects"] if item["name"] == "mug"]
    hold = mug["parts"][0]["affordances"][0]
    x, y = (np.array(hold["point"]) - (320, 240)) * 0.8 / 600
    assert hold["position"] == pytest.approx([x, y, 0.8], abs=1e-3)


def test_the_depth_scale_is_applied_once(parse):
    _, [line], _ = parse("in/1-color.png", *RGBD, "--depth-scale", 0.002, "--target", "mug")
    position = line["objects"][0]["parts"][0]["affordances"][0]["position"]
    assert position[2] == pytest.approx(1.6, abs=1e-3)


def test_a_frame_with_bad_depth_fails_and_the_rest_go_on(parse):
    Image.new("L", (640, 480)).save("in/1-depth.png")
    status, lines, [error] = parse("in", *RGBD)
    assert (status, [line["status"] for line in lines]) == (1, ["failed", "ok"])
    assert error.startswith("in/1-color.png: in/1-depth.png: it is an 8-bit picture")


def test_a_folder_s_depth_is_not_parsed_as_a_photograph(parse):
    status, lines, [warning] = parse("in")
    assert status == 0
    assert [line["image_path"] for line in lines] == ["in/1-color.png", "in/2-color.png"]
    assert "2 skipped as depth, such as 1-depth.png" in warning


@pytest.mark.parametrize("command", ["parse", "plan"])
@pytest.mark.parametrize(
    ("words", "cause"),
    [
        ("in --depth in", "needs --intrinsics"),
        (f"in --intrinsics {K}", "needs --depth"),
        ("in --depth in --intrinsics 600,600", "found 2"),
        (f"in a.mp4 --depth in --intrinsics {K}", "only to images"),
        (f"in --depth in --intrinsics {K} --frame odom", "only to bags"),
        ("in --depth-scale 0.001", "or with --depth"),
        ("in --rectified always", "or with --depth"),
        ("in --depth in --intrinsics k.json --out k.json", "is an input"),
        (f"in --depth in --intrinsics {K} --out in/2-depth.png", "is an input"),
        (f"in --depth in --intrinsics {K} --overlay links", "is an input"),
    ],
)
def test_a_refusal_comes_first_and_loses_nothing(monkeypatch, capfd, command, words, cause):
    never_loading(monkeypatch, f"sceneparser_ros.cli.{command}")
    Path("k.json").write_text(K)
    Path("links").mkdir()
    Path("links/1-color.jpg").symlink_to("../in/1-depth.png")
    before = contents()
    inputs, _, flags = words.partition(" --")
    task = [TASK] if command == "plan" else []
    assert main([command, *inputs.split(), *task, *f"--{flags}".split()]) == 2
    assert cause in capfd.readouterr().err
    assert contents() == before


@pytest.mark.parametrize(
    ("words", "cause"),
    [
        (["in/1-color.png", TASK, *RGBD, "--overlay", "in/1-depth.png"], "is an input"),
        (["in/1-color.png", TASK, "--out", "x", "--overlay", "x"], "two outputs"),
        (["in/1-color.png", TASK, "--depth", "in/2-color.png", "--intrinsics", K], "colour pic"),
        (["in", TASK, "--overlay", "steps.png"], "give a folder"),
        (["in", TASK, "--out", "scenes.jsonl"], "other than plans"),
        (["in/1-color.png", "in/2-color.png"], "the task comes last"),
        (["gone.png", TASK], "gone.png: No such file"),
    ],
)
def test_a_plan_s_own_refusals(plan, monkeypatch, words, cause):
    never_loading(monkeypatch, "sceneparser_ros.cli.plan")
    Path("scenes.jsonl").write_text('{"image_path": "a", "status": "ok", "stats": {}}')
    status, _, errors = plan(*words)
    assert status == 2
    assert cause in errors


def test_one_image_s_step_shows_its_position_only_with_depth(plan):
    step = r"1\. grasp mug > handle, at \(\d+, \d+\)"
    assert re.fullmatch(rf"{step} \[gripper\]\n", plan("in/1-color.png", TASK)[1])
    text = plan("in/1-color.png", *RGBD, TASK)[1]
    assert re.fullmatch(rf"{step}, \(\S+, \S+, 0\.800\) m in camera \[gripper\]\n", text)
    assert "image_path" not in json.loads(plan("in/1-color.png", TASK, "--json")[1])


def test_a_plan_says_why_it_has_no_3d(plan):
    words = "in/1-color.png", TASK, *RGBD, "--depth-scale", 1
    _, text, errors = plan(*words)
    assert "no 3D [gripper]" in text
    assert "no 3D: depth" in errors
    assert json.loads(plan(*words, "--json")[1])["no_3d_code"] == "depth_units"


def test_each_frame_of_a_folder_gets_a_line_and_an_overlay(plan):
    Path("in/0-color.png").write_text("damaged")
    for _ in range(2):  # the second run replaces the first's outputs
        status, text, errors = plan("in", TASK, *RGBD, "--out", "p.jsonl", "--overlay", "drawn")
        assert (status, text) == (1, "")
    lines = json_lines(Path("p.jsonl").read_text())
    assert [line["image_path"] for line in lines] == [f"in/{n}-color.png" for n in range(3)]
    assert [line["status"] for line in lines] == ["failed", "ok", "ok"]
    assert lines[1]["steps"][0]["position"] != lines[2]["steps"][0]["position"]
    assert "in/0-color.png: failed" in errors
    assert sorted(path.name for path in Path("drawn").iterdir()) == ["1-color.jpg", "2-color.jpg"]


def test_a_bag_s_plans_are_in_its_tf_frame_and_time_range(plan):
    words = "--frame", "odom", "--start", 0.5, "--target", "mug", "--out-bag", "out"
    status, text, _ = plan(record(Path("bag"), [1, 2, 3]), TASK, *words)
    lines = json_lines(text)
    assert (status, [line["stamp_ns"] for line in lines]) == (0, [2 * 10**9, 3 * 10**9])
    for second, line in enumerate(lines, 2):
        [step] = line["steps"]
        x, y = (np.array(step["point"]) - (320, 240)) * 0.8 / 600
        assert (line["frame_id"], step["object_id"]) == ("odom", 1)
        assert step["position"] == pytest.approx([second + x, y, 1.8], abs=1e-3)
    written = [message for *_, message in Bag(Path("out")).read(["/planner_probe/plan"])]
    assert [(message.task, message.frame_3d) for message in written] == [(TASK, "odom")] * 2


def test_targets_and_filters_narrow_what_a_plan_may_use(plan):
    Image.fromarray(standing(TABLE.swayed(1)) == 800).save("all.png")
    for words in (["--target", "kettle"], ["--min-score", 1], ["--ignore-mask", "all.png"]):
        assert plan("in/1-color.png", TASK, *words)[:2] == (1, "")
    text = plan("in", TASK, "--tree", "--target", "mug")[1]
    assert text.count("1. grasp mug") == 2
    assert "└──" in text


def test_an_unreadable_frame_is_not_sent_to_a_planner_s_server(plan, server):
    status, text, errors = plan("a.png", "b.png", TASK, "--planner", server.url, "--task-only")
    assert (status, [line["status"] for line in json_lines(text)]) == (1, ["failed"] * 2)
    assert "--model has no effect" in errors


def counted(monkeypatch, owner, name):
    calls = []
    real = getattr(owner, name)
    monkeypatch.setattr(owner, name, lambda *given: calls.append(given) or real(*given))
    return calls


def test_a_video_is_opened_once_and_gets_a_plan_a_frame(plan, monkeypatch):
    writer = cv2.VideoWriter("a.avi", cv2.VideoWriter.fourcc(*"MJPG"), 10, (640, 480))
    for frame in range(3):
        writer.write(TABLE.swayed(frame).draw()[..., ::-1])
    writer.release()
    opened = counted(monkeypatch, cv2, "VideoCapture")
    lines = json_lines(plan("a.avi", TASK, "--stride", 2)[1])
    assert [(line["stamp_ns"], line["status"]) for line in lines] == [(0, "ok"), (2 * 10**8, "ok")]
    assert len(opened) == 1


def test_an_overlay_is_drawn_once_for_the_folder_and_the_bag(parse, monkeypatch):
    drawn = counted(monkeypatch, results, "draw_scene")
    assert parse("in/1-color.png", "--overlay", "drawn", "--out-bag", "bag")[0] == 0
    [(*_, message)] = Bag(Path("bag")).read(["/sceneparser/overlay/compressed"])
    assert bytes(message.data) == Path("drawn/1-color.jpg").read_bytes()
    assert len(drawn) == 1
