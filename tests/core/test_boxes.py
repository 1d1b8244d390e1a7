import numpy as np
import pytest
import torch

from sceneparser_ros.core import boxes
from sceneparser_ros.models import box_ops

# Overlapping, nested, touching, empty and inverted.
BOXES = np.array(
    [[0, 0, 4, 4], [2, 1, 6, 4], [1, 1, 2, 2], [4, 0, 8, 4], [3, 3, 3, 3], [4, 4, 0, 0]]
)


def test_scalars_arrays_and_tensors_agree():
    shared = [[boxes.intersection(a, b) for b in BOXES] for a in BOXES]
    ious = np.array([[boxes.iou(a, b) for b in BOXES] for a in BOXES])
    assert ious[0, 1] == pytest.approx(6 / 22)
    assert boxes.areas(BOXES).tolist() == [boxes.area(box) for box in BOXES]
    assert boxes.intersections(BOXES[:, None], BOXES).tolist() == shared
    assert boxes.ious(BOXES[:, None], BOXES) == pytest.approx(ious)
    tensor = torch.from_numpy(BOXES)
    intersections, unions = box_ops.overlaps(tensor[:, None], tensor)
    assert (intersections / unions).nan_to_num().numpy() == pytest.approx(ious)


def test_no_boxes_give_an_empty_matrix():
    assert boxes.ious(np.zeros((0, 1, 4)), BOXES).shape == (0, len(BOXES))
