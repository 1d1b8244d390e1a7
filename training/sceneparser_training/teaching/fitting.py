"""Fitting one head to features."""

from collections.abc import Sequence
from typing import NamedTuple

import torch
import torch.nn.functional as F
from torch import Tensor

from sceneparser_ros.parsers.builtin.heads import LIKE, UNLIKE, Heads

_PRIOR_VARIANCE = 2.0


class Rows(NamedTuple):
    features: Tensor  # [rows, features]
    truth: Tensor  # [rows], from 0 to 1
    weight: float = 1.0


def negatives(features: Tensor) -> Rows:
    return Rows(features, torch.zeros(len(features)))


def fit_head(rows: Sequence[Rows]) -> Heads:
    x, y = torch.cat([r.features for r in rows]), torch.cat([r.truth for r in rows])
    weight = torch.cat([torch.full_like(r.truth, r.weight) for r in rows])
    like, unlike = x[y >= min(0.6, float(y.max()))], x[y <= max(0.1, float(y.min()))]
    prototypes = torch.cat([means(like, LIKE), means(unlike, UNLIKE)])
    return Heads(_logistic(x, y, weight)[None], prototypes[None])


@torch.enable_grad()
def _logistic(x: Tensor, y: Tensor, weight: Tensor) -> Tensor:
    balance = ((weight * (1 - y)).sum() + 1e-3) / ((weight * y).sum() + 1e-3)
    fitted = torch.zeros(x.shape[1] + 1, requires_grad=True)
    optimiser = torch.optim.LBFGS([fitted], max_iter=40, line_search_fn="strong_wolfe")

    def loss() -> Tensor:
        optimiser.zero_grad()
        logits = x @ fitted[:-1] + fitted[-1]
        total = F.binary_cross_entropy_with_logits(
            logits, y, weight, pos_weight=balance, reduction="sum"
        )
        total = total + fitted[:-1].square().sum() / (2 * _PRIOR_VARIANCE)
        total.backward()
        return total

    optimiser.step(loss)
    return fitted.detach()


def means(x: Tensor, count: int) -> Tensor:
    """Spherical k-means. Too few points are repeated."""
    shuffled = torch.randperm(len(x), generator=torch.Generator().manual_seed(0))
    found = x[shuffled[torch.arange(count) % len(x)]]
    for _ in range(6):
        found = F.normalize((found * 1e-3).index_add(0, (x @ found.T).argmax(1), x), dim=1)
    return found


def held_out(photographs: Sequence[object], folds: int) -> list[set[object]]:
    """Each fold's photographs. There are none if nothing would be left to fit on."""
    distinct = list(dict.fromkeys(photographs))
    folds = min(folds, len(distinct))
    return [set(distinct[fold::folds]) for fold in range(folds)] if folds > 1 else []
