"""Filling the regular or scattered holes of sparse depth, such as a projected lidar's."""

import cv2
import numpy as np

from sceneparser_ros.core.arrays import Floats

# A thing that the sensor cannot see makes one or two holes in a line of pixels, and must stay a
# hole, or it would get its background's depth. Sparse depth has many.
_HOLES_A_LINE = 4


def fill_scattered_holes(metres: Floats) -> Floats | None:
    """A patch [rows, columns] with each small hole set to the nearest known depth.

    None if its holes are not scattered. One that is wider than the others is left as it is.
    """
    unknown = np.isnan(metres)
    if not unknown.any():
        return None
    widths = [width for lines in (unknown, unknown.T) if (width := _usual_width(lines))]
    if not widths:
        return None
    radius = 0.75 * (max(widths) + 1)  # reaches the middle of a square hole of that width
    distance, labels = cv2.distanceTransformWithLabels(
        unknown.astype(np.uint8), cv2.DIST_L2, 5, labelType=cv2.DIST_LABEL_PIXEL
    )
    nearest = metres[~unknown][
        labels.astype(int) - 1
    ]  # labels number the known pixels in row order
    # Morphological opening: what is left of the holes after the small ones have gone.
    outside_cores = (distance <= radius).astype(np.uint8)
    wide = cv2.distanceTransform(outside_cores, cv2.DIST_L2, 5) <= radius
    return np.where(unknown & wide, np.nan, nearest)


def _usual_width(unknown: np.ndarray) -> float:
    """The median hole along the rows that have any depth; 0 if they have few holes."""
    rows = unknown[~unknown.all(axis=1)]
    if np.count_nonzero(rows[:, 1:] > rows[:, :-1]) < _HOLES_A_LINE * max(len(rows), 1):
        return 0.0
    steps = np.flatnonzero(np.diff(rows, prepend=False, append=False))
    return float(np.median(steps[1::2] - steps[::2]))
