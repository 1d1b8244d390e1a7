"""Recognises images that show nothing, which must not pass for an empty table."""

import cv2
import numpy as np
from numpy.typing import NDArray

_SIDE = 320  # images are judged at this size, since the networks too see them at a fixed size
_LEAST_SIDE = 32  # a smaller image has no room for the coarse filter
_HOT = 0.002  # the share of pixels that may be stuck
_STRONGEST = 0.0005  # the share that stands for the strongest edges, for each pixel of sigma
# Levels that all but a few pixels stay under, or over.
_BLACK = 18
_WHITE = 244
# Median levels past which an image has to show an edge.
_DIM = 48
_BRIGHT = 248
# Sigmas of the two Gaussian derivatives, in pixels.
_FINE = 0.8
_COARSE = 4.0
_SHAPES = 1.0  # levels a pixel: a steeper coarse gradient than uneven light gives a bare surface
_STREAKS = 3.0  # the same for one direction alone, which must outdo a soft shadow too
_SHARP = 1.9  # fine over coarse gradient. A sharp step gives about 4, and a smooth ramp 1.
_NOISY = 0.11  # standard deviation over mean
_UNCORRELATED = 0.25
_ANGLES = np.radians([0, 45, 90, 135])
_DIRECTIONS = np.column_stack([np.cos(_ANGLES), np.sin(_ANGLES)]).astype(np.float32)

_IS_BLACK = "the image is black; is the lens covered, or the light off?"
_IS_WHITE = "the image is white; is it overexposed?"


def why_blind(rgb: NDArray[np.uint8]) -> str | None:
    """Why nothing can be seen in an image [height, width, 3], or None if something can."""
    small = _shrunk(rgb)
    red, green, blue = cv2.split(small)
    brightest = cv2.max(cv2.max(red, green), blue)
    darkest = cv2.min(cv2.min(red, green), blue)
    stuck = _HOT * brightest.size
    if np.count_nonzero(brightest >= _BLACK) <= stuck:
        return _IS_BLACK
    if np.count_nonzero(darkest <= _WHITE) <= stuck:
        return _IS_WHITE
    if min(small.shape[:2]) < _LEAST_SIDE:
        return None

    # Blur by edge width: a sharp edge is much steeper at a fine scale than at a coarse one.
    # Unlike the variance of the Laplacian, that does not depend on how much there is to see.
    grey = cv2.cvtColor(small, cv2.COLOR_RGB2GRAY).astype(np.float32)
    fine = _steepest(grey, _FINE)  # [directions]
    coarse = _steepest(grey, _COARSE)
    has_shapes = coarse.max() > _SHAPES
    is_soft = fine.max() < _SHARP * coarse.max()
    if is_soft or not has_shapes:
        # What is left is a sensor's noise at high gain, or light that leaks round a cap.
        if np.median(brightest[::4, ::4]) < _DIM:
            return _IS_BLACK
        if np.median(darkest[::4, ::4]) > _BRIGHT and fine.max() < 2 * _STREAKS:
            return _IS_WHITE
    if not has_shapes and _is_noise(grey):
        return "the image is only noise; is the lens covered, or the light off?"
    if is_soft and has_shapes:
        return "the image is badly blurred; is the lens out of focus, or smeared?"
    if ((coarse > _STREAKS) & (fine < _SHARP * coarse)).any():
        return "the image is badly blurred in one direction; is the camera moving too fast?"
    return None


def _is_noise(grey: NDArray[np.float32]) -> bool:
    """Strong grain in which, unlike in a texture, neighbouring pixels are uncorrelated."""
    if grey.std() < _NOISY * grey.mean():
        return False
    centred = grey - grey.mean()
    across = (centred[:, 1:] * centred[:, :-1]).mean()
    down = (centred[1:] * centred[:-1]).mean()
    return bool(max(abs(across), abs(down)) < _UNCORRELATED * grey.var())


def _shrunk(rgb: NDArray[np.uint8]) -> NDArray[np.uint8]:
    step = max(max(rgb.shape) // (4 * _SIDE), 1)  # further pixels would add only time
    sampled = rgb[::step, ::step]
    scale = min(_SIDE / max(sampled.shape), 1)
    size = max(round(sampled.shape[1] * scale), 1), max(round(len(sampled) * scale), 1)
    return np.asarray(cv2.resize(sampled, size, interpolation=cv2.INTER_AREA), np.uint8)


def _steepest(grey: NDArray[np.float32], sigma: float) -> np.ndarray:
    """[directions]: the strongest gradients at one scale, in levels a pixel."""
    smooth = cv2.GaussianBlur(grey, (0, 0), sigma)
    along_x = cv2.Scharr(smooth, -1, 1, 0, scale=1 / 32)[4:-4:2, 4:-4:2]
    along_y = cv2.Scharr(smooth, -1, 0, 1, scale=1 / 32)[4:-4:2, 4:-4:2]
    gradients = _DIRECTIONS[:, :1] * along_x.ravel() + _DIRECTIONS[:, 1:] * along_y.ravel()
    # A wider filter spreads one edge over more pixels.
    skipped = int(_STRONGEST * sigma * gradients.shape[1])
    # Sorted, since np.partition is several times slower where most of an image is flat.
    return np.sort(np.abs(gradients))[:, -1 - skipped]
