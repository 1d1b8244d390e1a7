"""Statistics of a few hundred points [n, 3].

3D is redone for every tracked frame, and at this size NumPy's general `mean`, `median` and `cross`
spend most of their time on their arguments.
"""

import numpy as np

from sceneparser_ros.core.arrays import Floats

_NEXT, _LAST = np.array([1, 2, 0]), np.array([2, 0, 1])
_TRIPLES = np.random.default_rng(0).random((48, 3))  # fixed, so that results repeat


def cross(a: Floats, b: Floats) -> Floats:
    return a.take(_NEXT, -1) * b.take(_LAST, -1) - a.take(_LAST, -1) * b.take(_NEXT, -1)


def median(values: Floats) -> Floats:
    """Along the last axis."""
    ordered, count = np.sort(values), values.shape[-1]
    return (ordered[..., (count - 1) // 2] + ordered[..., count // 2]) / 2


def middle_of(points: Floats) -> Floats:
    return np.asarray(np.full(len(points), 1 / len(points), points.dtype) @ points)


def axes_of(points: Floats) -> tuple[Floats, Floats]:
    """The spread along each principal axis, widest first, and those axes as rows."""
    centred = points - middle_of(points)
    variances, vectors = np.linalg.eigh((centred.T @ centred).astype(float) / len(points))
    return np.sqrt(np.maximum(variances[::-1], 0)), vectors.T[::-1]


def plane_distances(points: Floats) -> Floats:
    """[guesses, points]: how far each point is from planes through random triples of them."""
    a, b, c = points[(_TRIPLES * len(points)).astype(int)].transpose(1, 0, 2)
    normals = cross(b - a, c - a)
    lengths = np.sqrt((normals**2).sum(axis=1, keepdims=True))
    normals /= np.maximum(lengths, 1e-12)
    offsets = np.where(lengths > 1e-12, (normals * a).sum(axis=1, keepdims=True), 1e9)
    return np.asarray(np.abs(normals @ points.T - offsets))
