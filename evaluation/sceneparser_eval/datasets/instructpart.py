"""InstructPart as JSON lines: one part of one photograph a line, with its mask."""

import msgspec

from sceneparser_ros.core.hierarchy import Box


class PartRow(msgspec.Struct, gc=False):
    image_path: str
    mask_path: str
    object: str
    part: str
    action: str
    part_bbox: Box | None = None
    instruction: str | None = None
