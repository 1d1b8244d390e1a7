import json
from collections import Counter
from html.parser import HTMLParser

import msgspec
import numpy as np
import pytest

from helpers import DATA
from sceneparser_eval.cli import main
from sceneparser_eval.datasets.lines import read_lines
from sceneparser_eval.matching import Rules, clean
from sceneparser_eval.metrics import count_row
from sceneparser_eval.report.failures import outcomes
from sceneparser_eval.report.page import intervals
from sceneparser_eval.rows import Object, Row


def mug(name="mug", box=(0, 0, 20, 20), part="handle", action="grasp", point=(1, 1)):
    parts = [
        {
            "part_name": part,
            "bbox": (0, 0, 9, 9),
            "affordances": [{"action": action, "point": point}],
        }
    ]
    return {"name": name, "bbox": box, "parts": parts}


@pytest.mark.parametrize(
    ("reason", "change"),
    [
        ("found", {}),
        ("object missed", {"box": (50, 50, 70, 70)}),
        ("name", {"name": "jug"}),
        ("box", {"box": (0, 0, 9, 9)}),
        ("part", {"part": "lid"}),
        ("action", {"action": "pour"}),
        ("point", {"point": (15, 15)}),
    ],
)
def test_each_failure_has_its_reason(reason, change):
    truth, predicted = (msgspec.convert([item], list[Object]) for item in (mug(), mug(**change)))
    assert +outcomes(truth, predicted, Rules())["mug"] == {reason: 1}


def test_every_true_chain_is_accounted_for():
    for row in read_lines(DATA / "scorer/scene.jsonl", Row):
        [counts], rules = count_row(row, Rules()), Rules()
        trees = clean(row.gt, rules), clean(row.extracted_predictions, rules)
        total = sum(outcomes(*trees, rules).values(), Counter())
        assert (total["found"], total.total()) == (counts.tp3, counts.tp3 + counts.fn3)


def test_intervals_match_the_binomial_s():
    images = np.zeros((400, 11))
    images[:, 10], images[:200, 9] = 1, 1
    assert intervals(images)[3] == pytest.approx([0.451, 0.549], abs=0.008)


class Page(HTMLParser):
    def __init__(self, tmp_path, rows):
        super().__init__()
        self.tags, self.text = [], ""
        (tmp_path / "a.jsonl").write_text("\n".join(map(json.dumps, rows)))
        options = ["--level", "scene", "--report", str(tmp_path / "r.html")]
        assert main(["score", str(tmp_path / "a.jsonl"), *options]) == 0
        self.feed((tmp_path / "r.html").read_text())

    def handle_starttag(self, tag, attributes):
        self.tags.append((tag, dict(attributes)))

    def handle_data(self, data):
        self.text += data


def test_labels_stay_text_and_the_page_stands_alone(tmp_path):
    label = '<script>alert("x")</script>{{ 7 * 7 }}'
    trees = {"gt": {"objects": [mug(label)]}, "extracted_predictions": {"objects": []}}
    page = Page(
        tmp_path, [trees | dict.fromkeys(["image_path", "error", "model", "category"], label)]
    )
    assert page.text.count(label) == 5
    assert "script" not in dict(page.tags)
    sources = [value for _, a in page.tags for key, value in a.items() if key in ("src", "href")]
    assert [source[:15] for source in sources] == ["data:image/jpeg"] * 2
    assert "Beside the paper" not in page.text


def test_the_paper_s_table_is_shown_for_the_paper_s_data(tmp_path):
    trees = {"gt": {"objects": [mug()]}, "extracted_predictions": {"objects": [mug()]}}
    rows = [trees | {"image_path": f"datasets/EgoObjects/images/{n}.jpg"} for n in range(5000)]
    assert "54.6" in Page(tmp_path, rows).text
