"""The stand-in checkpoint's world, and its growth to the released model's size."""

from pathlib import Path

from sceneparser_ros.core.errors import InputError


def standin_path() -> Path:
    """The checkpoint is in a checkout of the repository, and not in the wheel."""
    for checkout in (Path(__file__).parents[3], Path.cwd()):
        if (path := checkout / "tests/data/standin").is_dir():
            return path
    raise InputError("run this in the repository, or pass its tests/data/standin as --model")
