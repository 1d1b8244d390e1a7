"""The folder beside the annotations: finished images, paid-for replies, frames and masks."""

import hashlib
import json
import os
from collections.abc import Callable
from pathlib import Path

from PIL import Image


def digest(*values: object) -> str:
    return hashlib.sha256(json.dumps(values, default=str).encode()).hexdigest()[:24]


class Store:
    """One file for each thing, named by what it came from, so that processes need no locks."""

    def __init__(self, annotations: Path) -> None:
        self.folder = annotations.with_name(f"{annotations.stem}.files")

    def write(self, name: str, content: bytes | Image.Image) -> Path:
        path = self.folder / name
        path.parent.mkdir(parents=True, exist_ok=True)
        partial = path.with_name(f".{os.getpid()}.{path.name}")
        if isinstance(content, bytes):
            partial.write_bytes(content)
        else:
            content.save(partial, quality=95)
        return partial.replace(path)

    def once(self, model: str, question: object, ask: Callable[[], str]) -> str:
        """The reply is kept before it is read, so that not even a bad one is paid for twice."""
        name = f"replies/{digest(model, question)}.txt"
        path = self.folder / name
        if not path.exists():
            self.write(name, ask().encode())
        return path.read_bytes().decode()
