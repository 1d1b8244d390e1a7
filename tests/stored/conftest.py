import lzma
import shutil

import pytest

from helpers import DATA, STANDIN


@pytest.fixture
def released(tmp_path, monkeypatch):
    """Enters a copy of the folder in which release 0.1.0 was run. See its README."""
    folder = shutil.copytree(DATA / "released", tmp_path / "released")
    for packed in folder.rglob("*.xz"):
        packed.with_suffix("").write_bytes(lzma.decompress(packed.read_bytes()))
        packed.unlink()
    (folder / "standin").symlink_to(STANDIN)
    monkeypatch.chdir(folder)
    return folder
