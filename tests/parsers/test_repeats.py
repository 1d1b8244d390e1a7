"""What a model writes twice is listed once, and what two targets share is listed for each."""

import json

import pytest
from skimage.data import coffee

import sceneparser_ros
from chat_server import completion
from helpers import script
from sceneparser_ros.protocol.answers import write_nodes
from sceneparser_ros.protocol.coordinates import write_bins
from sceneparser_ros.protocol.grammar import Node

RGB = coffee()[:392, :588]  # whole cells, so that it is sent at this size
PLACES = {
    "tokens": write_bins,
    "pixels": lambda place: [n * (588, 392)[i % 2] / 1000 for i, n in enumerate(place)],
    "thousandths": list,
    "thousandths_yx": lambda place: [place[i ^ 1] for i in range(len(place))],
    "fractions": lambda place: [n / 1000 for n in place],
}
CUP, OTHER, HANDLE = (100, 200, 500, 800), (600, 200, 900, 800), (100, 300, 200, 500)


def moved(place, by):
    return [n + by for n in place]


def record(name, box, parts=(), place=list):
    return {"name": name, "bbox": place(box), "parts": list(parts)}


def part(name, box, uses, place):
    affordances = [{"action": action, "point": place(point)} for action, point in uses]
    return {"part_name": name, "bbox": place(box), "affordances": affordances}


def served(server, convention="thousandths"):
    settings = {"coordinates": convention, "verify": "never", "whole_scene": "prompt"}
    return sceneparser_ros.load(server.url, **settings)


@pytest.mark.parametrize("convention", PLACES)
@pytest.mark.parametrize("drift", [0, 2])
@pytest.mark.parametrize("whole", [True, False])
def test_a_server_s_loop_is_one_object(server, convention, drift, whole):
    place = PLACES[convention]
    cups = [record("cup", moved(CUP, drift * n), place=place) for n in range(45)]
    text = json.dumps({"objects": [record("cup", OTHER, place=place), *cups]})
    server.replies = [completion(text) if whole else completion(text[:-2], "length")]
    scene = served(server, convention).parse(RGB, ["cup"])
    assert scene.status == ("ok" if whole else "truncated")
    assert [item.bbox[0] for item in scene.objects] == pytest.approx([353, 59], abs=1)


@pytest.mark.parametrize("convention", PLACES)
def test_repeated_parts_and_affordances_merge_and_nothing_new_is_lost(server, convention):
    place = PLACES[convention]
    grasps = [("grasp", moved((150, 350), n)) for n in (0, 0, 3, -4)]
    first = [part("handle", moved(HANDLE, n), grasps, place) for n in (0, 0, 5)]
    later = [
        part("Handle", HANDLE, [("pull", (150, 350)), ("grasp", (150, 480))], place),
        part("handle", (400, 300, 500, 500), [], place),
        part("body", HANDLE, [], place),
    ]
    objects = [record("cup", CUP, first, place), record("Mug", moved(CUP, 9), later, place)]
    server.replies = [completion({"objects": objects})]
    [cup] = served(server, convention).parse(RGB).objects
    tree = [(p.part_name, [a.action for a in p.affordances]) for p in cup.parts]
    assert tree == [("handle", ["grasp", "pull", "grasp"]), ("handle", []), ("body", [])]


def test_neighbours_are_no_repeats_however_small_or_close(server):
    screws = [record("screw", (6 * n, 10, 6 * n + 6, 16)) for n in range(20)]
    plates = [record("plate", (100, 500 + 40 * n, 500, 620 + 40 * n)) for n in range(5)]
    server.replies = [completion({"objects": screws + plates})]
    assert len(served(server).parse(RGB).objects) == 25


def test_a_checkpoint_s_single_repeat_is_merged_but_stays_in_its_raw_answer(standin):
    scene = script(standin, write_nodes([Node(0, "mug", CUP)] * 2)).parse(RGB)
    assert (scene.status, len(scene.objects), len(scene.answers[0].objects)) == ("ok", 1, 2)


@pytest.mark.parametrize(
    ("targets", "names"),
    [
        (["cup", "red cup"], ["cup", "red cup"]),
        (["fruit", "apple"], ["fruit", "apple"]),
        (["apple", "fruit"], ["apple", "fruit"]),
        (["Mugs", "cup"], ["Mugs"]),
    ],
)
def test_two_targets_share_a_box_unless_they_are_one_word(server, targets, names):
    def reply(request):
        asked = request["messages"][-1]["content"][1]["text"].split('"')[1]
        return completion({"objects": [record(asked, CUP)]})

    server.replies = [reply]
    assert [item.name for item in served(server).parse(RGB, targets).objects] == names
