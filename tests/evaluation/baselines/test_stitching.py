import re

import pytest
from PIL import Image

from chat_server import completion
from helpers import STANDIN
from sceneparser_eval.baselines.stitching import stitch
from sceneparser_eval.standin.tabletop import tabletops, write_tabletops
from sceneparser_ros.models.interfaces import Phrase
from sceneparser_ros.models.rex_omni import RexOmni
from sceneparser_ros.protocol.coordinates import quantise, write_bins

SEED = 4


def test_parts_and_points_join_by_geometry():
    table, mug = stitch(
        [("table", (0, 0, 100, 100)), ("mug", (10, 10, 40, 40))],
        [("body", (10, 10, 40, 40)), ("handle", (30, 20, 40, 30)), ("stray", (90, 90, 200, 200))],
        [("grasp", (35, 25)), ("hold", (15, 15)), ("stray", (70, 70))],
    )
    assert table.parts == []
    joined = [(part.part_name, [a.action for a in part.affordances]) for part in mug.parts]
    assert joined == [("body", ["hold"]), ("handle", ["grasp"])]


def rex_omni_answer(found):
    return ", ".join(
        f"<|object_ref_start|>{name}<|object_ref_end|><|box_start|>{places}<|box_end|>"
        for name, places in found.items()
    )


def test_rex_omni_s_answers_are_read():
    text = rex_omni_answer({"Mug": "<0><0><999><999>,<0><0><333><333>,<5><5>", "pan": "None"})
    grounder = RexOmni(lambda rgb, question: text + "<|im_end|>")
    phrases = [Phrase(name=name, expression=name) for name in ("mug", "pan")]
    found = grounder.ground(Image.new("RGB", (60, 30)), phrases)
    assert found == [("mug", 0, (0, 0, 60, 30)), ("mug", 0, (0, 0, 20, 10))]


@pytest.mark.parametrize("level", ["object", "scene"])
def test_stitching_a_perfect_grounder_recovers_the_tree(evaluate, server, tmp_path, level):
    known = {}
    for item in next(tabletops(SEED)).annotation().objects:
        known.setdefault(item.phrase, []).append(item.object_bbox)
        for part in item.parts:
            known.setdefault(f"{item.phrase} {part.part_name}", []).append(part.part_bbox)
            for a in part.affordances:
                known.setdefault(f"the place to {a.action} the {item.phrase}", []).extend(
                    a.sampled_points
                )

    def reply(request):
        question = request["messages"][1]["content"][1]["text"]
        names = re.match(r"(?:Detect|Point to) (.*?)\.", question)[1].split(", ")
        spelt = {n: ",".join(write_bins(quantise(p, (640, 480))) for p in known[n]) for n in names}
        return completion(rex_omni_answer(spelt))

    server.replies, made = [reply], write_tabletops(tmp_path / "set", 1, seed=SEED)
    result = evaluate(
        "run", made, "--level", level, "--stitch", made, "--rex-omni", model=server.url
    )
    assert result["L2"]["f1"] == 1
    assert result["L3"]["f1"] > 0.7  # geometry can hand a point to a part that overlaps its own


def test_any_parser_can_be_the_grounder(evaluate, tmp_path):
    made = write_tabletops(tmp_path / "set", 2, seed=SEED)
    assert evaluate("run", made, "--level", "object", "--stitch", made)["L1"]["f1"] == 1


def test_a_local_checkpoint_that_is_not_rex_omni_fails_by_name(evaluate, tmp_path):
    made = write_tabletops(tmp_path / "set", 1, seed=SEED)
    evaluate(
        "run", made, "--level", "scene", "--stitch", made, "--rex-omni", model=STANDIN, status=1
    )
    assert "not in Rex-Omni's format" in evaluate.errors
