"""Several samples as one run of tokens, with no padding."""

import math
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
import torch
from torch import Tensor

from sceneparser_ros.core.arrays import Rgb
from sceneparser_training.curriculum.samples import Sample


class Pack(NamedTuple):
    images: list[Tensor]  # uint8 [height, width, 3]
    lengths: list[int]  # of each sample
    tokens: Tensor  # [tokens]
    positions: Tensor  # [tokens, 3]
    image_rows: Tensor  # [image tokens]
    answer_rows: Tensor  # [answer tokens]: the row before each
    weight: float  # of each answer token's loss


def share_out(samples: Sequence[Sample], processes: int, tokens: int) -> list[list[list[Sample]]]:
    """Each process's packs. All get equally many, as ZeRO needs, of about equal length."""
    total = sum(len(sample.tokens) for sample in samples)
    each = min(math.ceil(total / tokens / processes), math.ceil(len(samples) / processes))
    packs: list[list[Sample]] = [[] for _ in range(each * processes)]
    lengths = np.zeros(len(packs), int)
    for sample in sorted(samples, key=lambda sample: -len(sample.tokens)):
        shortest = int(lengths.argmin())
        packs[shortest].append(sample)
        lengths[shortest] += len(sample.tokens)
    # Like lengths run at the same time, so that no process waits for another.
    packs = [packs[index] for index in np.argsort(-lengths, kind="stable")]
    return [packs[rank::processes] for rank in range(processes)]


def answer_tokens(samples: Sequence[Sample]) -> int:
    return sum(len(sample.tokens) - sample.answer_start for sample in samples)


def pack(samples: Sequence[Sample], images: Sequence[Rgb], weight: float) -> Pack:
    positions = []
    image_rows = []
    answer_rows = []
    offset = 0
    for sample in samples:
        start = sample.image_start
        cells = math.prod(sample.grid)
        length = len(sample.tokens)
        place = np.arange(length)[:, None].repeat(3, axis=1)
        place[start : start + cells] = start + np.indices((1, *sample.grid)).reshape(3, -1).T
        place[start + cells :] += max(sample.grid) - cells
        positions.append(place)
        image_rows.append(offset + start + np.arange(cells))
        answer_rows.append(offset + np.arange(sample.answer_start - 1, length - 1))
        offset += length
    return Pack(
        [torch.from_numpy(image) for image in images],
        [len(sample.tokens) for sample in samples],
        torch.tensor([token for sample in samples for token in sample.tokens]),
        torch.from_numpy(np.concatenate(positions)),
        torch.from_numpy(np.concatenate(image_rows)),
        torch.from_numpy(np.concatenate(answer_rows)),
        weight,
    )
