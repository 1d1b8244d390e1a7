"""No output of `sceneparser-eval` replaces anybody's file, or good results with a failure."""

import json
import os
from pathlib import Path

import pytest
from matplotlib.figure import Figure
from PIL import Image

from helpers import json_lines
from kept_files import contents, never_loading
from sceneparser_eval.cli import main
from sceneparser_eval.speed.results import draw_chart
from sceneparser_eval.standin.tabletop import write_tabletops
from sceneparser_ros.parsers.vlm.parser import VlmParser

RUN = "run", "set/annotations.jsonl", "--level", "scene"


@pytest.fixture(autouse=True)
def workplace(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    write_tabletops(Path("set"), 3)


def break_the_model(monkeypatch):
    real_parse = VlmParser._parse

    def failing(self, requests, cancel):
        scenes = real_parse(self, requests, cancel)
        for scene in scenes:
            for result in (scene, *scene.answers):
                result.status, result.error, result.objects = "failed", "out of memory", []
        return scenes

    monkeypatch.setattr(VlmParser, "_parse", failing)


@pytest.mark.parametrize(
    ("command", "cause"),
    [
        ("run set/annotations.jsonl --level scene --report mine/page.html", "other than a report"),
        ("run set/annotations.jsonl --level scene --report link.html", "other than a report"),
        ("run set/annotations.jsonl --level scene --out mine", "other than scores"),
        ("run set/annotations.jsonl --level scene --out o --report o/answer.jsonl", "two outputs"),
        ("run set/annotations.jsonl --level scene --out o --report o/run.json", "two outputs"),
        ("run set/annotations.jsonl --level scene --out o --report o", "needs a folder"),
        ("run set/annotations.jsonl --level scene --out diary", "did not write"),
        ("score a.jsonl --level scene --output_path mine/metrics.json", "other than scores"),
        ("score a.jsonl --level scene --report set/annotations.jsonl", "other than a report"),
        ("score a.jsonl --level scene --output_path r.json --report r.json", "two outputs"),
        ("plan --out mine", "not a picture that this command drew"),
        ("speed --out mine/task-000.jpg", "other than timings"),
        ("speed --chart mine/task-000.jpg", "not a picture that this command drew"),
        ("speed --chart mine/figure.png", "not a picture that this command drew"),
        ("speed --chart r.png --out r.png", "two outputs"),
        ("tabletop mine", "never overwritten"),
    ],
)
def test_a_refusal_comes_first_and_loses_nothing(monkeypatch, capfd, command, cause):
    never_loading(monkeypatch, "sceneparser_eval.runner", "sceneparser_eval.planning.command")
    for folder in ("mine", "diary"):
        Path(folder).mkdir()
    Path("mine/page.html").write_text("<!doctype html><title>Mine</title>")
    Path("mine/metrics.json").write_text('{"accuracy": 1}')
    Path("mine/annotations.jsonl").write_text('{"image_path": "a", "objects": []}')
    Path("diary/journal-0.jsonl").write_text('{"day": 1}')
    Image.open("set/images/00000_0000.png").save("mine/task-000.jpg")
    Figure().savefig("mine/figure.png")
    os.symlink("set/images/00000_0000.png", "link.html")
    before = contents()
    assert main(command.split()) == 2
    assert cause in capfd.readouterr().err
    assert contents() == before


def without_journals(files):
    return {name: content for name, content in files.items() if "journal" not in name}


@pytest.mark.parametrize("gone", ["set/images", "set/images/00001_0000.png"])
def test_missing_images_keep_the_earlier_answers_scores_and_report(evaluate, gone):
    command = *RUN, "--out", "out", "--report", "r.html"
    good = evaluate(*command)
    os.rename(gone, "away")
    before = without_journals(contents())
    assert evaluate(*command, status=1)["L1"]["fn"] > 0
    assert before.items() <= contents().items()
    assert json_lines(Path("out/answer.jsonl.partial").read_text())[1]["status"] == "missing"
    os.rename("away", gone)
    assert evaluate(*command) == good


def test_another_run_s_failure_keeps_the_report_and_scores(evaluate, monkeypatch):
    evaluate(*RUN, "--out", "good", "--report", "r.html")
    before = contents()
    break_the_model(monkeypatch)
    evaluate(*RUN, "--out", "bad", "--report", "r.html", status=1)
    assert "r.html is kept" in evaluate.errors
    outputs = ["--report", "r.html", "--output_path", "good"]
    assert main(["score", "bad/answer.jsonl", "--level", "scene", *outputs]) == 1
    assert before.items() <= contents().items()


def test_an_image_that_is_always_missing_does_not_stop_scores_from_being_renewed(evaluate):
    os.remove("set/images/00001_0000.png")
    command = *RUN, "--out", "out", "--report", "r.html"
    evaluate(*command)
    scores = json.loads(Path("out/metrics.json").read_text())
    assert scores.pop("unanswered") == pytest.approx(1 / 3)
    Path("out/metrics.json").write_text(json.dumps(scores))  # as version 0.1.0 wrote it
    evaluate(*command, "--keep-placeholders")
    assert "Placeholders are scored too" in Path("r.html").read_text()
    assert "unanswered" in Path("out/metrics.json").read_text()


def test_a_record_states_the_settings_that_version_0_1_0_did(evaluate):
    evaluate(*RUN, "--out", "out")
    settings = json.loads(Path("out/run.json").read_text())["settings"]
    assert list(settings) == ["dtype", "quantize", "max_pixels", "max_tokens", "coordinates"]


def test_failed_or_interrupted_plans_keep_the_earlier_ones_and_their_pictures(
    evaluate, monkeypatch
):
    evaluate("plan", "--limit", 4)
    for path in Path("runs/plan").glob("*.jpg"):
        Image.open(path).save(path, quality=90)  # without the mark, as version 0.1.0 drew them
    evaluate("plan", "--limit", 3)
    assert len(list(Path("runs/plan").glob("*.jpg"))) == 3
    before = contents()
    break_the_model(monkeypatch)
    evaluate("plan", "--limit", 3, status=1)

    def interrupt(*_):
        raise KeyboardInterrupt

    monkeypatch.setattr(VlmParser, "_parse", interrupt)
    evaluate("plan", "--limit", 3, status=130)
    assert before.items() <= contents().items()


@pytest.mark.parametrize("name", ["c.png", "c.svg", "c.pdf", "c.jpg"])
def test_speed_may_replace_its_own_chart_and_figures(monkeypatch, name):
    draw_chart([{"title": "New", "engine": "generate", "p50_ms": 1}], "title", Path(name))
    Path("r.json").write_text(json.dumps({"model": "m", "floor_ms_per_token": 1}, indent=1))
    monkeypatch.setattr("sceneparser_eval.speed.command.speed", lambda _: None)
    assert main(["speed", "--chart", name, "--out", "r.json"]) == 0
