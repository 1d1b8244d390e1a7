"""The numbered pictures of a run of `sceneparser-eval plan`."""

from pathlib import Path

from sceneparser_ros.cli.pictures import encode_picture, refuse_foreign_picture
from sceneparser_ros.cli.unmarked_pictures import is_row_of_plans
from sceneparser_ros.core.arrays import Rgb
from sceneparser_ros.core.files import finished
from sceneparser_ros.core.signals import uninterrupted


class PlanPictures:
    """An earlier run's pictures stay for as long as its plans do."""

    def __init__(self, folder: Path) -> None:
        self._folder = folder
        self._waiting: dict[Path, bytes] = {}
        self.earlier = sorted(folder.glob("task-[0-9][0-9][0-9].jpg"))

    def check(self) -> None:
        has_plans = any(self._folder.glob("plans.jsonl*"))
        for picture in self.earlier:
            refuse_foreign_picture(picture, lambda path: has_plans and is_row_of_plans(path))

    def add(self, number: int, rgb: Rgb) -> None:
        path = self._folder / f"task-{number:03}.jpg"
        self._waiting[path] = encode_picture(rgb, "JPEG", quality=90)
        if not self.earlier:
            self._write()

    def replace_earlier(self) -> None:
        with uninterrupted():
            for picture in self.earlier:
                picture.unlink()
            self._write()

    def _write(self) -> None:
        for path, content in self._waiting.items():
            with finished(path) as partial:
                partial.write_bytes(content)
        self._waiting.clear()
