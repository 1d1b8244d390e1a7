import json

import numpy as np
import pytest
from PIL import Image

from helpers import DATA
from sceneparser_eval.ablations import CONTEXTS
from sceneparser_eval.cli import main
from sceneparser_eval.datasets.lines import read_lines
from sceneparser_eval.matching import Rules
from sceneparser_eval.metrics import count_row, score
from sceneparser_eval.rows import Row

LEVELS = ["object", "scene"]


def golden(level):
    expected = json.loads((DATA / f"scorer/{level}.expected.json").read_bytes())
    return list(read_lines(DATA / f"scorer/{level}.jsonl", Row)), expected


@pytest.mark.parametrize("level", LEVELS)
def test_each_row_counts_as_under_the_authors_scorer(level):
    rows, expected = golden(level)
    assert [list(count_row(row, Rules(level))[0]) for row in rows] == expected["rows"]


@pytest.mark.parametrize("level", LEVELS)
@pytest.mark.parametrize("filtered", [True, False])
def test_totals_equal_the_authors_scorer_s(level, filtered):
    rows, expected = golden(level)
    expected.pop("rows")
    unfiltered = expected.pop("unfiltered")
    result = score(rows, Rules(level, filtered, filtered))
    wanted = expected if filtered else unfiltered
    assert result == {key: pytest.approx(value, abs=1e-9) for key, value in wanted.items()}


def scored(capfd, *arguments):
    status = main(["score", *map(str, arguments), "--json"])
    out, errors = capfd.readouterr()
    return json.loads(out) if status == 0 else errors


def mug(action="grasp", **affordance):
    part = {
        "part_name": "handle",
        "bbox": [0, 0, 10, 10],
        "affordances": [{"action": action} | affordance],
    }
    return {"name": "mug", "bbox": [0, 0, 20, 20], "parts": [part]}


def write_row(path, truth, **predicted):
    path.write_text(json.dumps({"gt": {"objects": truth}, "extracted_predictions": predicted}))
    return path


def test_the_authors_flags_and_final_metrics(capfd, tmp_path):
    _, expected = golden("object")
    theirs = ["--level", "object", "--data_path", DATA / "scorer/object.jsonl"]
    filters = ["--ignore_pseudo_part", "--ignore_none_action"]
    scored(capfd, *theirs, *filters, "--output_path", tmp_path / "results.json")
    final = {level: expected[level]["f1"] for level in ("L1", "L2", "L3")}
    written = json.loads((tmp_path / "final_metrics.json").read_text())
    assert written == pytest.approx(final | {"ParseRate": expected["ParseRate"]})
    assert scored(capfd, *theirs)["L2"] == pytest.approx(expected["unfiltered"]["L2"])
    assert scored(capfd, theirs[3], *theirs[:2])["L2"] == pytest.approx(expected["L2"])


def test_windows_files_score_as_clean_ones(capfd, tmp_path):
    clean, saved = DATA / "scorer/scene.jsonl", tmp_path / "a.jsonl"
    saved.write_bytes(b"\xef\xbb\xbf" + clean.read_bytes().replace(b"\n", b"\r\n \r\n"))
    assert scored(capfd, saved, "--level", "scene") == scored(capfd, clean, "--level", "scene")


@pytest.mark.parametrize(
    ("line", "cause"),
    [
        (
            '{"gt": {"objects": [{"bbox": [1, 2]}]}, "extracted_predictions": {}}',
            "gt.objects[0].bbox",
        ),
        ('{"gt": {}}', "extracted_predictions"),
        ('{"gt": {"objects": [', "truncated"),
        ('[{"gt": {}}]', "one JSON object on each line"),
    ],
)
def test_a_malformed_line_is_named(capfd, tmp_path, line, cause):
    path = write_row(tmp_path / "a.jsonl", [])
    path.write_text(f"{path.read_text()}\n\n{line}\n")
    error = scored(capfd, path, "--level", "scene")
    assert f"{path}:3: " in error
    assert cause in error


@pytest.mark.parametrize(("x", "by_mask"), [(2.5, 1), (3.5, 0), (1.4, 0), (99, 0)])
def test_a_mask_decides_unless_the_paper_s_rules_are_asked_for(capfd, tmp_path, x, by_mask):
    mask = np.zeros((20, 20, 3), np.uint8)
    mask[5, 2:4, 2] = 1
    Image.fromarray(mask).save(tmp_path / "m.png")
    path = write_row(tmp_path / "a.jsonl", [mug(mask_path="m.png")], objects=[mug(point=[x, 5])])
    assert scored(capfd, path, "--level", "scene")["L3"]["tp"] == by_mask
    assert scored(capfd, path, "--level", "scene", "--paper-rules")["L3"]["tp"] == (x < 10)


def test_the_paper_s_rules_want_identical_names_and_skip_orphans(capfd, tmp_path):
    path = write_row(tmp_path / "a.jsonl", [mug()], objects=[mug(point=[1, 1]) | {"name": "Mug"}])
    assert scored(capfd, path, "--level", "scene")["L3"]["tp"] == 1
    paper = scored(capfd, path, "--level", "scene", "--paper-rules")
    assert (paper["L1"]["fn"], paper["L2"]["fn"], paper["L2"]["fp"]) == (1, 0, 0)


def test_flat_triplets_score_as_the_tree_they_spell(capfd, tmp_path):
    chain = {"object": "mug", "object_bbox": [0, 0, 20, 20], "part": "handle"}
    chain |= {"part_bbox": [0, 0, 10, 10], "action": "grasp", "point": [1, 1]}
    triplets = [chain, chain, chain | {"action": "lift"}, chain | {"part_bbox": [0, 0, 9, 9]}]
    result = scored(
        capfd, write_row(tmp_path / "a.jsonl", [mug()], triplets=triplets), "--level=scene"
    )
    assert [(result[n]["tp"], result[n]["fp"]) for n in ("L1", "L2", "L3")] == [
        (1, 0),
        (1, 1),
        (1, 2),
    ]


POINT = {"action": "Grasp", "point": [1, 1]}


@pytest.mark.parametrize(
    ("predicted", "expected"),
    [
        ({"affordances": [POINT]}, [1, 0, 0]),
        ({"objects": [mug(**POINT) | {"name": "jug"}]}, [1, 0, 0]),
        ({"objects": [mug() | {"parts": [], "affordances": [POINT]}]}, [1, 1, 0]),
        ({"objects": [mug(**POINT)]}, [1, 1, 1]),
        ({"objects": [mug(point=[15, 15])]}, [0, 0, 0]),
    ],
)
def test_affordance_f1_under_each_context(capfd, tmp_path, predicted, expected):
    path = write_row(tmp_path / "a.jsonl", [mug()], **predicted)
    result = scored(capfd, path, "--level", "object", "--ablations")
    assert [result[f"affordance_{name}"]["f1"] for name in CONTEXTS] == expected
