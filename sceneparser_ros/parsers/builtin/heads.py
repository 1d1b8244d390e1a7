"""Small classifiers of DINOv2 features, which a few photographs are enough to fit."""

from collections.abc import Sequence
from typing import NamedTuple

import torch
from torch import Tensor

FEATURES = 384
LIKE = 48  # prototypes of features that are the thing
UNLIKE = 144  # and of those that are not
_SHARPNESS = 20  # turns a difference of cosines into log-odds


class Heads(NamedTuple):
    """Each is a logistic regression and nearest prototypes.

    The two are averaged: the first carries over to new objects, the second to unusual views.
    """

    weights: Tensor = torch.zeros(0, FEATURES + 1)  # [heads, features + 1], the bias last
    prototypes: Tensor = torch.zeros(0, LIKE + UNLIKE, FEATURES)  # of unit length

    @classmethod
    def joined(cls, several: Sequence["Heads"]) -> "Heads":
        return cls(*map(torch.cat, zip(cls(), *several, strict=True)))

    def only(self, indices: list[int]) -> "Heads":
        return Heads(self.weights[indices], self.prototypes[indices])

    def __call__(self, features: Tensor) -> Tensor:
        """Probabilities [..., heads] of unit features [..., features]."""
        linear = features @ self.weights[:, :-1].T + self.weights[:, -1]
        cosines = torch.einsum("...f,hpf->...hp", features, self.prototypes)
        nearer = cosines[..., :LIKE].amax(-1) - cosines[..., LIKE:].amax(-1)
        return torch.sigmoid((linear + _SHARPNESS * nearer) / 2)
