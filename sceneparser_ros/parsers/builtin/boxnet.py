"""A small detector of objects and their parts, over the frozen networks' feature maps.

It needs dozens of photographs, and can then tell neighbours apart, such as a kitchen's doors.
Like FCOS it has no anchors: each cell of a map predicts one box.
"""

from collections.abc import Sequence
from functools import cache
from typing import Any, NamedTuple

import numpy as np
import torch
import torch.nn.functional as F
from PIL import Image
from torch import Tensor, nn

from sceneparser_ros.core.arrays import Size
from sceneparser_ros.core.boxes import area, areas, centre, contains, intersections
from sceneparser_ros.core.hierarchy import Affordance, Box, Part
from sceneparser_ros.core.nms import nms
from sceneparser_ros.models.box_ops import to_pixels
from sceneparser_ros.parsers.builtin.detectors import Detection
from sceneparser_ros.parsers.builtin.manifest import Net, PartHead
from sceneparser_ros.parsers.builtin.refiner import Refiner, small_pixels
from sceneparser_ros.parsers.builtin.view import View

CHANNELS = (512, 1024, 2048, 1536)  # DETR's backbone at strides 8, 16 and 32, and DINOv2
LEAST_OBJECT = 0.34
LEAST_PART = 0.28
_WIDE = 96  # channels at stride 16
_FINE = 48  # and at stride 8
_OBJECT_UNIT = 3  # cells that a box is measured in
_PART_UNIT = 2
_VOTING_CELLS = 1500  # or all that are sure enough to start a box, if those are more
_VOTING_IOU = 0.55
_DUPLICATE_IOU = 0.3
_DUPLICATE_NESTED = 0.7  # of the smaller box


class Cells(NamedTuple):
    """What each cell of a map predicts, in fractions of the image."""

    places: Tensor  # [cells, 2]
    step: Tensor  # [2]: a cell's sides
    logits: Tensor  # [cells]: of how well its box fits something
    boxes: Tensor  # [cells, 4]
    classes: Tensor  # logits [cells, classes]


class Peak(NamedTuple):
    score: float
    box: Tensor  # [4], in fractions of the image
    probabilities: Tensor  # [classes]


class Outputs(NamedTuple):
    """What a net makes of one image."""

    objects: Cells
    detections: list[Detection]


class BoxNet(nn.Module):
    def __init__(self, objects: int, parts: int, channels: Sequence[int] = CHANNELS) -> None:
        super().__init__()
        widths = zip(channels, (_FINE, _WIDE, _WIDE, _WIDE), strict=True)
        self.inlets = nn.ModuleList(nn.Conv2d(before, after, 1) for before, after in widths)
        self.wide = nn.ModuleList(_layer(_WIDE, dilation) for dilation in (1, 2, 4, 1))
        self.narrow = nn.Conv2d(_WIDE, _FINE, 1)
        self.fine = nn.Sequential(_layer(_FINE), _layer(_FINE))
        self.objects = nn.Conv2d(_WIDE, 5 + objects, 1)  # a score, a box, and the classes
        self.parts = nn.Conv2d(_FINE, 5 + parts, 1)
        self.refiners = nn.ModuleList([Refiner(), Refiner()])  # of objects and of parts

    def forward(self, maps: Sequence[Tensor]) -> list[Cells]:
        """For objects at stride 16, and for parts at stride 8."""
        fine, x, *coarse = (inlet(m) for inlet, m in zip(self.inlets, maps, strict=True))
        for other in coarse:
            x = x + _resized_like(other, x)
        x = x.relu()
        for layer in self.wide:
            x = x + layer(x)
        fine = (fine + _resized_like(self.narrow(x), fine)).relu()
        objects = self.objects(x)
        parts = self.parts(fine + self.fine(fine))
        return [_cells(objects[0].float(), _OBJECT_UNIT), _cells(parts[0].float(), _PART_UNIT)]


def _layer(width: int, dilation: int = 1) -> nn.Module:
    return nn.Sequential(nn.Conv2d(width, width, 3, 1, dilation, dilation), nn.ReLU())


def _resized_like(x: Tensor, like: Tensor) -> Tensor:
    return F.interpolate(x, like.shape[2:], mode="bilinear")


def _cells(output: Tensor, unit: int) -> Cells:
    """From a map [5 + classes, rows, columns]."""
    _, rows, columns = output.shape
    step = output.new_tensor([1 / columns, 1 / rows])
    predicted = output.flatten(1).T
    grid = torch.cartesian_prod(torch.arange(rows), torch.arange(columns)).flip(1).to(step)
    places = (grid + 0.5) * step
    centres = places + predicted[:, 1:3] * step * unit
    halves = predicted[:, 3:5].clamp(max=5).exp() * step * unit
    boxes = torch.cat([centres - halves, centres + halves], 1)
    return Cells(places, step, predicted[:, 0], boxes, predicted[:, 5:])


