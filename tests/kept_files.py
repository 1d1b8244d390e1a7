"""For tests that a command loses nothing."""

from pathlib import Path

import pytest


def contents():
    """Of every file under the working folder."""
    return {str(path): path.read_bytes() for path in Path().rglob("*") if path.is_file()}


def never_loading(monkeypatch, *modules):
    for module in modules:
        monkeypatch.setattr(f"{module}.load", lambda *_, **__: pytest.fail("a model was loaded"))
