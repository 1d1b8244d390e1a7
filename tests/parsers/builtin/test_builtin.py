import json
import shutil
from dataclasses import replace
from threading import Event
from unittest.mock import Mock

import msgspec
import numpy as np
import pytest
from PIL import Image
from skimage.data import coffee

from helpers import PHOTOS, ROOT, inside, json_lines, l3_f1, needs_photos
from sceneparser_eval.datasets.annotations import Annotation
from sceneparser_ros import InputError, ModelError, load
from sceneparser_ros.cli import main
from sceneparser_ros.core.synonyms import matching_objects
from sceneparser_ros.parsers.builtin.manifest import SHIPPED
from sceneparser_ros.parsers.builtin.parser import BuiltinParser
from sceneparser_ros.planning.locate import locate
from sceneparser_ros.sensors.images import read_image

HANDLE = (195, 232, 250, 305)  # in scikit-image's coffee photograph


@pytest.mark.parametrize("scale", [1, 4])
def test_the_coffee_cup_is_held_by_its_handle(builtin, scale):
    scene = builtin.parse(Image.fromarray(coffee()).resize((600 * scale, 400 * scale)))
    [(cup, handle, grasp)] = [chain for chain in scene.chains() if chain[1].part_name == "handle"]
    assert (cup.name, grasp.action) == ("cup", "grasp")
    assert inside(np.divide(grasp.point, scale), HANDLE)
    assert inside(grasp.point, handle.bbox)
    assert locate(scene, "Where do I hold the mug?")[1] is handle


def test_targets_filter_and_keep_the_name_that_was_asked_for(builtin):
    assert [item.name for item in builtin.parse(coffee(), ["Mugs", "knives"]).objects] == ["Mugs"]


def test_an_accent_matches_however_it_was_typed():
    assert matching_objects("Cafetie\u0300res", ["cup", "cafeti\u00e8re"]) == ["cafeti\u00e8re"]


def test_an_unknown_target_is_an_error_and_not_an_empty_scene(builtin):
    with pytest.raises(InputError, match="'scisors'; nearest names: scissors"):
        builtin.parse(coffee(), ["scisors"])
    with pytest.raises(InputError, match="'plate'"):  # in DETR's list, but never trained
        builtin.parse(coffee(), ["plate"])
    with pytest.raises(InputError, match="nearest names: kettle"):
        builtin.parse(coffee(), ["blue kettle"])


@pytest.mark.parametrize("shape", [(480, 640), (1, 1), (3, 500)])
def test_a_blank_image_has_no_objects(builtin, shape):
    scene = builtin.parse(np.full((*shape, 3), 128, np.uint8))
    assert (scene.status, scene.objects) == ("ok", [])


@pytest.mark.parametrize("array", [np.zeros((9, 9), np.uint8), np.zeros((9, 9, 3))])
def test_other_arrays_than_rgb_are_refused(builtin, array):
    with pytest.raises(InputError, match="uint8 RGB"):
        builtin.parse(array)


def test_the_vocabulary_is_listed_and_each_name_is_a_target(builtin, capfd):
    assert main(["vocabulary", "--json"]) == 0
    words = json.loads(capfd.readouterr().out)
    assert words["cup"]["handle"] == ["grasp"]
    assert words["drawer"]["handle"] == words["cabinet door"]["handle"] == ["open"]
    builtin.check_targets(list(words))
    manual = (ROOT / "docs/builtin.md").read_text()
    actions = {action for parts in words.values() for its in parts.values() for action in its}
    assert [action for action in actions if f"`{action}`" not in manual] == []


@pytest.mark.parametrize(
    ("file", "change", "error"),
    [
        ("heads.json", lambda data: data.replace(b'"format": 2', b'"format": 3'), "later version"),
        ("heads.safetensors", lambda data: data[:-9], "heads.safetensors is damaged or cut off"),
    ],
)
def test_a_folder_that_cannot_be_read_is_refused_by_name(tmp_path, file, change, error):
    folder = shutil.copytree(SHIPPED, tmp_path / "taught")
    (folder / file).write_bytes(change((SHIPPED / file).read_bytes()))
    with pytest.raises(ModelError, match=error):
        load(folder)


def test_targets_reuse_the_whole_scene_s_detections_only_for_the_same_pixels(builtin):
    detector = Mock(wraps=builtin.networks.detector)
    parser = BuiltinParser("counted", replace(builtin.networks, detector=detector))

    def passes():
        return sum(call.args[0].size == (600, 400) for call in detector.call_args_list)

    rgb = coffee()
    cancel = Event()
    parser.parse(rgb, cancel=cancel)
    cancel.set()  # which concerns only the parse that it was given to
    reused = parser.parse(rgb.copy(), ["cup", "kettle"])
    assert passes() == 1
    assert reused.objects
    assert reused.objects == parser.parse(rgb, ["cup", "kettle"]).objects
    assert passes() == 2

    parser.parse(rgb)
    rgb[:] = rgb[:, ::-1]  # as a driver refills its buffer
    mirrored = parser.parse(rgb, ["cup"])
    assert passes() == 4
    assert mirrored.objects[0].bbox != reused.objects[0].bbox


@needs_photos
def test_doors_have_handles_and_a_drawer_is_a_wide_one(builtin):
    lines = json_lines((PHOTOS / "doors/dev.jsonl").read_text())[::13]
    pairs = []
    drawers = []
    for line in lines:
        rgb = read_image(PHOTOS / "doors" / line["image_path"])
        scene = builtin.parse(rgb, ["cabinet door", "refrigerator door", "door", "Drawers"])
        doors = [item for item in scene.objects if item.name != "Drawers"]
        drawers += [item for item in scene.objects if item.name == "Drawers"]
        pairs.append((msgspec.convert(line, Annotation).objects, doors))
    assert l3_f1(pairs) > 0.2
    assert 0 < len(drawers) < sum(len(doors) for _, doors in pairs)
    assert all(x2 - x1 > y2 - y1 for x1, y1, x2, y2 in (item.bbox for item in drawers))


@needs_photos
def test_a_target_has_the_same_objects_whatever_is_asked_with_it(builtin):
    lines = json_lines((PHOTOS / "doors/teach.jsonl").read_text())
    rgb = read_image(PHOTOS / "doors" / lines[0]["image_path"])
    targets = ["cabinet door", "drawer", "cabinet"]
    alone = {target: builtin.parse(rgb, [target]).objects for target in targets}
    assert alone["drawer"]
    for order in (targets, targets[::-1]):
        together = builtin.parse(rgb, order).objects
        assert {t: [item for item in together if item.name == t] for t in targets} == alone
