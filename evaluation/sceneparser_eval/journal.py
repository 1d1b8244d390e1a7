"""A run's answers on disk as they come, so that an interrupted run loses none."""

import json
from contextlib import suppress
from pathlib import Path
from typing import Any

from pydantic import BaseModel, ValidationError

from sceneparser_ros.errors import InputError
from sceneparser_ros.files import finished
from sceneparser_ros.hierarchy import Answer

FORMAT = 1


class Entry(BaseModel):
    """One image's answers, in the order of its questions."""

    index: int
    answers: list[Answer]
    size: tuple[int, int] | None = None  # None: the image could not be read
    version: tuple[int, int] | None = None  # the file's length and time of change


class Journal:
    """Each process appends to its own file and reads them all, so their number may change."""

    def __init__(self, folder: Path, rank: int, identity: dict[str, Any]) -> None:
        identity, stated = {"format": FORMAT} | identity, folder / "run.json"
        if stated.exists():
            try:
                earlier = dict(json.loads(stated.read_bytes()))
            except (ValueError, TypeError):
                raise InputError(f"{stated} is not a run's record; change --out") from None
            if changed := [key for key, value in identity.items() if earlier.get(key) != value]:
                raise InputError(f"{folder} holds a run with other {changed[0]}; change --out")
        elif (folder / "answer.jsonl").exists():
            raise InputError(
                f"{folder} holds answers that this command did not write; change --out"
            )
        else:
            with finished(stated.with_suffix(f".{rank}")) as path:
                path.write_text(json.dumps(identity, indent=1))
            stated.with_suffix(f".{rank}").replace(stated)
        self._folder, self._path = folder, folder / f"journal-{rank}.jsonl"

    def read(self) -> dict[int, Entry]:
        """The answered images. Failed ones are left out, to be tried again."""
        entries = {}
        for path in sorted(self._folder.glob("journal-*.jsonl")):
            with path.open("rb") as file:
                for line in file:
                    with suppress(ValidationError):  # a line torn by the interruption
                        entry = Entry.model_validate_json(line)
                        if all(answer.status != "failed" for answer in entry.answers):
                            entries[entry.index] = entry
        return entries

    def append(self, entries: list[Entry]) -> None:
        # Dumped as Python values, since JSON mode rounds pixels for display.
        with self._path.open("a") as file:
            file.writelines("\n" + json.dumps(entry.model_dump()) for entry in entries)
