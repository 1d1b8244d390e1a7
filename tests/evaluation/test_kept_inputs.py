import json

import pytest
from PIL import Image

from sceneparser_eval.standin.tabletop import write_tabletops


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
    Image.new("L", (60, 40), 255).save(tmp_path / "task-000.jpg")
    row = dict.fromkeys(["object", "part", "action", "instruction"], "mug")
    row |= dict.fromkeys(["image_path", "mask_path"], "task-000.jpg")
    (tmp_path / "rows.jsonl").write_text(json.dumps(row))
    before = {path: path.read_bytes() for path in tmp_path.rglob("*.*")}
    evaluate(*command.split(), status=2)
    assert "overwrit" in evaluate.errors
    assert {path: path.read_bytes() for path in before} == before
