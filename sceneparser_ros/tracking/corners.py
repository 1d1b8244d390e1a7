"""Points that optical flow can follow, and the motion that explains where they went."""

from dataclasses import dataclass

import cv2
import numpy as np
from numpy.typing import NDArray

from sceneparser_ros.core.arrays import Rgb

Floats = NDArray[np.float64]

WINDOW = (13, 13)
_MOST = 14
_LEAST = 3
_AGREEING = 0.4  # of the corners that an object began with
_AGREE = 1.5  # pixels within which a corner moves with its object
_EDGE = 0.15  # a patch whose weaker gradient is under this share of its stronger is only an edge
# A corner is lost when its patch changes by this many levels, and this share of its contrast.
_NOISE = 1.5
_CHANGE = 0.55


@dataclass
class Corners:
    """One object's. Pixel centres are at whole numbers here, as OpenCV has them."""

    start: Floats  # [n, 2]
    now: Floats
    projector: Floats  # [n, 2, 2]: onto the directions in which a patch can measure a shift
    max_errors: Floats
    needed: int
    motion: Floats  # 2x3, from `start` to `now`: a shift, turn and scale

    @classmethod
    def find(cls, image: Rgb, left: int, top: int, patch: Rgb) -> "Corners | None":
        """Shi-Tomasi corners in a patch of the image, thinned by non-maximum suppression."""
        strength = np.sum([cv2.cornerMinEigenVal(plane, 3) for plane in cv2.split(patch)], axis=0)
        apart = 2 * max(round(np.sqrt(strength.size) / 14), 2) + 1
        peaks = strength >= cv2.dilate(strength, np.ones((apart, apart), np.uint8))
        rows, columns = np.nonzero(peaks & (strength > max(0.01 * strength.max(), 1e-6)))
        if len(rows) < _LEAST:
            return None
        best = np.argsort(-strength[rows, columns], kind="stable")[:_MOST]
        start = np.column_stack([columns + left, rows + top])[best].astype(float)
        around = np.array([cv2.getRectSubPix(image, WINDOW, p.tolist()) for p in start], np.float32)
        contrast = np.abs(around - around.mean(axis=(1, 2), keepdims=True)).mean(axis=(1, 2, 3))
        slopes = np.stack([*np.gradient(around, axis=(2, 1))], -1).reshape(len(start), -1, 2)
        values, vectors = np.linalg.eigh(slopes.transpose(0, 2, 1) @ slopes)  # structure tensors
        projector = (vectors * (values > _EDGE * values[:, 1:])[:, None]) @ vectors.transpose(
            0, 2, 1
        )
        needed = max(round(_AGREEING * len(start)), _LEAST)
        return cls(start, start, projector, _NOISE + _CHANGE * contrast, needed, np.eye(2, 3))

    def move(self, found: Floats, errors: Floats) -> bool:
        """Fit the motion to where flow found the corners. Returns whether enough of them agree."""
        good = errors < self.max_errors
        if good.sum() < self.needed:
            return False
        shift = np.median((found - self.now)[good], axis=0)
        start = self.start[good]
        found = found[good]
        self.projector = self.projector[good]
        self.start = start
        self.max_errors = self.max_errors[good]
        # A point on an edge slides along it. Trusting that would hold a round pan's handle still.
        turn = self.motion[:, :2] / np.hypot(*self.motion[:, 0])
        projector = turn @ self.projector @ turn.T
        x, y = start.T
        one = np.ones(len(start))
        zero = np.zeros(len(start))
        design = np.array([[x, -y, one, zero], [y, x, zero, one]]).transpose(2, 0, 1)  # [n, 2, 4]
        weighted = design.transpose(0, 2, 1) @ (projector + 0.002 * np.eye(2))
        squares = weighted @ design
        sums = (weighted @ found[..., None])[..., 0]
        fitted = np.array([*self.motion[:, 0], *(self.motion[:, 2] + shift)])
        # A similarity transform by IRLS, with Geman-McClure weights that tighten each round.
        for tolerance in (4.0, 2.0, 1.0, 0.7):
            residuals = (projector @ (found - design @ fitted)[..., None])[..., 0]
            weights = 1 / (1 + (residuals**2).sum(axis=1) / tolerance**2) ** 2
            fitted = np.linalg.solve(squares.T @ weights + 1e-9 * np.eye(4), weights @ sums)
        residuals = (projector @ (found - design @ fitted)[..., None])[..., 0]
        a, b, dx, dy = fitted
        self.now = design @ fitted + residuals
        self.motion = np.array([[a, -b, dx], [b, a, dy]])
        agreeing = (np.hypot(*residuals.T) < _AGREE).sum()
        return bool(agreeing >= self.needed and 0.2 < np.hypot(a, b) < 5)


def flow(before: Rgb, after: Rgb, points: Floats) -> tuple[Floats, Floats]:
    """Where points [n, 2] went, by pyramidal Lucas-Kanade, and how much their patches changed.

    The change is infinite for a point that is lost.
    """

    def follow(source: Rgb, target: Rgb, start: np.ndarray) -> tuple[np.ndarray, ...]:
        return cv2.calcOpticalFlowPyrLK(source, target, start, start.copy(), winSize=WINDOW)

    found, seen, errors = follow(before, after, points.astype(np.float32))
    # A point whose object has vanished can jump to a like one. That one does not lead back.
    returned = np.hypot(*(follow(after, before, found)[0] - points).T) < 3 * _AGREE
    return found.astype(float), np.where(returned & (seen.ravel() == 1), errors.ravel(), np.inf)
