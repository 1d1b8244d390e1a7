import base64
import io
import json
import threading

import numpy as np
import pytest
from PIL import Image

import sceneparser_ros
from chat_server import Server, completion
from helpers import l3_f1, scene_with
from sceneparser_ros import InputError, ModelError
from sceneparser_ros.cli import main
from sceneparser_ros.errors import CancelledError

RGB = np.zeros((1120, 2240, 3), np.uint8)
KEY = "secret-key-0123456789"


def tree(box, point=(5, 5)):
    part = {
        "part_name": "handle",
        "bbox": box,
        "affordances": [{"action": "grasp", "point": point}],
    }
    return {"objects": [{"name": "mug", "bbox": box, "parts": [part]}]}


GOOD = completion(tree([10, 10, 90, 90]))


def sent_image(request):
    url = request["messages"][-1]["content"][0]["image_url"]["url"]
    return Image.open(io.BytesIO(base64.b64decode(url.partition(",")[2])))


@pytest.mark.parametrize(
    ("model", "spell"),
    [
        ("gpt-5", lambda x, y, size: [x * size[0], y * size[1]]),
        ("Qwen/Qwen2.5-VL-7B-Instruct", lambda x, y, size: [x * size[0], y * size[1]]),
        ("Qwen/Qwen3-VL-8B", lambda x, y, size: [x * 1000, y * 1000]),
        ("gemini-3-pro", lambda x, y, size: [y * 1000, x * 1000]),
        ("llava-1.6", lambda x, y, size: [x, y]),
    ],
)
def test_each_family_s_coordinates_become_source_pixels(server, model, spell):
    def reply(request):
        size = sent_image(request).size
        assert size[0] % 28 == size[1] % 28 == 0 < RGB.shape[1] - size[0]
        return completion(
            tree(spell(0.1, 0.2, size) + spell(0.5, 0.9, size), spell(0.3, 0.4, size))
        )

    server.models, server.replies = [model], [reply]
    scene = sceneparser_ros.load(server.url).parse(RGB)
    [(item, _, grasp)] = scene.chains()
    assert item.bbox + grasp.point == pytest.approx((224, 224, 1120, 1008, 672, 448), abs=2)
    assert scene.model == f"{server.url}#{model}"
    assert server.requests[0]["response_format"]["json_schema"]["strict"]


def test_our_checkpoint_is_asked_and_read_as_vllm_serves_it(server, stock):
    def reply(request):
        assert request["messages"][0]["content"] == "You are a helpful assistant"
        assert (request["skip_special_tokens"], request["repetition_penalty"]) == (False, 1.05)
        question = request["messages"][1]["content"][1]["text"]
        return completion(
            stock.vocabulary.decode(stock.generate(sent_image(request), [question])[0][:-1])
        )

    table, server.replies = scene_with("mug"), [reply]
    scene = sceneparser_ros.load(
        f"{server.url}#SceneParser/SceneParser-model", verify="never", whole_scene="prompt"
    ).parse(table.draw())
    assert l3_f1([(table.annotation().objects, scene.objects)]) == 1


@pytest.mark.parametrize(
    ("reply", "cause", "tries"),
    [
        ((503, b"busy"), "HTTP 503: busy", 3),
        ((400, {"error": "no such field"}), "no such field", 1),
        ((307, b""), "HTTP 307", 1),
        ((200, b"<html>"), "not a chat completion", 1),
        (completion(None, "content_filter"), "content_filter", 1),
        (completion("I see a mug."), "not JSON", 1),
        (completion({"things": []}), 'no "objects" list', 1),
        (completion({"objects": ["mug"]}), "without a valid box", 1),
        (completion(tree([10, 10, 5000, 90])), "does not fit the image", 1),
        (completion(tree([0.1, 0.1, 0.9, 0.9])), "does not fit the image", 1),
        (
            completion('{"objects": [{"name": "mug", "bbox": [1, 2, 30, 4', "length"),
            "max_tokens",
            1,
        ),
        ((*GOOD, True), "timeout=2 seconds", 1),
    ],
)
def test_a_fault_fails_the_frame_and_the_next_one_works(server, reply, cause, tries):
    parser, server.replies = sceneparser_ros.load(server.url, timeout=2), [reply]
    scene = parser.parse(RGB)
    assert (scene.status, scene.objects, len(server.requests)) == ("failed", [], tries)
    assert cause in scene.error
    server.replies = [GOOD]
    assert parser.parse(RGB).status == "ok"


def test_a_busy_server_is_tried_again(server):
    server.replies = [(429, b""), GOOD]
    assert sceneparser_ros.load(server.url).parse(RGB).status == "ok"


def test_a_cut_off_number_is_not_a_coordinate(server):
    text = json.dumps(tree([10, 10, 90, 90], [55, 567]))
    server.replies = [completion(text[: text.index("567") + 2], "length")]
    scene = sceneparser_ros.load(server.url).parse(RGB)
    assert (scene.status, scene.objects[0].parts[0].affordances) == ("truncated", [])


def test_a_server_that_is_down_is_named():
    with Server() as gone:
        pass
    with pytest.raises(ModelError, match=f"{gone.url}: the connection failed"):
        sceneparser_ros.load(gone.url)


def test_a_server_with_several_models_lists_them(server):
    server.models = ["a", "b"]
    with pytest.raises(ModelError, match="#MODEL to the URL; the server has a, b"):
        sceneparser_ros.load(server.url)


def test_a_slow_request_can_be_cancelled(server):
    cancel = threading.Event()
    server.replies = [lambda _: cancel.set() or (*GOOD, True)]
    with pytest.raises(CancelledError):
        sceneparser_ros.load(server.url).parse(RGB, cancel=cancel)


def test_the_key_is_sent_but_never_shown(server, monkeypatch, capfd, tmp_path):
    monkeypatch.setenv("SCENEPARSER_API_KEY", KEY)
    server.replies = [(401, {"error": f"wrong key {KEY}"})]
    Image.fromarray(RGB).save(tmp_path / "a.png")
    assert main(["parse", str(tmp_path / "a.png"), "--model", server.url, "--raw"]) == 1
    shown = "".join(capfd.readouterr())
    assert server.keys == [f"Bearer {KEY}"]
    assert "wrong key" in shown
    assert KEY not in shown
    with pytest.raises(InputError) as refused:
        sceneparser_ros.load(f"{server.url}?key={KEY}")
    assert KEY not in str(refused.value)


def test_openai_s_key_stays_away_from_other_servers(server, monkeypatch):
    monkeypatch.setenv("OPENAI_API_KEY", KEY)
    server.replies = [GOOD]
    sceneparser_ros.load(server.url).parse(RGB)
    assert server.keys == [None]
