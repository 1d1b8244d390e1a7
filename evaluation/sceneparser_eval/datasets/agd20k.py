"""AGD20K's test sets: SPLIT/testset/egocentric/ACTION/OBJECT/*.jpg, with heat maps under GT."""

from pathlib import Path
from typing import NamedTuple

from sceneparser_eval.datasets.masks import read_region
from sceneparser_ros.core.errors import InputError
from sceneparser_ros.sensors.images import IMAGE_SUFFIXES

SPLITS = ("Seen", "Unseen")


class HeatMapRow(NamedTuple):
    split: str
    action: str
    object: str
    image: Path
    heat_map: Path


class Agd20k(NamedTuple):
    rows: list[HeatMapRow]
    unlabelled: int  # images whose heat map is missing or blank


def read_agd20k(root: Path, limit: int | None = None) -> Agd20k:
    """`limit` is the most images of each split."""
    rows = []
    unlabelled = 0
    for split in SPLITS:
        testset = root / split / "testset"
        files = sorted(testset.glob("egocentric/*/*/[!.]*"))
        images = [file for file in files if file.suffix.lower() in IMAGE_SUFFIXES]
        for image in images[:limit]:
            action, name = image.parts[-3:-1]
            heat_map = testset / "GT" / action / name / f"{image.stem}.png"
            if heat_map.exists() and read_region(heat_map).any():
                rows.append(HeatMapRow(split, action, name, image, heat_map))
            else:
                unlabelled += 1
    if not rows:
        raise InputError(f"{root}: no Seen/testset/egocentric/ACTION/OBJECT/*.jpg with a heat map")
    return Agd20k(rows, unlabelled)
