"""A list that lacks much of a crowd is never `ok`, whichever finder made it."""

import numpy as np
import pytest
import torch
from PIL import Image
from skimage.data import coffee

import sceneparser_ros
from helpers import PHOTOS, json_lines, needs_photos
from sceneparser_eval.standin.tabletop import tabletops, write_tabletops
from sceneparser_ros.parsers.builtin.boxnet import Cells, peaks
from sceneparser_ros.sensors.images import read_image
from sceneparser_training.cli import main as train


def tiled(rgb, count, side=240):
    image = Image.fromarray(rgb)
    image.thumbnail((side, side))
    return np.tile(np.asarray(image), (count, count, 1))


def photograph_of(name):
    rows = json_lines((PHOTOS / "instructpart/teach.jsonl").read_text())
    rows += json_lines((PHOTOS / "instructpart/dev.jsonl").read_text())
    row = next(row for row in rows if row["object"] == name)
    return read_image(PHOTOS / "instructpart" / row["image_path"])


@pytest.mark.parametrize("targets", [["cup"], []])
@pytest.mark.parametrize("count", [2, 9, 14])
def test_a_few_cups_are_listed_and_a_crowd_is_truncated(builtin, targets, count):
    scene = builtin.parse(tiled(coffee()[:330, 130:450], count, 120), targets)
    if count == 2:
        assert scene.status == "ok"
        assert sum(item.name == "cup" for item in scene.objects) >= 3
    else:
        assert scene.status == "truncated"
        assert "crowd" in scene.error


@needs_photos
def test_a_crowd_of_one_kind_leaves_another_target_s_list_whole(builtin):
    pair = read_image(PHOTOS / "tabletop_rgbd/000000-color.jpg")[140:300, 160:360]
    scene = builtin.parse(np.tile(pair, (6, 6, 1)), ["refrigerator door", "cup"])
    assert [answer.status for answer in scene.answers] == ["ok", "truncated"]
    assert (scene.status, scene.error[:4]) == ("truncated", "cup:")


@needs_photos
@pytest.mark.parametrize("name", ["pliers", "pitcher"])
def test_things_found_by_name_are_all_listed_up_to_a_limit(builtin, name):
    nine = builtin.parse(tiled(photograph_of(name), 3), [name])
    assert (nine.status, len(nine.objects)) == ("ok", 9)
    assert builtin.parse(tiled(photograph_of(name), 6), [name]).status == "truncated"


@needs_photos
@pytest.mark.parametrize(("count", "status"), [(1, "ok"), (5, "truncated"), (8, "truncated")])
def test_a_wall_of_doors_is_truncated(builtin, count, status):
    rows = json_lines((PHOTOS / "doors/teach.jsonl").read_text())
    row = next(row for row in rows if 4 <= len(row["objects"]) <= 8)
    rgb = tiled(read_image(PHOTOS / "doors" / row["image_path"]), count, 320)
    assert builtin.parse(rgb, ["cabinet door"]).status == status


def test_a_box_net_drops_no_sure_cell():
    corners = torch.cartesian_prod(torch.arange(40.0), torch.arange(40.0)) / 40
    boxes = torch.cat([corners, corners + 0.02], 1)
    cells = Cells(corners, torch.ones(2) / 40, torch.ones(1600), boxes, torch.zeros(1600, 1))
    assert len(peaks(cells, 0.5)) == 1600


def test_things_taught_by_example_are_all_listed_or_truncated(tmp_path):
    annotations = write_tabletops(tmp_path / "pictures", 5, kinds=["teapot"])
    assert train(["teach", str(annotations), "--out", str(tmp_path / "m"), "--folds", "1"]) == 0
    parser = sceneparser_ros.load(tmp_path / "m")
    table = next(table for table in tabletops(1, kinds=["teapot"]) if len(table.items) == 1)
    x1, y1, x2, y2 = map(int, table.items[0].box)
    margin = [(70, 70), (70, 70)]
    channels = [
        np.pad(table.draw()[y1:y2, x1:x2, i], margin, constant_values=round(level))
        for i, level in enumerate(table.background)
    ]
    for count, expected in {4: ("ok", 16), 7: ("truncated", 32)}.items():
        scene = parser.parse(tiled(np.dstack(channels), count), ["teapot"])
        assert (scene.status, len(scene.objects)) == expected
