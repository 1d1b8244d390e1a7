"""Points that optical flow can follow, and the motion that explains where they went."""

from dataclasses import dataclass

import cv2
import numpy as np
from numpy.typing import NDArray

from sceneparser_ros.core.arrays import Rgb

Floats = NDArray[np.float64]

WINDOW = (13, 13)
_MOST, _LEAST = 14, 3
_AGREEING = 0.4  # of the corners that an object began with
_AGREE = 1.5  # pixels within which a corner moves with its object
_EDGE = 0.15  # a patch whose weaker gradient is under this share of its stronger is only an edge
# A corner is lost when its patch changes by this many levels, and this share of its contrast.
_NOISE, _CHANGE = 1.5, 0.55


@dataclass
class Corners:
    """One object's. Pixel centres are at whole numbers here, as OpenCV has them."""

    start: Floats  # [n, 2]
    now: Floats
    firm: Floats  # [n, 2, 2]: projects a shift onto the directions that the patch can measure
    max_errors: Floats
    needed: int
    motion: Floats  # 2x3, from `start` to `now`: a shift, turn and scale

    @classmethod
    def find(cls, image: Rgb, left: int, top: int, patch: Rgb) -> "Corners | None":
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
        values, vectors = np.linalg.eigh(slopes.transpose(0, 2, 1) @ slopes)
        firm = (vectors * (values > _EDGE * values[:, 1:])[:, None]) @ vectors.transpose(0, 2, 1)
        needed = max(round(_AGREEING * len(start)), _LEAST)
        return cls(start, start, firm, _NOISE + _CHANGE * contrast, needed, np.eye(2, 3))

    def move(self, found: Floats, errors: Floats) -> bool:
        """Fit the motion to where flow found the corners. Returns whether enough of them agree."""
        good = errors < self.max_errors
        if good.sum() < self.needed:
            return False
        shift = np.median((found - self.now)[good], axis=0)
        start, found, self.firm = self.start[good], found[good], self.firm[good]
        self.start, self.max_errors = start, self.max_errors[good]
        # A point on an edge slides along it. Trusting that would hold a round pan's handle still.
        turn = self.motion[:, :2] / np.hypot(*self.motion[:, 0])
        firm = turn @ self.firm @ turn.T
        x, y, one, zero = *start.T, np.ones(len(start)), np.zeros(len(start))
        design = np.array([[x, -y, one, zero], [y, x, zero, one]]).transpose(2, 0, 1)  # [n, 2, 4]
        weighted = design.transpose(0, 2, 1) @ (firm + 0.002 * np.eye(2))
        squares, sums = weighted @ design, (weighted @ found[..., None])[..., 0]
        fitted = np.array([*self.motion[:, 0], *(self.motion[:, 2] + shift)])
        for tolerance in (4.0, 2.0, 1.0, 0.7):
            off = (firm @ (found - design @ fitted)[..., None])[..., 0]
            trust = 1 / (1 + (off**2).sum(axis=1) / tolerance**2) ** 2
            fitted = np.linalg.solve(squares.T @ trust + 1e-9 * np.eye(4), trust @ sums)
        off = (firm @ (found - design @ fitted)[..., None])[..., 0]
        a, b, dx, dy = fitted
        self.now, self.motion = design @ fitted + off, np.array([[a, -b, dx], [b, a, dy]])
        agreeing = (np.hypot(*off.T) < _AGREE).sum()
        return bool(agreeing >= self.needed and 0.2 < np.hypot(a, b) < 5)


def flow(before: Rgb, after: Rgb, points: Floats) -> tuple[Floats, Floats]:
    """Where the points went, and how much their patches changed: infinitely, if they are lost."""

    def follow(source: Rgb, target: Rgb, start: np.ndarray) -> tuple[np.ndarray, ...]:
        return cv2.calcOpticalFlowPyrLK(source, target, start, start.copy(), winSize=WINDOW)

    found, seen, errors = follow(before, after, points.astype(np.float32))
    # A point whose object has vanished can jump to a like one. That one does not lead back.
    returned = np.hypot(*(follow(after, before, found)[0] - points).T) < 3 * _AGREE
    return found.astype(float), np.where(returned & (seen.ravel() == 1), errors.ravel(), np.inf)
