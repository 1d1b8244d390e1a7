import json
import os
import pty
import struct
import subprocess
import sys
from contextlib import suppress
from pathlib import Path

import cv2
import numpy as np
import pytest
from PIL import Image

from helpers import STANDIN, json_lines, l3_f1, scene_with
from sceneparser_eval.datasets.annotations import Annotation
from sceneparser_eval.datasets.lines import read_lines
from sceneparser_eval.standin.shapes import KINDS
from sceneparser_eval.standin.tabletop import write_tabletops
from sceneparser_ros import Scene
from sceneparser_ros.sensors.videos import read_video


@pytest.fixture
def picture(tmp_path):
    Image.fromarray(scene_with("mug").draw()).save(tmp_path / "mug.png")
    return tmp_path / "mug.png"


@pytest.fixture
def video(tmp_path):
    scene, path = scene_with("mug", "knife", room_to_sway=True), tmp_path / "sway.avi"
    writer = cv2.VideoWriter(str(path), cv2.VideoWriter.fourcc(*"MJPG"), 10, (640, 480))
    for frame in range(10):
        writer.write(scene.swayed(frame).draw()[..., ::-1])
    writer.release()
    return path


@pytest.mark.parametrize("targets", [[], list(KINDS)], ids=["scene", "targets"])
def test_fifty_fresh_scenes_are_parsed_right(parse, tmp_path, targets):
    labels = list(read_lines(write_tabletops(tmp_path, 50, seed=31), Annotation))
    status, lines, _ = parse(tmp_path / "images", *(f"--target={name}" for name in targets))
    assert status == 0
    assert [line["image_path"] for line in lines] == [str(tmp_path / a.image_path) for a in labels]
    predicted = [Scene.model_validate(line).objects for line in lines]
    assert l3_f1(zip([a.objects for a in labels], predicted, strict=True)) >= 0.97
    assert "__" not in json.dumps([line["objects"] for line in lines])


def test_a_line_has_the_documented_keys(parse, picture):
    _, [line], _ = parse(picture, "--target", "mug")
    assert " ".join(line) == "image_path width height model targets status stats objects"
    assert list(line["stats"]) == ["latency_ms", "tokens", "passes"]
    [mug] = line["objects"]
    assert list(mug) == ["name", "score", "bbox", "parts"]
    assert list(mug["parts"][0]) == ["part_name", "score", "bbox", "affordances"]
    assert list(mug["parts"][0]["affordances"][0]) == ["action", "score", "point", "position"]


def test_each_bad_file_gets_one_line_and_the_rest_are_parsed(parse, picture, tmp_path):
    Image.open(picture).save(tmp_path / "whole.jpg")
    (tmp_path / "hollow").mkdir()
    Image.new("RGB", (900, 1)).save(tmp_path / "thin.png")
    causes = {"gone.jpg": "No such file", "gone.mp4": "No such file"}
    causes |= {"hollow": "no images", "thin.png": "200 times"}
    for name, content, cause in [
        ("empty.png", b"", "empty"),
        ("cut.png", picture.read_bytes()[:2000], "cut off"),
        ("cut.jpg", (tmp_path / "whole.jpg").read_bytes()[:4000], "cut off"),
        ("notes.jpg", b"hello", "not an image"),
        ("notes.mp4", b"hello", "not a video"),
    ]:
        (tmp_path / name).write_bytes(content)
        causes[name] = cause
    status, lines, errors = parse(*(tmp_path / name for name in causes), picture)
    assert status == 1
    assert [line["status"] for line in lines] == ["failed"] * len(causes) + ["ok"]
    for (name, cause), error in zip(causes.items(), errors, strict=True):
        assert error.startswith(f"{tmp_path / name}: ")
        assert cause in error


def test_a_video_gets_stamps_and_steady_ids(parse, video, tmp_path):
    status, lines, _ = parse(video, "--overlay", tmp_path / "drawn")
    assert status == 0
    assert [line["stamp_ns"] for line in lines] == [n * 10**8 for n in range(10)]
    ids = [sorted((item["id"], item["name"]) for item in line["objects"]) for line in lines]
    assert len(ids[0]) >= 2
    assert ids == ids[:1] * 10
    assert len(list((tmp_path / "drawn").iterdir())) == 10


