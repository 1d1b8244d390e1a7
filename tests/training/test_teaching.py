import base64
import io
import json
import shutil
from itertools import islice

import numpy as np
import pytest
import torch
from PIL import Image
from pycocotools import mask as runs
from skimage.data import coffee

import sceneparser_ros
from helpers import inside
from sceneparser_eval.standin.tabletop import tabletops, write_tabletops
from sceneparser_ros import InputError
from sceneparser_ros.core.boxes import iou
from sceneparser_ros.parsers.builtin.knowledge import Knowledge
from sceneparser_ros.parsers.builtin.manifest import SHIPPED
from sceneparser_training.cli import main
from sceneparser_training.examples import checked
from sceneparser_training.teaching import lesson, nets, refining
from sceneparser_training.teaching.sources import read_labelled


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
    before, after = Knowledge.load(SHIPPED), Knowledge.load(tmp_path / "model")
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
    for name, value in {"NET_PHOTOGRAPHS": 6, "NET_EACH": 2, "_MOST_TURNS": 2}.items():
        monkeypatch.setattr(lesson, name, value)
    monkeypatch.setattr(nets, "EPOCHS", 25)
    monkeypatch.setattr(refining, "STEPS", 60)
    annotations = write_tabletops(tmp_path / "pictures", 6, kinds=["teapot"])
    teach(capfd, annotations, "--out", tmp_path / "model", "--folds", 1)
    parser = sceneparser_ros.load(tmp_path / "model")
    assert parser.knowledge.manifest.nets[-1].objects == ["teapot"]
    scene = next(tabletops(0, kinds=["teapot"]))
    found = parser.parse(scene.draw(), ["teapot"]).objects
    for item in scene.items:
        [same] = [other for other in found if iou(other.bbox, item.box) > 0.5]
        spout = item.label().parts[1].part_bbox
        assert any(
            a.action == "pour" and inside(a.point, spout) for p in same.parts for a in p.affordances
        )


SIZE, KETTLE, HANDLE = (60, 40), (10, 5, 50, 35), (12, 10, 22, 30)
CORNERS = [12, 10, 21, 10, 21, 29, 12, 29]
MASK = np.zeros(SIZE[::-1], np.uint8)
MASK[10:30, 12:22] = 1


def coco(segmentation):
    shapes = [
        (1, [0, 0, 60, 40], []),
        (1, [10, 5, 40, 30], None),
        (2, [12, 10, 10, 20], segmentation),
    ]
    return {
        "images": [{"id": 7, "file_name": "a.png", "width": 60, "height": 40}],
        "categories": [
            {"id": 1, "name": "Kettle"},
            {"id": 2, "name": "kettle/handle: grasp, lift"},
        ],
        "annotations": [
            {"image_id": 7, "category_id": kind, "bbox": box, "segmentation": mask}
            for kind, box, mask in shapes
        ],
    }


def labelme(kind, points, **more):
    shapes = [
        {
            "label": "Kettle",
            "shape_type": "rectangle",
            "points": [[50, 35], [10, 5]],
            "group_id": 1,
        },
        {
            "label": "Kettle",
            "shape_type": "rectangle",
            "points": [[11, 9], [23, 31]],
            "group_id": 2,
        },
        {"label": "kettle/handle:grasp,lift", "shape_type": kind, "points": points, "group_id": 1}
        | more,
    ]
    return {"imagePath": "images\\a.png", "imageWidth": 60, "imageHeight": 40, "shapes": shapes}


def painted():
    Image.new("1", (10, 20), 1).save(file := io.BytesIO(), "PNG")
    return base64.b64encode(file.getvalue()).decode()


PACKED = runs.encode(np.asfortranarray(MASK))["counts"].decode()
EXPORTS = {
    "polygon": coco([CORNERS]),
    "runs": coco({"size": [40, 60], "counts": [490, *[20, 20] * 9, 20, 1530]}),
    "packed runs": coco({"size": [40, 60], "counts": PACKED}),
    "labelme polygon": labelme("polygon", np.reshape(CORNERS, (4, 2)).tolist()),
    "labelme mask": labelme("mask", [[12, 10], [21, 29]], mask=painted()),
}


@pytest.fixture
def export(tmp_path):
    (tmp_path / "images").mkdir()
    Image.new("RGB", SIZE).save(tmp_path / "images/a.png")

    def read(content):
        (tmp_path / "labels.json").write_text(json.dumps(content, indent=1), "utf-8-sig")
        return list(read_labelled(tmp_path / "labels.json", None))

    return read


@pytest.mark.parametrize("name", EXPORTS)
def test_exports_give_parents_actions_and_masks(export, name):
    [(_, image, annotation)] = export(EXPORTS[name])
    [owner] = [item for item in annotation.objects if item.parts]
    [part] = owner.parts
    assert image.is_file()
    assert (owner.object_bbox, part.part_name) == (KETTLE, "handle")
    assert [affordance.action for affordance in part.affordances] == ["grasp", "lift"]
    assert (part.mask(SIZE) == MASK).all()


@pytest.mark.parametrize(
    ("content", "message"),
    [
        (labelme("point", [[1, 1]]), "is a 'point'; expected a shape"),
        (EXPORTS["labelme mask"] | {"imageWidth": 40, "imageHeight": 60}, "by its EXIF"),
        (coco([]) | {"categories": []}, "category_id 1"),
        ({"boxes": []}, "expected COCO's"),
        (coco([]) | {"images": coco([])["images"] * 2}, "2 of the `images` have the id 7"),
        (coco([[float("nan")]]), "at 'NaN"),
    ],
    ids=["point", "turned", "category", "other", "joined", "nan"],
)
def test_a_faulty_export_is_named(export, content, message):
    with pytest.raises(InputError, match=rf"labels\.json.*{message}"):
        export(content)


def test_a_table_s_whole_numbers_and_missing_sizes_are_read(export):
    content = coco([CORNERS])
    content["images"][0] |= {"id": 7.0, "width": None, "height": "40"}
    [(_, _, annotation)] = export(content)
    assert annotation.objects[1].object_bbox == KETTLE


def test_a_damaged_image_of_an_export_can_be_skipped(export, tmp_path):
    (tmp_path / "images/b.png").write_text("not a picture")
    content = coco([CORNERS])
    content["images"].append(content["images"][0] | {"id": 8, "file_name": "b.png"})
    assert [example.image.name for example in checked(export(content), True)] == ["a.png"]


def test_a_row_s_mask_is_read_once_and_may_have_a_clear_background(tmp_path):
    Image.fromarray(np.dstack([0 * MASK, 255 * MASK])).save(tmp_path / "m.png")
    row = {"image_path": "a.png", "mask_path": "m.png", "object": "a", "part": "b", "action": "c"}
    (tmp_path / "rows.jsonl").write_text(json.dumps(row))
    [(_, _, annotation)] = read_labelled(tmp_path / "rows.jsonl", None)
    (tmp_path / "m.png").unlink()
    [part] = annotation.objects[0].parts
    assert (part.part_bbox, (part.mask(SIZE) == MASK).all()) == (HANDLE, True)
    with pytest.raises(InputError, match="its upright image"):
        part.mask(SIZE[::-1])


def test_the_base_is_never_overwritten(tmp_path, capfd):
    base = shutil.copytree(SHIPPED, tmp_path / "base")
    arguments = tmp_path / "a.jsonl", "--base", base, "--out", base, "--overwrite"
    assert "is an input" in teach(capfd, *arguments, status=2)
