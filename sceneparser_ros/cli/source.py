"""The frames that a command line names."""

import argparse
import os
from collections.abc import Callable, Iterator
from pathlib import Path

from sceneparser_ros.cli.common import options_of, selection_of
from sceneparser_ros.cli.input_files import input_files
from sceneparser_ros.cli.unused_flags import refuse_unpaired_depth_flags, refuse_unused_flags
from sceneparser_ros.core.frame import Frame
from sceneparser_ros.sensors.inputs import list_files, read_frames, read_still


class Source:
    """Making one checks the flags that choose frames and give them depth."""

    def __init__(self, arguments: argparse.Namespace) -> None:
        self.files = list_files(arguments.inputs, arguments.depth)
        self.config = options_of(arguments)
        self.read_still: Callable[[Path], Frame] = read_still
        self._selection = selection_of(arguments)
        refuse_unpaired_depth_flags(arguments, self.files)
        refuse_unused_flags(arguments, self.files)
        read = [*self.files, arguments.ignore_mask]
        if arguments.depth:
            # Imported here, so that plain photographs do not wait for the calibration readers.
            from sceneparser_ros.sensors.rgbd_files import RgbdFiles

            rgbd = RgbdFiles(self.files, arguments.depth, arguments.intrinsics, self.config)
            self.read_still = rgbd.frame
            read += rgbd.files
            if os.path.exists(arguments.intrinsics):
                read.append(arguments.intrinsics)
        self.protected = list(input_files(read, arguments.model))  # which no output may replace

    def frames(self, on_total: Callable[[int], object] | None = None) -> Iterator[Frame]:
        return read_frames(self.files, self._selection, self.config, on_total, self.read_still)
