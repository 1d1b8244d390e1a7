"""A run's folder: what it is a run of, its checkpoint, and its finished models."""

import json
import re
import shutil
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

from sceneparser_ros.errors import InputError
from sceneparser_ros.files import finished, sync
from sceneparser_training.processes import Processes

FORMAT = 1
_OURS = re.compile(r"(run\.json|logs|final|(stage|checkpoint)-\d+)(\.partial)?")


class RunFolder:
    def __init__(self, path: Path, identity: dict[str, Any], processes: Processes) -> None:
        self.path, self.final, self._processes = path, path / "final", processes
        self._identity = {"format": FORMAT} | identity | {"processes": processes.count}

    def checkpoints(self) -> dict[int, Path]:
        """By the number of steps taken."""
        found = (p for p in self.path.glob("checkpoint-*") if p.name.split("-", 1)[1].isdigit())
        return {int(path.name.split("-")[1]): path for path in found}

    def difference(self) -> str | None:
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

    def check(self, source: Path, *, overwrite: bool) -> None:
        if any(source.resolve().is_relative_to(entry.resolve()) for entry in self._entries()):
            raise InputError(f"{self.path} holds the model to start from; change --out")
        held = "a finished run" if self.final.exists() else self.difference()
        if held and not overwrite:
            raise InputError(
                f"{self.path} holds {held}. For a new run, change --out or pass --overwrite"
            )

    def begin(self, *, overwrite: bool) -> int:
        """Returns the number of steps that are already taken."""
        self._processes.wait()
        if not self._processes.rank:
            for entry in self._entries() if overwrite else ():
                shutil.rmtree(entry) if entry.is_dir() else entry.unlink()
            with finished(self.path / "run.json") as path:
                path.write_text(json.dumps(self._identity, indent=1))
        self._processes.wait()
        if not all(self._processes.gather((self.path / "run.json").exists())):
            raise InputError(f"{self.path} must be on a file system that all the nodes share")
        return max(self.checkpoints(), default=0)

    @contextmanager
    def writing(self, name: str) -> Iterator[Path]:
        """A folder that all processes may fill, and that gets its name only when it is whole."""
        partial, first = self.path / f"{name}.partial", not self._processes.rank
        if first:
            shutil.rmtree(partial, ignore_errors=True)
            partial.mkdir()
        self._processes.wait()
        yield partial
        self._processes.wait()
        if first:
            for file in partial.rglob("*"):
                sync(file)
            shutil.rmtree(self.path / name, ignore_errors=True)
            partial.rename(self.path / name)
        self._processes.wait()

    def drop_checkpoints(self, before: float) -> None:
        for steps, path in self.checkpoints().items():
            if steps < before and not self._processes.rank:
                shutil.rmtree(path)

    def _entries(self) -> list[Path]:
        return [entry for entry in self.path.glob("*") if _OURS.fullmatch(entry.name)]