def test_a_phone_s_portrait_video_is_turned_upright(tmp_path):
    rgb, path = scene_with("mug").draw(), tmp_path / "portrait.MP4"
    writer = cv2.VideoWriter(str(path), cv2.VideoWriter.fourcc(*"mp4v"), 10, (480, 640))
    writer.write(np.rot90(rgb)[..., ::-1].copy())
    writer.release()
    data, one = bytearray(path.read_bytes()), 1 << 16
    struct.pack_into(">5i", data, data.index(b"tkhd") + 44, 0, one, 0, -one, 0)  # a quarter turn
    path.write_bytes(data)
    [(_, frame)] = read_video(path)
    assert abs(frame.astype(int) - rgb).mean() < 6


def test_a_folder_s_stray_files_are_ignored_but_unreadable_photographs_are_named(parse, picture):
    picture.rename(picture.with_name("café 1.PNG"))
    for name in ("Thumbs.db", "._café 1.PNG", "notes.txt", "IMG_2.HEIC", "IMG_1.HEIC"):
        picture.with_name(name).write_bytes(b"other")
    status, lines, errors = parse(picture.parent)
    assert (status, [Path(line["image_path"]).name for line in lines]) == (0, ["café 1.PNG"])
    assert "2 skipped, such as IMG_1.HEIC" in errors[0]


def test_a_cut_off_video_keeps_its_frames_and_says_so(parse, video):
    video.write_bytes(video.read_bytes()[: video.stat().st_size // 2])
    status, lines, errors = parse(video)
    assert (status, lines[0]["status"], lines[-1]["status"]) == (1, "ok", "failed")
    assert "cut off" in errors[-1]


def test_overlays_of_like_named_files_do_not_replace_each_other(parse, picture, tmp_path):
    Image.open(picture).save(tmp_path / "mug.JPG")
    (tmp_path / "._mug.png").write_text("what macOS leaves")
    (tmp_path / "notes.txt").write_text("stray")
    status, lines, _ = parse(tmp_path, "--overlay", tmp_path / "o", "--out", tmp_path / "r.jsonl")
    assert (status, lines) == (0, [])
    assert len(json_lines((tmp_path / "r.jsonl").read_text())) == 2
    assert sorted(path.name for path in (tmp_path / "o").iterdir()) == ["mug.jpg", "mug_2.jpg"]
    change = np.asarray(Image.open(tmp_path / "o/mug.jpg"), int) - np.asarray(Image.open(picture))
    assert (abs(change).max(axis=2) > 60).mean() > 0.005


def test_inputs_are_never_overwritten(parse, picture):
    before = picture.read_bytes()
    assert parse(picture, "--out", picture)[0] == 2
    assert parse(picture, "--overlay", picture.parent)[0] == 2
    assert picture.read_bytes() == before


def test_a_terminal_gets_a_tree_and_a_progress_bar(picture):
    ours, theirs = pty.openpty()
    command = [sys.executable, "-m", "sceneparser_ros", "parse", picture, "--model", STANDIN]
    environment = os.environ | {"TERM": "xterm"}
    with subprocess.Popen(command, stdout=theirs, stderr=theirs, env=environment) as process:
        os.close(theirs)
        shown = b""
        with open(ours, "rb", buffering=0) as terminal, suppress(OSError):  # at its closing
            while chunk := terminal.read(4096):
                shown += chunk
    assert process.returncode == 0
    assert all(word in shown.decode() for word in ("parsing", "└──", "handle", "grasp"))
    assert b'"objects"' not in shown


@pytest.mark.parametrize("module", ["sceneparser_ros.cli", "sceneparser_eval.metrics"])
def test_help_and_scoring_do_not_import_torch(module):
    check = f"import sys, {module}; sys.exit('torch' in sys.modules)"
    assert subprocess.run([sys.executable, "-c", check]).returncode == 0
