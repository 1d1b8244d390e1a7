"""From part heads' maps over a crop to parts with a box and a point."""

from collections.abc import Sequence

import cv2
import numpy as np
from numpy.typing import NDArray

from sceneparser_ros.core.hierarchy import Affordance, Box, Part
from sceneparser_ros.core.masks import distance_to_edge
from sceneparser_ros.parsers.builtin.manifest import PartHead

PRESENT = 0.6  # a part's peak
PRESENT_FROM_ONE = 0.8  # if it was taught from one photograph
EXTENT = 0.45  # what still belongs to a part that is present
_NESTED = 0.9  # the peak of a part that lies within another, and counts although that is surer
_WALL = 0.72  # of a body's height, from the top
_ON_THE_WALL = {("body", "grasp")}  # the parts and actions whose point lies below that
_ZOOM = 4  # cells along a patch's side
_SIDE_PIECE = 0.4  # of the main piece's mass: scissors have two handles


def find_parts(
    maps: NDArray[np.float32], heads: Sequence[PartHead], region: Box, box: Box
) -> list[Part]:
    """Parts inside `box`, from probabilities [rows, columns, heads] that cover `region`."""
    fine = np.atleast_3d(cv2.resize(maps, None, fx=_ZOOM, fy=_ZOOM))
    xs = np.linspace(region[0], region[2], fine.shape[1] + 1)
    ys = np.linspace(region[1], region[3], fine.shape[0] + 1)
    middle_x = (xs[1:] + xs[:-1]) / 2
    middle_y = (ys[1:] + ys[:-1]) / 2
    fine[:, (middle_x < box[0]) | (middle_x > box[2])] = 0
    fine[(middle_y < box[1]) | (middle_y > box[3])] = 0
    owner = fine.argmax(axis=2)
    parts = []
    for index, head in enumerate(heads):
        heat = _claim(fine, owner, index)
        least = PRESENT if head.photographs > 1 else PRESENT_FROM_ONE
        if heat.max() < least:
            continue
        pieces = cv2.connectedComponents((heat >= EXTENT).astype(np.uint8))[1].astype(np.int64)
        mass = np.bincount(pieces.ravel(), (heat**4 * (pieces > 0)).ravel())
        main = pieces == mass.argmax()
        row, column = _best_cell(main, heat, low=(head.part, head.action) in _ON_THE_WALL)
        rows, columns = np.nonzero(mass[pieces] >= _SIDE_PIECE * mass.max())
        bounds = xs[columns.min()], ys[rows.min()], xs[columns.max() + 1], ys[rows.max() + 1]
        point = middle_x[column], middle_y[row]
        parts.append(
            Part(
                part_name=head.part,
                score=heat.max(),
                bbox=np.clip(bounds, box[:2] * 2, box[2:] * 2).tolist(),
                affordances=[
                    Affordance(action=a, score=heat[row, column], point=point) for a in head.actions
                ],
            )
        )
    return parts


def _claim(maps: np.ndarray, owner: np.ndarray, index: int) -> np.ndarray:
    """The cells where this head is the surest; or all of its own, for a part within another."""
    own = maps[..., index]
    if own.max() > _NESTED:
        owners = np.bincount(owner[own >= EXTENT])
        around = (maps[..., owners.argmax()] >= EXTENT).sum()
        if owners.argmax() != index and around > 2 * owners.sum():
            return own
    return np.where(owner == index, own, 0)


def _best_cell(piece: NDArray[np.bool_], heat: np.ndarray, *, low: bool) -> tuple[int, int]:
    """Sure and deep inside, so that a curved handle's point is on it and not in its hole.

    A vessel's body is labelled with its opening, so `low` keeps a grasp on the wall below that.
    """
    depth = distance_to_edge(piece)
    if low:
        rows = np.flatnonzero(piece.any(axis=1))
        depth[: rows[int(len(rows) * _WALL)]] = 0
    row, column = np.unravel_index((depth * heat**2).argmax(), heat.shape)
    return int(row), int(column)
