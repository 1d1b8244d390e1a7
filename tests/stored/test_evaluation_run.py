import hashlib
import json
import os

import pytest

from helpers import json_lines
from sceneparser_eval.cli import main
from sceneparser_ros.parsers.vlm.parser import VlmParser

RUN = "run drawings/annotations.jsonl --level object --model standin --device cpu --out evaluation"
MODIFIED_NS = 1_700_000_000 * 10**9  # of the images, as the journal has it


@pytest.fixture
def questions(released):
    """Each image and its targets. The stored run is made to look as if it had run in this place."""
    asked = []
    for line in json_lines((released / "drawings/annotations.jsonl").read_text()):
        image = os.path.abspath(f"drawings/{line['image_path']}")
        os.utime(image, ns=(MODIFIED_NS, MODIFIED_NS))
        asked.append((image, sorted({item["phrase"] for item in line["objects"]})))
    file = released / "evaluation/run.json"
    record = json.loads(file.read_bytes())
    # The release's own formula, which covers the absolute paths.
    record["images or questions"] = hashlib.sha256(repr(asked).encode()).hexdigest()
    file.write_text(json.dumps(record))
    return asked


@pytest.fixture
def parsed(monkeypatch):
    """The targets of each request that reaches the model."""
    targets = []
    parse = VlmParser._parse

    def recorded(self, requests, cancel):
        targets.extend(list(request.targets) for request in requests)
        return parse(self, requests, cancel)

    monkeypatch.setattr(VlmParser, "_parse", recorded)
    return targets


def test_a_finished_run_gives_its_answers_again_without_asking(released, questions, parsed):
    answers = released / "evaluation/answer.jsonl"
    stored = json_lines(answers.read_text())
    assert main(RUN.split()) == 0
    assert parsed == []
    assert len(stored) == 9
    for row, was in zip(json_lines(answers.read_text()), stored, strict=True):
        was["image_path"] = os.path.abspath(was["image_path"])
        assert {key: row[key] for key in was} == was


def test_an_interrupted_run_asks_only_what_is_missing(released, questions, parsed, capfd):
    for name in ("answer.jsonl", "metrics.json", "final_metrics.json"):
        (released / "evaluation" / name).unlink()
    journal = released / "evaluation/journal-0.jsonl"
    journal.write_bytes(journal.read_bytes()[:-20])  # tears the last image's line
    assert main([*RUN.split(), "--json"]) == 0
    assert parsed == [questions[2][1]]
    scores = json.loads(capfd.readouterr().out)
    assert [scores[level]["tp"] for level in ("L1", "L2", "L3")] == [11, 17, 16]
    assert scores["L3"]["f1"] == 1
