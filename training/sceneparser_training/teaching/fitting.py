"""Fitting one head to features."""

from collections.abc import Sequence
from typing import NamedTuple

import torch
import torch.nn.functional as F
from torch import Tensor

from sceneparser_ros.parsers.builtin.heads import LIKE, UNLIKE, Heads

_PRIOR_VARIANCE = 2.0


class LabelledFeatures(NamedTuple):
    features: Tensor  # [rows, features]
    truth: Tensor  # [rows], from 0 to 1
    weight: float = 1.0


def negatives(features: Tensor) -> LabelledFeatures:
    return LabelledFeatures(features, torch.zeros(len(features)))


def fit_head(rows: Sequence[LabelledFeatures]) -> Heads:
    """Logistic regression, and prototypes of the positives and of the negatives."""
    x = torch.cat([r.features for r in rows])
    y = torch.cat([r.truth for r in rows])
    weight = torch.cat([torch.full_like(r.truth, r.weight) for r in rows])
    like = x[y >= min(0.6, float(y.max()))]
    unlike = x[y <= max(0.1, float(y.min()))]
    prototypes = torch.cat([spherical_kmeans(like, LIKE), spherical_kmeans(unlike, UNLIKE)])
    return Heads(_logistic(x, y, weight)[None], prototypes[None])


@torch.enable_grad()
def _logistic(x: Tensor, y: Tensor, weight: Tensor) -> Tensor:
    """Class-balanced and L2-regularised, fitted by L-BFGS. Returns [features + 1], bias last."""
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


def spherical_kmeans(x: Tensor, count: int) -> Tensor:
    """Unit centres [count, features]. Too few points are repeated."""
    shuffled = torch.randperm(len(x), generator=torch.Generator().manual_seed(0))
    found = x[shuffled[torch.arange(count) % len(x)]]
    for _ in range(6):
        found = F.normalize((found * 1e-3).index_add(0, (x @ found.T).argmax(1), x), dim=1)
    return found


def split_folds(photographs: Sequence[object], folds: int) -> list[set[object]]:
    """Each fold's photographs. There are none if nothing would be left to fit on."""
    distinct = list(dict.fromkeys(photographs))
    folds = min(folds, len(distinct))
    return [set(distinct[fold::folds]) for fold in range(folds)] if folds > 1 else []
