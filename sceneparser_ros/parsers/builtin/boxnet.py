"""A small detector of objects and their parts, over the frozen networks' feature maps.

It needs dozens of photographs, and can then tell neighbours apart, such as a kitchen's doors.
"""

from collections.abc import Sequence
from typing import Any, NamedTuple

import torch
import torch.nn.functional as F
from PIL import Image
from torch import Tensor, nn

from sceneparser_ros.core.boxes import area, centre, contains
from sceneparser_ros.core.hierarchy import Affordance, Box, Part
from sceneparser_ros.parsers.builtin.detectors import Detection
from sceneparser_ros.parsers.builtin.manifest import Net
from sceneparser_ros.parsers.builtin.refiner import Refiner, small_pixels
from sceneparser_ros.parsers.builtin.view import View

CHANNELS = (512, 1024, 2048, 1536)  # DETR's backbone at strides 8, 16 and 32, and DINOv2
LEAST_OBJECT, LEAST_PART = 0.34, 0.28
_WIDE, _FINE = 96, 48
_UNITS = (3, 2)  # cells that an object's and a part's box is measured in
_VOTING_CELLS = 1500  # or all that are sure enough to start a box, if those are more


class Cells(NamedTuple):
    """What each cell of a map says, in fractions of the image."""

    places: Tensor  # [cells, 2]
    step: Tensor  # [2]: a cell's sides
    logits: Tensor  # [cells]: of how well its box fits something
    boxes: Tensor  # [cells, 4]
    classes: Tensor  # logits [cells, classes]


def maps_of(view: View) -> list[Tensor]:
    return [*view.proposals.maps, view.features.layers]


def _layer(width: int, dilation: int = 1) -> nn.Module:
    return nn.Sequential(nn.Conv2d(width, width, 3, 1, dilation, dilation), nn.ReLU())


def _onto(x: Tensor, like: Tensor) -> Tensor:
    return F.interpolate(x, like.shape[2:], mode="bilinear")


class BoxNet(nn.Module):
    def __init__(self, objects: int, parts: int, channels: Sequence[int] = CHANNELS) -> None:
        super().__init__()
        widths = zip(channels, (_FINE, _WIDE, _WIDE, _WIDE), strict=True)
        self.inlets = nn.ModuleList(nn.Conv2d(before, after, 1) for before, after in widths)
        self.wide = nn.ModuleList(_layer(_WIDE, dilation) for dilation in (1, 2, 4, 1))
        self.narrow, self.fine = (
            nn.Conv2d(_WIDE, _FINE, 1),
            nn.Sequential(_layer(_FINE), _layer(_FINE)),
        )
        self.objects, self.parts = nn.Conv2d(_WIDE, 5 + objects, 1), nn.Conv2d(_FINE, 5 + parts, 1)
        self.refiners = nn.ModuleList([Refiner(), Refiner()])  # of objects and of parts

    def forward(self, maps: Sequence[Tensor]) -> list[Cells]:
        """For objects at stride 16, and for parts at stride 8."""
        fine, x, *coarse = (inlet(m) for inlet, m in zip(self.inlets, maps, strict=True))
        x = sum((_onto(m, x) for m in coarse), x).relu()
        for layer in self.wide:
            x = x + layer(x)
        fine = (fine + _onto(self.narrow(x), fine)).relu()
        outputs = self.objects(x), self.parts(fine + self.fine(fine))
        return [
            _cells(output[0].float(), unit) for output, unit in zip(outputs, _UNITS, strict=True)
        ]


def _cells(output: Tensor, unit: int) -> Cells:
    _, rows, columns = output.shape
    step, said = output.new_tensor([1 / columns, 1 / rows]), output.flatten(1).T
    places = torch.cartesian_prod(torch.arange(rows), torch.arange(columns)).flip(1).to(step)
    places = (places + 0.5) * step
    middles, halves = (
        places + said[:, 1:3] * step * unit,
        said[:, 3:5].clamp(max=5).exp() * step * unit,
    )
    boxes = torch.cat([middles - halves, middles + halves], 1)
    return Cells(places, step, said[:, 0], boxes, said[:, 5:])


def areas(boxes: Tensor) -> Tensor:
    return (boxes[..., 2:] - boxes[..., :2]).clamp(min=0).prod(-1)


def overlaps(a: Tensor, b: Tensor) -> tuple[Tensor, Tensor]:
    """The intersections and unions of boxes [..., 4]."""
    shared = areas(torch.cat([a[..., :2].maximum(b[..., :2]), a[..., 2:].minimum(b[..., 2:])], -1))
    return shared, areas(a) + areas(b) - shared


def peaks(cells: Cells, least: float) -> list[tuple[float, Tensor, Tensor]]:
    """NMS with box voting: each score, box [4] as fractions, and class chances [classes]."""
    scores = cells.logits.sigmoid()
    count = max(_VOTING_CELLS, int((scores > least).sum()))
    scores, order = scores.topk(min(count, len(scores)))
    order, scores = order[scores > least / 3], scores[scores > least / 3].cpu()
    boxes, classes = cells.boxes[order].cpu(), cells.classes[order].softmax(1).cpu()
    free, sizes, found = scores > least, areas(boxes), []
    while free.any():
        best = int(free.byte().argmax())
        shared, union = overlaps(boxes[best], boxes)
        votes = F.normalize(scores**2 * (shared > 0.55 * union), 1, 0)
        found.append((float(scores[best]), votes @ boxes, votes @ classes))
        free &= (shared < 0.3 * union) & (shared < 0.7 * sizes.minimum(sizes[best]))
    return found


def _boxes(
    cells: Cells, least: float, image: Image.Image, refiner: Any
) -> list[tuple[float, Box, Tensor]]:
    """The peaks, refined and in pixels."""
    found = peaks(cells, least)
    if not found:
        return []
    refined = refiner.refined(small_pixels(image), torch.stack([box for _, box, _ in found]))
    pixels = (refined.clamp(0, 1) * torch.tensor(image.size * 2)).tolist()
    return [(s, tuple(box), c) for (s, _, c), box in zip(found, pixels, strict=True) if area(box)]


class Outputs(NamedTuple):
    """What a net makes of one image."""

    objects: Cells
    detections: list[Detection]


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
    device, dtype = maps[0].device, maps[0].dtype
    with torch.autocast(device.type, dtype, dtype != torch.float32):
        cells: list[Cells] = net.to(device)(maps)
    return cells


def _decode(
    net: BoxNet, described: Net, outputs: Sequence[Cells], image: Image.Image
) -> list[Detection]:
    """A part belongs to the smallest object around its centre that has such parts."""
    objects = _boxes(outputs[0], LEAST_OBJECT, image, net.refiners[0])
    if not objects:
        return []
    found = [
        Detection(described.objects[classes.argmax()], score, box, [])
        for score, box, classes in objects
    ]
    for score, box, classes in _boxes(outputs[1], LEAST_PART, image, net.refiners[1]):
        options = [
            (area(owner.box), -chance, owner, head)
            for owner in found
            for head, chance in zip(described.parts, classes.tolist(), strict=True)
            if head.object == owner.name and contains(owner.box, centre(box))
        ]
        if options:
            *_, owner, head = min(options, key=lambda option: option[:2])
            points = [Affordance(action=a, score=score, point=centre(box)) for a in head.actions]
            owner.parts.append(Part(part_name=head.part, score=score, bbox=box, affordances=points))
    return found
