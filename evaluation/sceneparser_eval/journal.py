"""A run's answers on disk as they come, so that an interrupted run loses none."""

import json
from contextlib import suppress
from pathlib import Path
from typing import Any

from pydantic import BaseModel, ValidationError

from sceneparser_ros.core.errors import InputError
from sceneparser_ros.core.files import finished
from sceneparser_ros.core.hierarchy import Answer

FORMAT = 1
ANSWER_FILE = "answer.jsonl"
_RECORD = "run.json"
_JOURNALS = "journal-*.jsonl"


class Entry(BaseModel):
    """One image's answers, in the order of its questions."""

    index: int
    answers: list[Answer]
    size: tuple[int, int] | None = None  # None: the image could not be read
    version: tuple[int, int] | None = None  # the file's length and time of change


def journal_files(folder: Path) -> list[Path]:
    return [folder / _RECORD, *{folder / "journal-0.jsonl", *folder.glob(_JOURNALS)}]


def check_folder(folder: Path, identity: dict[str, Any]) -> None:
    """Refuse a folder that holds another run's files. `identity` may be a part of the whole."""
    # Listed first: another process of this run writes the record before its journal.
    answers = [*folder.glob(ANSWER_FILE), *folder.glob(_JOURNALS)]
    record = folder / _RECORD
    if not record.exists():
        if answers:
            raise InputError(
                f"{folder} holds answers that this command did not write; change --out"
            )
        return
    try:
        earlier = dict(json.loads(record.read_bytes()))
    except (ValueError, TypeError):
        raise InputError(f"{record} is not a run's record; change --out") from None
    for key, value in ({"format": FORMAT} | identity).items():
        if earlier.get(key) != value:
            raise InputError(f"{folder} holds a run with other {key}; change --out")


class Journal:
    """Each process appends to its own file and reads them all, so their number may change."""

    def __init__(self, folder: Path, rank: int, identity: dict[str, Any]) -> None:
        check_folder(folder, identity)
        if not (folder / _RECORD).exists():
            with finished(folder / _RECORD) as path:
                path.write_text(json.dumps({"format": FORMAT} | identity, indent=1))
        self._folder = folder
        self._path = folder / f"journal-{rank}.jsonl"

    def read(self) -> dict[int, Entry]:
        """The answered images. Failed ones are left out, to be tried again."""
        entries = {}
        for path in sorted(self._folder.glob(_JOURNALS)):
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
