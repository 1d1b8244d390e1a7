import json
import os
import shutil
import subprocess
import sys

import pytest
from PIL import ExifTags, Image

from helpers import STANDIN, free_port, json_lines
from sceneparser_eval.cli import main
from sceneparser_eval.standin.tabletop import write_tabletops
from sceneparser_ros.parsers.vlm.parser import VlmParser


@pytest.fixture
def annotations(tmp_path):
    return write_tabletops(tmp_path / "set", 6, seed=51)


@pytest.mark.parametrize("level", ["object", "scene"])
def test_a_run_writes_the_authors_format_and_scores_it(
    evaluate, annotations, tmp_path, capfd, level
):
    result = evaluate("run", annotations, "--level", level, "--out", "out")
    assert (result["L3"]["f1"], result["ParseRate"]) == (1, 1)
    rows = json_lines((tmp_path / "out/answer.jsonl").read_text())
    names = [
        sorted({o["phrase"] for o in a["objects"]}) for a in json_lines(annotations.read_text())
    ]
    asked = [name for image in names for name in image] if level == "object" else [None] * 6
    assert [row["category"] for row in rows] == asked
    assert rows[0]["task_name"] == "sceneparser_structured_parsing"
    assert rows[0]["raw_response"].startswith('{"objects": [{"name": ')
    assert {"name", "bbox", "parts", "affordances", "has_part"} < set(rows[0]["gt"]["objects"][0])
    assert main(["score", "out/answer.jsonl", "--level", level, "--json"]) == 0
    assert json.loads(capfd.readouterr().out) | {"questions": result["questions"]} == result
    assert json.loads((tmp_path / "out/final_metrics.json").read_text())["L3"] == 1


def test_a_missing_image_stays_in_the_denominator_until_it_is_found(evaluate, annotations):
    image = annotations.parent / "images/00002_0000.png"
    image.rename("away.png")
    result = evaluate("run", annotations, "--level", "scene")
    assert result["L1"]["fn"] == len(json_lines(annotations.read_text())[2]["objects"])
    assert (result["questions"]["missing"], result["questions"]["ok"]) == (1, 5)
    assert "00002_0000.png: No such file" in evaluate.errors
    os.rename("away.png", image)
    assert evaluate("run", annotations, "--level", "scene")["L1"]["fn"] == 0
    assert "5 of 6 images are done" in evaluate.errors


def test_an_interrupted_run_resumes_with_nothing_lost_or_doubled(evaluate, tmp_path, monkeypatch):
    # A resumed run drafts in other widths, which rounds otherwise. With this seed every token
    # leads the next by 1e-4 in its logit, so no two coordinate bins tie in float32.
    annotations = write_tabletops(tmp_path / "set", 6, seed=52)
    whole = evaluate("run", annotations, "--level", "object", "--out", "whole")
    parse, calls = VlmParser._parse, []

    def interrupted_once(self, requests, cancel):
        calls.append(requests)
        if len(calls) == 4:
            raise KeyboardInterrupt
        return parse(self, requests, cancel)

    monkeypatch.setattr(VlmParser, "_parse", interrupted_once)
    command = ["run", annotations, "--level", "object", "--out", "out", "--batch-size", 1]
    evaluate(*command, status=130)
    assert not (tmp_path / "out/answer.jsonl").exists()
    journal = tmp_path / "out/journal-0.jsonl"
    journal.write_bytes(journal.read_bytes()[:-20])  # as a power cut leaves it
    assert evaluate(*command) == whole
    assert len(calls) == 4 + 4
    resumed = (tmp_path / "out/answer.jsonl").read_bytes()
    assert resumed == (tmp_path / "whole/answer.jsonl").read_bytes()
    evaluate(*command, "--max-tokens", 50, status=2)
    assert "holds a run with other settings" in evaluate.errors


def test_torchrun_shares_out_the_images(evaluate, annotations, tmp_path):
    port = free_port()
    launch = (
        f"-m torch.distributed.run --nproc-per-node 2 --master-addr 127.0.0.1 --master-port {port}"
    )
    command = (
        f"-m sceneparser_eval run {annotations} --level scene --model {STANDIN} --out two --json"
    )
    done = subprocess.run(
        [sys.executable, *launch.split(), *command.split()],
        env=os.environ | {"GLOO_SOCKET_IFNAME": "lo"},
        stdout=subprocess.PIPE,
        check=True,
    )
    shares = [json_lines((tmp_path / f"two/journal-{n}.jsonl").read_text().strip()) for n in (0, 1)]
    assert [[entry["index"] for entry in share] for share in shares] == [[0, 2, 4], [1, 3, 5]]
    assert evaluate("run", annotations, "--level", "scene") == json.loads(done.stdout)
    assert evaluate("run", annotations, "--level", "scene", "--out", "two") == json.loads(
        done.stdout
    )
    assert "6 of 6 images are done" in evaluate.errors


@pytest.mark.parametrize("root", [None, ".", "datasets/EgoObjects", "datasets/EgoObjects/images"])
def test_the_benchmark_s_own_paths_resolve(evaluate, tmp_path, root):
    made = write_tabletops(tmp_path / "datasets/EgoObjects", 1)
    benchmark = tmp_path / "datasets/val.jsonl"
    benchmark.write_text(made.read_text().replace("images/", "datasets/EgoObjects/images/"))
    result = evaluate("run", benchmark, "--level", "scene", *(["--root", root] if root else []))
    assert result["L1"]["f1"] == 1


def test_a_target_that_the_parser_refuses_fails_only_its_row(evaluate, tmp_path):
    made = write_tabletops(tmp_path / "set", 1)
    line = json.loads(made.read_text())
    line["objects"] += [{"phrase": "x" * 999, "object_bbox": [0, 0, 9, 9]}, {"phrase": None}]
    made.write_text(json.dumps(line))
    result = evaluate("run", made, "--level", "object")
    assert (result["questions"]["failed"], result["L1"]["fn"], result["L3"]["f1"]) == (2, 2, 1)


def test_an_image_that_has_changed_is_parsed_again(evaluate, tmp_path):
    for seed in (1, 2):
        shutil.rmtree(tmp_path / "set", ignore_errors=True)
        made = write_tabletops(tmp_path / "set", 2, seed=seed)
        assert evaluate("run", made, "--level", "scene", "--out", "out")["L1"]["f1"] == 1


def test_a_turned_photograph_is_scored_upright(evaluate, tmp_path):
    annotations = write_tabletops(tmp_path / "set", 1)
    [path] = tmp_path.glob("set/images/*")
    (exif := Image.Exif())[ExifTags.Base.Orientation] = 6
    Image.open(path).rotate(90, expand=True).save(path, exif=exif)
    assert evaluate("run", annotations, "--level", "scene")["L3"]["f1"] == 1
