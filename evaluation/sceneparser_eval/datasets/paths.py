"""Finding the files that annotations name."""

from dataclasses import dataclass
from pathlib import Path

_BENCHMARK_FOLDERS = ("datasets", "EgoObjects", "images")


@dataclass(frozen=True)
class Paths:
    roots: tuple[Path, ...] = (Path(),)

    @classmethod
    def of(cls, annotations: Path, root: Path | None) -> "Paths":
        return cls((root or annotations.parent,))

    def find(self, name: str) -> Path:
        """The file under the first root that has it, else where it was first sought.

        The benchmark's paths begin with datasets/EgoObjects/images, and its annotation files lie
        in datasets. So a root may be any of those folders, or the one above.
        """
        parts = Path(name.replace("\\", "/")).parts
        shared = [n for n in range(4) if parts[:n] == _BENCHMARK_FOLDERS[:n]]
        places = [root.joinpath(*parts[n:]) for root in self.roots for n in shared]
        return next((place for place in places if place.is_file()), places[0])
