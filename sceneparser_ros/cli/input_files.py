"""All the files that a command reads, which no output may replace."""

from collections.abc import Iterable, Iterator
from pathlib import Path

BAG_SUFFIXES = frozenset({".bag", ".mcap", ".db3", ".zstd"})
_MODEL_FILES = ("*.safetensors*", "*config.json", "heads.json", "tokenizer*", "*.jinja")


def input_files(
    paths: Iterable[Path | str | None], model: Path | str | None = None
) -> Iterator[Path]:
    """The paths, the files of those that are bag folders, and the files of a model's folder."""
    for path in map(Path, filter(None, paths)):
        yield path
        if path.is_dir():
            yield path / "metadata.yaml"  # even if it is absent: the bag's reader would take it
            yield from (file for file in path.glob("*") if file.suffix in BAG_SUFFIXES)
    if model:
        for pattern in _MODEL_FILES:
            yield from Path(model).expanduser().glob(pattern)
