import json

import pytest

from helpers import DATA, json_lines
from sceneparser_eval.cli import main
from sceneparser_ros import Scene, load_planner


def stored_lines(name):
    return json_lines((DATA / f"released/lines/{name}.jsonl").read_text())


def restricted(value, like):
    """`value` without the keys that `like` lacks, since later versions add fields."""
    if isinstance(like, dict):
        return {key: restricted(value[key], like[key]) for key in like}
    if isinstance(like, list):
        return [restricted(*pair) for pair in zip(value, like, strict=True)]
    return value


@pytest.mark.parametrize(("name", "count"), [("2d", 3), ("no-depth", 2), ("3d", 2)])
def test_every_field_of_a_line_survives(name, count):
    lines = stored_lines(name)
    assert len(lines) == count
    for line in lines:
        assert line["objects"]
        assert restricted(Scene.model_validate(line).model_dump(mode="json"), line) == line


def test_3d_and_the_reasons_for_its_absence_are_read():
    scene = Scene.model_validate(stored_lines("3d")[1])
    hammer, lamp = scene.objects
    [grasp] = hammer.parts[0].affordances
    assert (scene.frame_id, scene.stamp_ns, hammer.id) == ("camera", 1033333333, 1)
    assert hammer.box3d.size == (0.18262, 0.10651, 0.10651)
    assert (grasp.position, grasp.width) == ((-0.2262, 0.04531, 0.74), 0.02563)
    [lift] = lamp.parts[1].affordances
    assert (lift.position, lift.no_3d) == (None, "no depth lies on the part")
    assert Scene.model_validate(stored_lines("no-depth")[0]).no_3d == "there is no depth topic"


def test_a_line_can_be_planned_on():
    scene = Scene.model_validate(stored_lines("3d")[1])
    [step] = load_planner().plan("pick up the hammer", scene).steps
    assert (step.object_id, step.part, step.position) == (1, "handle", (-0.2262, 0.04531, 0.74))


def test_answers_score_as_they_did(released, capfd):
    command = "score evaluation/answer.jsonl --level object --json --report report.html"
    assert main(command.split()) == 0
    scores = json.loads(capfd.readouterr().out)
    stored = json.loads((released / "evaluation/metrics.json").read_bytes())
    assert [scores[level]["tp"] for level in ("L1", "L2", "L3")] == [11, 17, 16]
    assert restricted(scores, stored) == stored
    assert "desk lamp" in (released / "report.html").read_text()
