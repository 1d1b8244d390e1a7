import base64
import io
import json
from unittest.mock import Mock

import numpy as np
import pytest
from PIL import Image
from pycocotools import mask as runs

from sceneparser_ros import InputError
from sceneparser_training.examples import check_examples
from sceneparser_training.teaching.sources import read_labelled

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
    [(_, image, annotation, _)] = export(EXPORTS[name])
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
        (coco([]) | {"images": []}, "image_id 7 is not in `images`"),
        ({"boxes": []}, "expected COCO's"),
        (coco([]) | {"images": coco([])["images"] * 2}, "2 of the `images` have the id 7"),
        (coco([[float("nan")]]), "at 'NaN"),
    ],
    ids=["point", "turned", "category", "image", "other", "joined", "nan"],
)
def test_a_faulty_export_is_named(export, content, message):
    with pytest.raises(InputError, match=rf"labels\.json.*{message}"):
        check_examples(export(content), skip_bad=True)


def test_a_table_s_whole_numbers_and_missing_sizes_are_read(export):
    content = coco([CORNERS])
    content["images"][0] |= {"id": 7.0, "width": None, "height": "40"}
    [(_, _, annotation, _)] = export(content)
    assert annotation.objects[1].object_bbox == KETTLE


def test_a_damaged_image_of_an_export_can_be_skipped(export, tmp_path):
    (tmp_path / "images/b.png").write_text("not a picture")
    content = coco([CORNERS])
    content["images"].append(content["images"][0] | {"id": 8, "file_name": "b.png"})
    assert [example.image.name for example in check_examples(export(content), True)] == ["a.png"]


def test_an_export_s_image_is_opened_once(export, monkeypatch):
    monkeypatch.setattr(Image, "open", opened := Mock(wraps=Image.open))
    [example] = check_examples(export(coco([CORNERS])), skip_bad=False)
    assert (example.size, opened.call_count) == (SIZE, 1)


def test_a_row_s_mask_is_read_once_and_may_have_a_clear_background(tmp_path):
    Image.fromarray(np.dstack([0 * MASK, 255 * MASK])).save(tmp_path / "m.png")
    row = {"image_path": "a.png", "mask_path": "m.png", "object": "a", "part": "b", "action": "c"}
    (tmp_path / "rows.jsonl").write_text(json.dumps(row))
    [(_, _, annotation, _)] = read_labelled(tmp_path / "rows.jsonl", None)
    (tmp_path / "m.png").unlink()
    [part] = annotation.objects[0].parts
    assert (part.part_bbox, (part.mask(SIZE) == MASK).all()) == (HANDLE, True)
    with pytest.raises(InputError, match="its upright image"):
        part.mask(SIZE[::-1])
