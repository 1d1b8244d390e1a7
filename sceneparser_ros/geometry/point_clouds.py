"""Statistics of a few hundred points [n, 3].

3D is redone for every tracked frame, and at this size NumPy's general `mean`, `median` and `cross`
spend most of their time on their arguments.
"""

import numpy as np

from sceneparser_ros.core.arrays import Floats

_NEXT = np.array([1, 2, 0])
_LAST = np.array([2, 0, 1])
_TRIPLES = np.random.default_rng(0).random((48, 3))  # fixed, so that results repeat


def cross(a: Floats, b: Floats) -> Floats:
    return a.take(_NEXT, -1) * b.take(_LAST, -1) - a.take(_LAST, -1) * b.take(_NEXT, -1)


def median(values: Floats) -> Floats:
    """Along the last axis."""
    ordered = np.sort(values)
    count = values.shape[-1]
    return (ordered[..., (count - 1) // 2] + ordered[..., count // 2]) / 2


def centroid(points: Floats) -> Floats:
    return np.asarray(np.full(len(points), 1 / len(points), points.dtype) @ points)


def principal_axes(points: Floats) -> tuple[Floats, Floats]:
    """PCA: the standard deviation along each axis [3], widest first, and the axes as rows."""
    centred = points - centroid(points)
    variances, vectors = np.linalg.eigh((centred.T @ centred).astype(float) / len(points))
    return np.sqrt(np.maximum(variances[::-1], 0)), vectors.T[::-1]


def plane_distances(points: Floats) -> Floats:
    """[hypotheses, points]: each point's distance from RANSAC's planes through random triples."""
    a, b, c = points[(_TRIPLES * len(points)).astype(int)].transpose(1, 0, 2)
    normals = cross(b - a, c - a)
    lengths = np.sqrt((normals**2).sum(axis=1, keepdims=True))
    normals /= np.maximum(lengths, 1e-12)
    offsets = np.where(lengths > 1e-12, (normals * a).sum(axis=1, keepdims=True), 1e9)
    return np.asarray(np.abs(normals @ points.T - offsets))
