"""The stand-in checkpoint's world, and its growth to the released model's size."""

from pathlib import Path

from sceneparser_ros.errors import InputError


def standin_path() -> Path:
    """The checkpoint is in a checkout of the repository, and not in the wheel."""
    if not (path := Path(__file__).parents[3] / "tests/data/standin").is_dir():
        raise InputError("pass --model; the stand-in is in the repository's tests/data/standin")
    return path
