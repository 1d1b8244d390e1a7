"""What objects look like: their colours, for ids, and the spots on them that must stay in view."""

import cv2
import numpy as np
from numpy.typing import NDArray
from scipy.ndimage import gaussian_filter

from sceneparser_ros.core.arrays import Floats, Rgb

_BINS = [6, 10, 10]  # of Lab. Lightness has few, since shadows and exposure change it.
_RANGES = [0, 256, 48, 208, 48, 208]
_RING = 0.25  # of a box's size: the surroundings, whose colours are probably not the object's
_ALIKE = 0.55  # Hellinger distance

_SPOT = np.stack(np.meshgrid(*[np.arange(-3, 4)] * 2), axis=-1).reshape(-1, 2)  # [49, 2] offsets
_SLIPS = _SPOT[np.abs(_SPOT).max(axis=1) <= 2]  # [25, 2]: a pixel may look like these neighbours
_CHANGED = 16  # levels
_SHADE = 1.7  # the most by which a shadow or the exposure may dim a spot, or brighten it


def colours_of(image: Rgb, box: Floats) -> Floats:
    """A unit vector: the square root of the colour histogram in a box, less its background's."""
    reach = _RING * (box[2:] - box[:2]) + 2
    inside = _histogram(image, box)
    ring = _histogram(image, box + np.concatenate([-reach, reach])) - inside
    own_share, ring_share = (_softened(counts / max(counts.sum(), 1)) for counts in (inside, ring))
    # As in histogram back-projection, each colour counts by its chance of being the object's.
    own = own_share * np.square(own_share / (own_share + ring_share + 1e-12))
    return np.sqrt(own / max(own.sum(), 1e-12)).ravel()


def look_alike(a: Floats, b: Floats) -> NDArray[np.bool_]:
    """[n, m], for results of `colours_of` [n, bins] and [m, bins]."""
    return np.asarray(1 - a @ b.T < _ALIKE**2)


def _histogram(image: Rgb, box: Floats) -> Floats:
    x1, y1 = np.floor(box[:2]).clip(0, np.array(image.shape[1::-1]) - 1).astype(int)
    x2, y2 = np.maximum(np.ceil(box[2:]).astype(int), (x1 + 1, y1 + 1))
    lab = cv2.cvtColor(image[y1:y2, x1:x2], cv2.COLOR_RGB2Lab)
    lab[..., 1:] = lab[..., 1:].clip(_RANGES[2], _RANGES[3] - 1)
    return np.asarray(cv2.calcHist([lab], [0, 1, 2], None, _BINS, _RANGES), float)


def _softened(histogram: Floats) -> Floats:
    """So that a colour on the border of two bins is like its neighbours in both."""
    return np.asarray(gaussian_filter(histogram, 0.6, mode="nearest"))


class Spots:
    """Small patches of a parsed frame, around points [n, 2] in OpenCV's pixel indices."""

    def __init__(self, image: Rgb, points: Floats) -> None:
        self._places = points[:, None] + _SPOT  # [n, 49, 2]
        shifted = self._places[:, None] + _SLIPS[:, None]  # [n, 25, 49, 2]
        around = _sampled(image, shifted)  # [n, 25, 49, 3]
        self._low = around.min(axis=1) - _CHANGED
        self._high = around.max(axis=1) + _CHANGED
        self._brightness = around.mean(axis=(1, 2, 3))

    def changed(self, image: Rgb, motion: Floats) -> NDArray[np.bool_]:
        """[n]: which show something else in a later frame, after that 2x3 motion."""
        now = _sampled(image, self._places @ motion[:, :2].T + motion[:, 2])  # [n, 49, 3]
        gain = (self._brightness / (now.mean(axis=(1, 2)) + 1e-6)).clip(1 / _SHADE, _SHADE)
        versions = np.stack([now, now * gain[:, None, None]])  # as it is, and without a shadow
        differs = ((versions < self._low) | (versions > self._high)).any(axis=3)
        return np.asarray(differs.mean(axis=2).min(axis=0) > 0.5)


def _sampled(image: Rgb, places: Floats) -> Floats:
    """[..., 3], from the pixels nearest to places [..., 2]."""
    x = np.rint(places[..., 0]).astype(int).clip(0, image.shape[1] - 1)
    y = np.rint(places[..., 1]).astype(int).clip(0, len(image) - 1)
    return np.asarray(image[y, x], np.float32)
