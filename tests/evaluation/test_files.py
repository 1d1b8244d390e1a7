import json

import numpy as np
import pytest
from PIL import ExifTags, Image

from sceneparser_eval.cli import main
from sceneparser_eval.datasets.masks import read_mask, read_region
from sceneparser_eval.standin.tabletop import write_tabletops

MASK = np.zeros((40, 60), bool)
MASK[5:15, 40:55] = True
WHITE = MASK.astype(np.uint8) * 255


@pytest.mark.parametrize("read", [read_mask, read_region])
def test_a_mask_is_turned_upright(tmp_path, read):
    (exif := Image.Exif())[ExifTags.Base.Orientation] = 6
    Image.fromarray(np.rot90(WHITE)).save(tmp_path / "m.png", exif=exif)
    assert np.array_equal(read(tmp_path / "m.png"), MASK)


@pytest.mark.parametrize(
    "pixels",
    [
        MASK,
        MASK.astype(np.uint16),
        np.dstack([WHITE] * 4),
        np.dstack([0 * WHITE] * 3 + [WHITE]),
        np.dstack([WHITE] * 3 + [WHITE | 255]),
    ],
    ids=["one bit", "sixteen bits", "white on clear", "black on clear", "opaque"],
)
def test_a_region_is_what_is_painted(tmp_path, pixels):
    Image.fromarray(pixels).save(tmp_path / "m.png")
    assert np.array_equal(read_region(tmp_path / "m.png"), MASK)


def test_a_turned_photograph_is_scored_upright(evaluate, tmp_path):
    annotations = write_tabletops(tmp_path / "set", 1)
    [path] = tmp_path.glob("set/images/*")
    (exif := Image.Exif())[ExifTags.Base.Orientation] = 6
    Image.open(path).rotate(90, expand=True).save(path, exif=exif)
    assert evaluate("run", annotations, "--level", "scene")["L3"]["f1"] == 1


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ("", "the file has no lines"),
        ('{"image_path": "a", "objects": []}\r' * 2, "a line feed after it"),
        ('{"image_path": "a", "objects": [{"object_bbox": [NaN]}]}', "at 'NaN"),
    ],
)
def test_a_bad_file_s_cause_is_named(tmp_path, capfd, text, cause):
    (tmp_path / "a.jsonl").write_bytes(text.encode())
    assert main(["stats", str(tmp_path / "a.jsonl")]) == 2
    assert cause in capfd.readouterr().err


@pytest.mark.parametrize(
    "command",
    [
        "run metrics.json --level scene --out .",
        "run annotations.jsonl --level scene --stitch metrics.json --report metrics.json",
        "run annotations.jsonl --level scene --report images/00000_0000.png",
        "plan rows.jsonl --out .",
    ],
)
def test_no_input_is_overwritten(evaluate, tmp_path, command):
    (tmp_path / "metrics.json").write_bytes(write_tabletops(tmp_path, 1).read_bytes())
    Image.fromarray(WHITE).save(tmp_path / "task-000.jpg")
    row = dict.fromkeys(["object", "part", "action", "instruction"], "mug")
    row |= dict.fromkeys(["image_path", "mask_path"], "task-000.jpg")
    (tmp_path / "rows.jsonl").write_text(json.dumps(row))
    before = {path: path.read_bytes() for path in tmp_path.rglob("*.*")}
    evaluate(*command.split(), status=2)
    assert "overwrit" in evaluate.errors
    assert {path: path.read_bytes() for path in before} == before
