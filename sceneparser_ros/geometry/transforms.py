"""Rigid transforms, as 4x4 matrices."""

import numpy as np

from sceneparser_ros.core.arrays import Floats


def apply(matrix: Floats, points: Floats) -> Floats:
    """Points [..., 3] through a 4x4 transform."""
    return np.asarray(points @ matrix[:3, :3].T + matrix[:3, 3])
