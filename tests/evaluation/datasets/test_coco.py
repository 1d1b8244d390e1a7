import json

import pytest

from sceneparser_eval.datasets.coco import read_coco
from sceneparser_eval.datasets.shapes import Shape
from sceneparser_ros import InputError

MUG = {"image_id": 7, "category_id": 1, "bbox": [1, 2, 3, 4]}


@pytest.fixture
def read(tmp_path):
    def with_annotations(*annotations, masks=False):
        document = {
            "images": [{"id": 7, "file_name": "a.png"}],
            "categories": [{"id": 1, "name": "mug"}],
            "annotations": annotations,
        }
        (tmp_path / "a.json").write_text(json.dumps(document))
        return read_coco(tmp_path / "a.json", masks=masks)

    return with_annotations


@pytest.mark.parametrize("image_id", [7, 7.0, "7"])
def test_an_id_may_be_a_number_or_text(read, image_id):
    [image] = read(MUG | {"image_id": image_id, "iscrowd": 1}).images
    assert image.shapes == [Shape("mug", (1, 2, 4, 6), crowd=True)]


def test_a_subset_may_keep_the_annotations_of_images_that_it_left_out(read):
    dataset = read(MUG, MUG | {"image_id": 8})
    assert [len(image.shapes) for image in dataset.images] == [1]
    assert dataset.unlisted_images == ["8"]


def test_a_faulty_segmentation_matters_only_if_masks_are_read(read):
    flat = MUG | {"segmentation": [1, 2, 4, 2, 4, 6]}
    assert read(flat).images[0].shapes[0].mask is None
    with pytest.raises(InputError, match=r"a\.json: a segmentation of image_id 7: Expected"):
        read(flat, masks=True)
