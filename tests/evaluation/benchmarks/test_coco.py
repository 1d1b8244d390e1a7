import json
import random
from collections import Counter

import numpy as np
import pytest
from PIL import Image
from pycocotools.coco import COCO
from pycocotools.cocoeval import COCOeval

from helpers import scene_with
from sceneparser_eval.benchmarks.coco import match
from sceneparser_eval.datasets.shapes import Shape
from sceneparser_ros import Object


def xywh(box):
    return [box[0], box[1], box[2] - box[0], box[3] - box[1]]


@pytest.mark.parametrize("seed", range(20))
def test_coco_matching_equals_pycocotools(seed):
    rng = random.Random(seed)

    def box():  # on a coarse grid, so that ties and exact thresholds are common
        x, y = rng.randrange(4), rng.randrange(4)
        return x, y, x + rng.randint(1, 4), y + rng.randint(1, 4)

    truth = [Shape("a", box(), crowd=rng.random() < 0.15) for _ in range(rng.randint(1, 15))]
    count = rng.choice([5, 20, 120])
    found = [Object(name="a", bbox=box(), score=rng.randint(1, 9) / 10) for _ in range(count)]
    where, reference = {"image_id": 1, "category_id": 1}, COCO()
    labels = [
        where | {"id": i, "bbox": xywh(true.box), "iscrowd": int(true.crowd), "area": 1}
        for i, true in enumerate(truth, 1)
    ]
    reference.dataset = {
        "info": {},
        "images": [{"id": 1}],
        "categories": [{"id": 1}],
        "annotations": labels,
    }
    reference.createIndex()
    results = reference.loadRes([where | {"bbox": xywh(o.bbox), "score": o.score} for o in found])
    theirs = COCOeval(reference, results, "bbox")
    theirs.params.iouThrs = np.array([0.5, 0.95])
    theirs.evaluate()
    image = theirs.evalImgs[0]
    for row, threshold in enumerate(theirs.params.iouThrs):
        counted, matched = ~image["dtIgnore"][row], image["dtMatches"][row] > 0
        missed = (image["gtMatches"][row] == 0) & (image["gtIgnore"] == 0)
        expected = Counter(tp=sum(counted & matched), fp=sum(counted & ~matched), fn=sum(missed))
        assert match(truth, found, threshold) == expected


@pytest.mark.parametrize("level", ["object", "scene"])
def test_coco_in_its_published_layout(evaluate, tmp_path, level):
    table = scene_with("mug", "knife", seed=3)
    boxes = {item.name: item.box for item in table.items}
    for folder in ("val2017", "annotations"):
        (tmp_path / folder).mkdir()
    Image.fromarray(table.draw()).save(tmp_path / "val2017/7.png")
    labels = [(1, boxes["mug"], 0), (1, (0, 0, 5, 5), 0), (2, (0, 0, 640, 480), 1)]
    instances = {
        "images": [{"id": 7, "file_name": "7.png"}],
        "categories": [{"id": 1, "name": "mug"}, {"id": 2, "name": "knife"}],
        "annotations": [
            {"image_id": 7, "category_id": c, "bbox": xywh(b), "iscrowd": k} for c, b, k in labels
        ],
    }
    (tmp_path / "annotations/instances_val2017.json").write_text(json.dumps(instances))
    result = evaluate("coco", "annotations/instances_val2017.json", "--level", level)
    assert [result["IoU_0.5"][key] for key in ("tp", "fp", "fn")] == [1, 0, 1]
    assert result["other_names"] == (len(table.items) - 2 if level == "scene" else 0)
