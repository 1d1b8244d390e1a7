"""Telling our earlier text outputs, which a command may replace, from anybody else's files."""

import codecs
import re
from dataclasses import dataclass
from pathlib import Path

from sceneparser_ros.cli.input_files import BAG_SUFFIXES
from sceneparser_ros.core.errors import InputError
from sceneparser_ros.core.files import is_stream, real_path

_HEAD_BYTES = 1 << 16
_STRUCTURED_OR_BINARY = re.compile(rb"\A[\[{<]|[\x00-\x08]")


@dataclass(frozen=True)
class TextFormat:
    name: str  # of what such a file holds, for messages
    start: bytes  # a regular expression for how it starts
    suffixes: tuple[str, ...]

    def check(self, path: Path | None) -> None:
        """Refuse a path unless writing this format there loses nothing but an earlier one."""
        if path is None or is_stream(path):
            return
        # Imported here, so that scoring with no outputs loads neither Pillow nor OpenCV.
        from sceneparser_ros.sensors.images import IMAGE_SUFFIXES

        if path.is_file() and not self._may_replace(path):
            raise InputError(
                f"{path} holds something other than {self.name}, and would be overwritten; "
                "choose another name, or delete it"
            )
        refuse_recording_name(path)
        if path.suffix.lower() in IMAGE_SUFFIXES:
            raise InputError(f"{path} is a picture's name, and cannot hold {self.name}")

    def _may_replace(self, path: Path) -> bool:
        head = read_head(path)
        if not head or re.match(self.start, head, re.DOTALL):
            return True
        # Loose text under this format's own suffix, such as a redirected error, is no one's data.
        has_suffix = real_path(path).suffix.lower() in self.suffixes
        return has_suffix and not _STRUCTURED_OR_BINARY.search(head)


def read_head(path: Path) -> bytes:
    with path.open("rb") as file:
        return file.read(_HEAD_BYTES).removeprefix(codecs.BOM_UTF8).lstrip()


def refuse_recording_name(path: Path) -> None:
    """In a bag's folder, even a new file of such a name would be read as part of the bag."""
    from sceneparser_ros.sensors.videos import VIDEO_SUFFIXES

    if path.suffix.lower() in BAG_SUFFIXES | VIDEO_SUFFIXES:
        raise InputError(f"{path} is a recording's name, and a recording is never overwritten")
