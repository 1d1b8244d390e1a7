"""A run's folder: what it is a run of, its checkpoint, and its finished models."""

import json
import re
import shutil
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from pathlib import Path
from typing import Any

from safetensors import SafetensorError

from sceneparser_eval.distributed import Processes
from sceneparser_ros.cli.input_files import BAG_SUFFIXES, input_files
from sceneparser_ros.cli.text_formats import TextFormat
from sceneparser_ros.core.errors import InputError
from sceneparser_ros.core.files import finished, sync
from sceneparser_ros.sensors.images import IMAGE_SUFFIXES
from sceneparser_ros.sensors.videos import VIDEO_SUFFIXES

FORMAT = 1
_OURS = re.compile(r"(logs|final(\.replaced)?|deleted(?=\.)|(stage|checkpoint)-\d+)(\.partial)?")
_RECORD = TextFormat("a training run's record", rb'\{\s*"format": .*"processes": \d', (".json",))
_MEDIA = IMAGE_SUFFIXES | VIDEO_SUFFIXES | BAG_SUFFIXES
_WEIGHTS = {".safetensors", ".pt"}


class RunFolder:
    def __init__(self, path: Path, identity: dict[str, Any], processes: Processes) -> None:
        self.path = path
        self.final = path / "final"
        self._processes = processes
        self._replaced = path / "final.replaced"
        self._identity = {"format": FORMAT} | identity | {"processes": processes.count}

    def checkpoints(self) -> dict[int, Path]:
        """By the number of steps taken."""
        found = (p for p in self.path.glob("checkpoint-*") if p.name.split("-", 1)[1].isdigit())
        return {int(path.name.split("-")[1]): path for path in found}

    def is_finished(self) -> bool:
        return self.final.exists() and not self._difference()

    def _difference(self) -> str | None:
        """How what the folder holds is not this run, if it is not."""
        if not (self.final.exists() or self.checkpoints()):
            return None
        if not (self.path / "run.json").exists():
            return "a model that this command did not write"
        earlier = json.loads((self.path / "run.json").read_bytes())
        for key, value in self._identity.items():
            if earlier.get(key) == value or (key == "processes" and self.final.exists()):
                continue
            if key == "processes":
                return (
                    f"a checkpoint whose optimiser state is split over {earlier[key]} process(es), "
                    f"and this run has {value}. Resume with {earlier[key]}"
                )
            return f"a run with {key}={earlier.get(key)!s:.200}, not {value!s:.200}"
        return None

    def begin(self, inputs: Mapping[str, Path | None], *, overwrite: bool) -> int:
        """Returns the number of steps that are already taken."""
        done = self._processes.first(lambda: self._prepare(inputs, overwrite))
        if not all(self._processes.gather((self.path / "run.json").exists())):
            raise InputError(f"{self.path} must be on a file system that all the nodes share")
        return done

    def _prepare(self, inputs: Mapping[str, Path | None], overwrite: bool) -> int:
        record = self.path / "run.json"
        entries = [entry for entry in self.path.glob("*") if _OURS.fullmatch(entry.name)]
        places = [entry.resolve() for entry in (record, *entries)]
        for what, path in inputs.items():
            for file in input_files([path], path):
                if any(file.resolve().is_relative_to(place) for place in places):
                    raise InputError(f"{self.path} holds {what}; change --out")
        _RECORD.check(record)
        folders = [entry for entry in entries if entry.name != "logs"]
        for folder in folders:
            _refuse_foreign(folder, recorded=record.exists())
        held = "a finished run" if self.final.exists() else self._difference()
        if not held and folders and not record.exists():
            held = "a model that this command did not write"
        if held and not overwrite:
            raise InputError(
                f"{self.path} holds {held}. For a new run, change --out or pass --overwrite"
            )
        if overwrite:
            self._clear(folders, recorded=record.exists())
        with finished(record) as path:
            path.write_text(json.dumps(self._identity, indent=1))
        return max(self.checkpoints(), default=0)

    def _clear(self, folders: list[Path], *, recorded: bool) -> None:
        doomed = set(folders) - {self._replaced}
        if recorded:
            doomed.update(self.path.glob("logs/events.out.tfevents.*"))  # all that is ours there
        if recorded and self.final.exists():
            # The new run may fail, so the earlier model stays until there is another.
            _remove(self._replaced)
            self.final.rename(self._replaced)
        for entry in doomed:
            _remove(entry)

    @contextmanager
    def writing(self, name: str) -> Iterator[Path]:
        """A folder that all processes may fill, and that gets its name only when it is whole."""
        partial = self.path / f"{name}.partial"

        def start() -> None:
            _remove(partial)
            partial.mkdir()

        def finish() -> None:
            for file in partial.rglob("*"):
                sync(file)
            _remove(self.path / name)
            partial.rename(self.path / name)
            if name == self.final.name:
                _remove(self._replaced)

        self._processes.first(start)
        try:
            yield partial
        except (RuntimeError, SafetensorError) as error:  # how torch and it report a full disk
            free = shutil.disk_usage(partial).free / 1e9
            raise OSError(f"{partial}: cannot write, with {free:.1f} GB free: {error}") from error
        self._processes.wait()
        self._processes.first(finish)

    def drop_checkpoints(self, before: float) -> None:
        for steps, path in self.checkpoints().items():
            if steps < before and not self._processes.rank:
                _remove(path)


def _refuse_foreign(entry: Path, *, recorded: bool) -> None:
    """Training deletes folders of this name, so one must hold a model and nothing of the user's."""
    files = [file for file in (entry, *entry.rglob("*")) if file.is_file()]
    for file in files:
        if file.suffix.lower() in _MEDIA:
            raise InputError(f"training did not write {file}, and would delete it; change --out")
    is_model = any(file.suffix in _WEIGHTS or file.name == "config.json" for file in files)
    if files and not (recorded or is_model):
        raise InputError(f"training did not write {entry}, and would delete it; change --out")


def _remove(entry: Path) -> None:
    """A folder loses its name first, so that a half-deleted one never passes for whole."""
    if entry.is_dir() and not entry.is_symlink():
        doomed = entry.with_name("deleted.partial")
        if entry != doomed:
            shutil.rmtree(doomed, ignore_errors=True)
            entry.rename(doomed)
        shutil.rmtree(doomed)
    else:
        entry.unlink(missing_ok=True)
