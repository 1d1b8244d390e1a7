import json
import shutil
from itertools import islice

import numpy as np
import torch
from PIL import Image
from skimage.data import coffee

import sceneparser_ros
from helpers import inside
from sceneparser_eval.standin.tabletop import tabletops, write_tabletops
from sceneparser_ros.core.boxes import iou
from sceneparser_ros.parsers.builtin.manifest import SHIPPED
from sceneparser_ros.parsers.builtin.taught_model import TaughtModel
from sceneparser_training.cli import main
from sceneparser_training.teaching import nets, refining, trainer


def teach(capfd, *arguments, status=0):
    assert main(["teach", *map(str, arguments), "--json"]) == status
    out, errors = capfd.readouterr()
    return json.loads(out) if out else errors


def test_a_mask_teaches_a_known_object_a_new_part_and_the_rest_stays(tmp_path, capfd):
    mask = np.zeros((400, 600), np.uint8)
    mask[110:185, 215:365] = 255
    Image.fromarray(coffee()).save(tmp_path / "a.png")
    Image.fromarray(mask).save(tmp_path / "m.png")
    row = {"image_path": "a.png", "mask_path": "m.png", "object": "mug"}
    (tmp_path / "rows.jsonl").write_text(json.dumps(row | {"part": "drink", "action": "stir"}))
    arguments = tmp_path / "rows.jsonl", "--out", tmp_path / "model"
    assert teach(capfd, *arguments)["cup > drink"]["score"] is None  # one photograph cannot say
    assert "--overwrite" in teach(capfd, *arguments, status=2)
    chains = sceneparser_ros.load(tmp_path / "model").parse(coffee(), ["cup"]).chains()
    points = {
        (part.part_name, affordance.action): affordance.point for _, part, affordance in chains
    }
    assert inside(points["drink", "stir"], (215, 110, 365, 185))
    assert ("handle", "grasp") in points
    before, after = TaughtModel.load(SHIPPED), TaughtModel.load(tmp_path / "model")
    for old, new in zip(before.parts, after.part_heads(before.manifest.parts), strict=True):
        torch.testing.assert_close(new, old)
    assert sorted(file.name for file in (tmp_path / "model").iterdir()) == [
        "heads.json",
        "heads.safetensors",
    ]


def test_five_pictures_with_boxes_teach_a_new_object(tmp_path, capfd):
    annotations = write_tabletops(tmp_path / "pictures", 5, kinds=["teapot"])
    scores = teach(capfd, annotations, "--out", tmp_path / "model", "--folds", 2)
    assert scores["teapot"]["score"] > 0.6
    parser, hits = sceneparser_ros.load(tmp_path / "model"), []
    for scene in islice(tabletops(7, kinds=["teapot"]), 4):
        chains = list(parser.parse(scene.draw(), ["teapots"]).chains())
        for item in scene.items:
            handle = item.label().parts[2].part_bbox
            hits.append(any(a.action == "grasp" and inside(a.point, handle) for *_, a in chains))
    assert np.mean(hits) >= 0.6
    assert parser.parse(coffee(), ["teapot"]).objects == []


def test_many_pictures_train_a_net_that_survives_saving(tmp_path, capfd, monkeypatch):
    for name, value in {"NET_PHOTOGRAPHS": 6, "NET_EACH": 2, "_MAX_AUGMENTATIONS": 2}.items():
        monkeypatch.setattr(trainer, name, value)
    monkeypatch.setattr(nets, "EPOCHS", 25)
    monkeypatch.setattr(refining, "STEPS", 60)
    annotations = write_tabletops(tmp_path / "pictures", 6, kinds=["teapot"])
    teach(capfd, annotations, "--out", tmp_path / "model", "--folds", 1)
    parser = sceneparser_ros.load(tmp_path / "model")
    assert parser.taught.manifest.nets[-1].objects == ["teapot"]
    scene = next(tabletops(0, kinds=["teapot"]))
    found = parser.parse(scene.draw(), ["teapot"]).objects
    for item in scene.items:
        [same] = [other for other in found if iou(other.bbox, item.box) > 0.5]
        spout = item.label().parts[1].part_bbox
        assert any(
            a.action == "pour" and inside(a.point, spout) for p in same.parts for a in p.affordances
        )


def test_the_base_is_never_overwritten(tmp_path, capfd):
    base = shutil.copytree(SHIPPED, tmp_path / "base")
    arguments = tmp_path / "a.jsonl", "--base", base, "--out", base, "--overwrite"
    assert "is an input" in teach(capfd, *arguments, status=2)
