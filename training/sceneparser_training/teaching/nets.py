"""Teaching objects from dozens of photographs: training a `BoxNet`."""

import random
from collections import Counter
from collections.abc import Sequence

import torch
import torch.nn.functional as F
from PIL import Image
from torch import Tensor, nn

from sceneparser_eval.matching import pair_boxes
from sceneparser_eval.metrics import IOU, ratio
from sceneparser_eval.rows import Part
from sceneparser_ros.cli.common import progress_bar
from sceneparser_ros.models.box_ops import areas, overlaps
from sceneparser_ros.parsers.builtin.boxnet import BoxNet, Cells, detections
from sceneparser_ros.parsers.builtin.manifest import Net
from sceneparser_ros.parsers.builtin.networks import Networks
from sceneparser_training.teaching.augmentation import CHANNELS, AugmentedView, Projection
from sceneparser_training.teaching.fitting import split_folds

EPOCHS = 9
_DROPOUT = (0.5, 0.5, 0.5, 0.3)  # of each map's channels; DINOv2's carry over best
_BATCH = 2


def _loss(cells: Cells, boxes: Tensor, classes: Tensor) -> Tensor:
    """Cells near a box's middle learn that box, and a score that says how well they have.

    The losses are GIoU for boxes, cross-entropy for classes and quality focal loss for scores.
    """
    target = torch.zeros_like(cells.logits)
    weights = torch.ones_like(cells.logits)
    loss = target.new_zeros(())
    if len(boxes):
        middles = (boxes[:, :2] + boxes[:, 2:]) / 2
        sides = boxes[:, 2:] - boxes[:, :2]
        distances = (cells.places[:, None] - middles) / (0.2 * sides).maximum(0.6 * cells.step)
        squares = distances.square().sum(-1)  # [cells, boxes]
        nearness, owner = (-0.5 * (squares - squares.amin(0))).exp().max(1)
        near = nearness > 0.2
        nearness = nearness[near]
        owner = owner[near]
        predicted = cells.boxes[near]
        # Small boxes, with few cells, count as much as large ones.
        share = nearness / nearness.new_zeros(len(boxes)).index_add(0, owner, nearness)[owner]
        true = boxes[owner]
        shared, union = overlaps(predicted, true)
        hull = areas(torch.cat([predicted.minimum(true)[:, :2], predicted.maximum(true)[:, 2:]], 1))
        naming = F.cross_entropy(cells.classes[near], classes[owner], reduction="none")
        loss = (share * (2 * (2 - shared / union - union / hull) + naming / 2)).sum()
        target[near] = (shared / union).detach() * nearness**0.3
        weights[near] = (12 * share).clamp(max=3).sqrt()
    errors = F.binary_cross_entropy_with_logits(cells.logits, target, weights, reduction="none")
    return (loss + (errors * (cells.logits.sigmoid() - target) ** 2).sum() / 2) / 6


@torch.enable_grad()
def train(
    views: Sequence[AugmentedView], described: Net, networks: Networks, brevity: int = 1
) -> BoxNet:
    torch.manual_seed(0)
    epochs = EPOCHS / brevity
    device = networks.device
    rng = random.Random(0)
    dtype = torch.bfloat16 if networks.dtype == torch.bfloat16 else torch.float32
    net = BoxNet(len(described.objects), len(described.parts), CHANNELS)
    for outlet in (net.objects, net.parts):
        nn.init.normal_(outlet.weight, std=0.01)
        outlet.get_parameter("bias").data = -4.0 * (torch.arange(outlet.out_channels) == 0)
    net.to(device)
    order = [view for _ in range(int(epochs) + 1) for view in rng.sample(views, len(views))]
    steps = int(epochs * len(views)) // _BATCH
    optimiser = torch.optim.AdamW(net.parameters(), weight_decay=0.1, fused=True)
    schedule = torch.optim.lr_scheduler.OneCycleLR(
        optimiser, 1.5e-3, steps, pct_start=0.08, cycle_momentum=False
    )
    with progress_bar() as progress:
        for step in progress.track(range(steps), description="training"):
            for view in order[step * _BATCH : (step + 1) * _BATCH]:
                maps = list(map(F.dropout2d, view.inputs(dtype, device), _DROPOUT))
                with torch.autocast(device.type, dtype, dtype != torch.float32):
                    outputs = zip(net(maps), view.truth, strict=True)
                losses = [_loss(cells, *(t.to(device) for t in truth)) for cells, truth in outputs]
                torch.stack(losses).sum().backward()
            nn.utils.clip_grad_norm_(net.parameters(), 3)
            optimiser.step()
            schedule.step()
            optimiser.zero_grad()
    return net.eval()


def fold_in_projections(net: BoxNet, onto: Sequence[Projection]) -> BoxNet:
    """With the projections folded into its first layers."""
    net.cpu()
    for inlet, (weight, bias) in zip(net.inlets, onto, strict=True):
        matrix = inlet.get_parameter("weight").data.flatten(1)
        inlet.get_parameter("bias").data += matrix @ bias
        inlet.weight = nn.Parameter((matrix @ weight)[..., None, None])
    return net


def cross_validate(
    views: Sequence[AugmentedView], described: Net, networks: Networks, folds: int
) -> dict[tuple[str, str], float]:
    """F1 at IoU 0.5 for each object and part. The folds train briefly, so it errs low."""
    originals = {view.photograph: view for view in reversed(views)}
    keys = [(name, "") for name in described.objects], [(h.object, h.part) for h in described.parts]
    hits: Counter[tuple[str, str]] = Counter()
    totals = hits.copy()
    for hidden in split_folds(list(originals), folds):
        kept = [view for view in views if view.photograph not in hidden]
        net = train(kept, described, networks, brevity=folds)
        for view in (view for path, view in originals.items() if path in hidden):
            # The folds' refiners are untrained, and do not look.
            blank = Image.new("RGB", view.size)
            found = detections(net, described, view.inputs(torch.float32, networks.device), blank)
            guesses = [((d.name, ""), d.box) for d in found]
            guesses += [((d.name, part.part_name), part.bbox) for d in found for part in d.parts]
            truth = [
                (names[index], tuple((box * torch.tensor(view.size * 2)).tolist()))
                for names, level in zip(keys, view.truth, strict=True)
                for box, index in zip(*level, strict=True)
            ]
            totals.update(key for key, _ in truth + guesses)
            for key in {key for key, _ in truth}:
                true = [Part("", box) for other, box in truth if other == key]
                predicted = [Part("", box) for other, box in guesses if other == key]
                hits[key] += len(pair_boxes(true, predicted, IOU))
    return {key: ratio(2 * hits[key], total) for key, total in totals.items()}