def maps_of(view: View) -> list[Tensor]:
    return [*view.proposals.maps, view.features.layers]


def peaks(cells: Cells, least: float) -> list[Peak]:
    """NMS with box voting: each survivor becomes the weighted mean of the cells that agree."""
    scores = cells.logits.sigmoid()
    count = max(_VOTING_CELLS, int((scores > least).sum()))
    scores, order = scores.topk(min(count, len(scores)))
    voting = scores > least / 3
    scores = scores[voting].cpu()
    boxes = cells.boxes[order[voting]].cpu()
    probabilities = cells.classes[order[voting]].softmax(1).cpu()
    corners = boxes.detach().numpy()
    sizes = areas(corners)

    @cache
    def compared_with(peak: int) -> tuple[list[bool], Tensor]:
        """Which cells it suppresses, and which vote on it. One array operation for all cells."""
        shared = intersections(corners[peak], corners)
        union = sizes[peak] + sizes - shared
        smaller = np.minimum(sizes, sizes[peak])
        apart = (shared < _DUPLICATE_IOU * union) & (shared < _DUPLICATE_NESTED * smaller)
        return (~apart).tolist(), torch.from_numpy(shared > _VOTING_IOU * union)

    found = []
    candidates = range(int((scores > least).sum()))
    for peak in nms(candidates, lambda cell, kept: compared_with(kept)[0][cell]):
        _, voters = compared_with(peak)
        votes = F.normalize(scores**2 * voters, 1, 0)
        found.append(Peak(float(scores[peak]), votes @ boxes, votes @ probabilities))
    return found


def outputs_of(net: BoxNet, described: Net, view: View) -> Outputs:
    """The net runs once for a view, however many targets ask."""
    if net not in view.net_outputs:
        cells = _run(net, maps_of(view))
        view.net_outputs[net] = Outputs(cells[0], _decode(net, described, cells, view.image))
    outputs: Outputs = view.net_outputs[net]
    return outputs


def detections(
    net: BoxNet, described: Net, maps: Sequence[Tensor], image: Image.Image
) -> list[Detection]:
    return _decode(net, described, _run(net, maps), image)


def _run(net: BoxNet, maps: Sequence[Tensor]) -> list[Cells]:
    device = maps[0].device
    dtype = maps[0].dtype
    with torch.autocast(device.type, dtype, enabled=dtype != torch.float32):
        cells: list[Cells] = net.to(device)(maps)
    return cells


def _decode(
    net: BoxNet, described: Net, levels: Sequence[Cells], image: Image.Image
) -> list[Detection]:
    object_cells, part_cells = levels
    object_refiner, part_refiner = net.refiners
    object_peaks = peaks(object_cells, LEAST_OBJECT)
    if not object_peaks:
        return []
    pixels = small_pixels(image)
    found = []
    for peak, box in _refined(object_peaks, object_refiner, pixels, image.size):
        found.append(Detection(described.objects[peak.probabilities.argmax()], peak.score, box, []))
    for peak, box in _refined(peaks(part_cells, LEAST_PART), part_refiner, pixels, image.size):
        _attach_part(found, described.parts, peak, box)
    return found


def _refined(found: list[Peak], refiner: Any, pixels: Tensor, size: Size) -> list[tuple[Peak, Box]]:
    """Each peak with its refined box in the image's pixels, unless that is empty."""
    if not found:
        return []
    fractions = refiner.refined(pixels, torch.stack([peak.box for peak in found]))
    boxes = to_pixels(fractions, size).tolist()
    return [(peak, tuple(box)) for peak, box in zip(found, boxes, strict=True) if area(box)]


def _attach_part(objects: list[Detection], heads: list[PartHead], peak: Peak, box: Box) -> None:
    """A part belongs to the smallest object around its centre that has such parts."""
    point = centre(box)
    options = []
    for owner in objects:
        for head, probability in zip(heads, peak.probabilities.tolist(), strict=True):
            if head.object == owner.name and contains(owner.box, point):
                options.append(((area(owner.box), -probability), owner, head))
    if not options:
        return
    _, owner, head = min(options, key=lambda option: option[0])
    affordances = [Affordance(action=a, score=peak.score, point=point) for a in head.actions]
    owner.parts.append(
        Part(part_name=head.part, score=peak.score, bbox=box, affordances=affordances)
    )
