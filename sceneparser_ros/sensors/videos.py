"""Video files, frame by frame."""

import os
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import NamedTuple

import cv2
import numpy as np

from sceneparser_ros.core.arrays import Rgb
from sceneparser_ros.core.errors import InputError

VIDEO_SUFFIXES = frozenset({".avi", ".m4v", ".mkv", ".mov", ".mp4", ".mpeg", ".mpg", ".webm"})
_SLACK_SECONDS = 0.25  # a file's length counts its sound, which may outlast the last frame


class VideoFrame(NamedTuple):
    stamp_ns: int
    rgb: Rgb


def read_video(path: Path, on_length: Callable[[int], None] | None = None) -> Iterator[VideoFrame]:
    """`on_length` gets the header's count of frames. A cut-off file raises after its last frame."""
    capture = _open(path)
    try:
        rate = capture.get(cv2.CAP_PROP_FPS)
        promised = capture.get(cv2.CAP_PROP_FRAME_COUNT)
        if on_length:
            on_length(max(int(promised), 1))
        count = 0
        seconds = 0.0
        while True:
            decoded, bgr = capture.read()
            if not decoded:
                break
            count += 1
            seconds = capture.get(cv2.CAP_PROP_POS_MSEC) / 1000
            yield VideoFrame(round(seconds * 1e9), np.asarray(cv2.cvtColor(bgr, cv2.COLOR_BGR2RGB)))
        if count == 0:
            raise InputError("no frame of the video can be decoded")
        if count < promised and seconds + _SLACK_SECONDS < (promised - 1) / rate:
            raise InputError(f"the video is cut off after {count} of {promised:.0f} frames")
    finally:
        capture.release()


def silence_opencv() -> None:
    # OpenCV 4.10, which NumPy 1.26 needs, has this at its top level.
    getattr(cv2.utils, "logging", cv2).setLogLevel(0)


def _open(path: Path) -> cv2.VideoCapture:
    if not path.is_file():
        raise InputError("No such file or directory")
    if path.stat().st_size == 0:
        raise InputError("the file is empty")
    # We name the cause ourselves, in one line.
    os.environ.setdefault("OPENCV_FFMPEG_LOGLEVEL", "-8")
    silence_opencv()
    capture = cv2.VideoCapture(str(path.resolve()), cv2.CAP_FFMPEG)
    if not capture.isOpened():
        raise InputError("not a video, or one that is cut off")
    capture.set(cv2.CAP_PROP_ORIENTATION_AUTO, 1)  # upright, whatever this version's default is
    return capture
