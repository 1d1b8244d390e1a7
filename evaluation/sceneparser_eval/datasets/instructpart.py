"""InstructPart as JSON lines: one part of one photograph a line, with its mask."""

from collections.abc import Iterator
from pathlib import Path
from typing import NamedTuple

import msgspec

from sceneparser_eval.datasets.lines import numbered_lines, read_lines
from sceneparser_eval.datasets.paths import Paths
from sceneparser_ros.core.hierarchy import Box


class PartRow(msgspec.Struct, gc=False):
    image_path: str
    mask_path: str
    object: str
    part: str
    action: str
    part_bbox: Box | None = None
    instruction: str | None = None


class PartExample(NamedTuple):
    source: str  # file and line, for messages
    image: Path
    mask: Path
    row: PartRow


class _AnyRow(msgspec.Struct):
    part: str | None = None


def is_instructpart(path: Path) -> bool:
    """Its rows name a part, which the benchmark's annotations do not."""
    first = next(read_lines(path, _AnyRow), None)
    return bool(first and first.part)


def read_instructpart(path: Path, root: Path | None = None) -> Iterator[PartExample]:
    paths = Paths.of(path, root)
    for number, row in numbered_lines(path, PartRow):
        image = paths.find(row.image_path)
        yield PartExample(f"{path}:{number}", image, paths.find(row.mask_path), row)
