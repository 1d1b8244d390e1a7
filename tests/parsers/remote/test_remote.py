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
from sceneparser_ros.core.errors import CancelledError

RGB = np.full((1120, 2240, 3), 128, np.uint8)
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
        (completion(None, "length"), "all of max_tokens=2048", 1),
        (completion("<think>" + json.dumps(tree([1, 1, 9, 9])), "length"), "all of max_tokens", 1),
        (completion('{"objects": [', "abort"), "gave up", 1),
        ((200, {"choices": [{"message": {"refusal": "I cannot"}}]}), "I cannot", 1),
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
    parser, server.replies = (
        sceneparser_ros.load(server.url, timeout=2 if "timeout" in cause else 60),
        [reply],
    )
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


def test_a_password_in_netrc_does_not_replace_the_key(server, monkeypatch, tmp_path):
    (tmp_path / "netrc").write_text("default login me password private")
    monkeypatch.setenv("NETRC", str(tmp_path / "netrc"))
    server.replies = [GOOD]
    sceneparser_ros.load(server.url).parse(RGB)
    monkeypatch.setenv("SCENEPARSER_API_KEY", KEY)
    sceneparser_ros.load(server.url).parse(RGB)
    assert server.keys == [None, f"Bearer {KEY}"]


def busy(retry_after):
    return 429, b"slow down", False, [("Retry-After", retry_after)]


class Pauses(threading.Event):
    """A cancel event that notes how long it is asked to wait, and does not."""

    def __init__(self):
        super().__init__()
        self.asked = []

    def wait(self, timeout=None):
        self.asked.append(timeout)


@pytest.mark.parametrize(
    ("header", "pause"),
    [("45", 45), ("1.5", 1.5), ("Thu, 01 Jan 2015 00:00:00 GMT", 0), ("soon", 0.5)],
)
def test_a_busy_server_gets_the_pause_that_it_asks_for(server, header, pause):
    server.replies, pauses = [busy(header), GOOD], Pauses()
    assert sceneparser_ros.load(server.url).parse(RGB, cancel=pauses).status == "ok"
    assert pauses.asked == [pause]


def test_a_pause_past_the_timeout_fails_the_frame_with_no_retry(server):
    server.replies = [busy("600"), GOOD]
    scene = sceneparser_ros.load(server.url).parse(RGB)
    assert "HTTP 429 (Retry-After: 600): slow down" in scene.error
    assert len(server.requests) == 1


def refused(message):
    return 400, {"error": {"message": message, "type": "invalid_request_error"}}


def test_a_reasoning_model_gets_the_parameters_that_it_takes(server):
    def as_openai(request):
        if "max_tokens" in request:
            return refused(
                "Unsupported parameter: 'max_tokens' is not supported with this model. "
                "Use 'max_completion_tokens' instead."
            )
        if "temperature" in request:
            return refused("Unsupported value: 'temperature' does not support 0 with this model.")
        return GOOD

    parser, server.replies = sceneparser_ros.load(server.url), [as_openai]
    assert [parser.parse(RGB).status for _ in range(2)] == ["ok", "ok"]
    assert [r.get("max_completion_tokens") for r in server.requests] == [None, 2048, 2048, 2048]


def test_a_limit_past_vllm_s_context_is_left_to_the_server(server):
    full = refused("This model's maximum context length is 4096 tokens. However, you requested")
    parser, server.replies = sceneparser_ros.load(server.url), [full, GOOD, full]
    assert parser.parse(RGB).status == "ok"
    assert "maximum context length" in parser.parse(RGB).error  # the prompt alone is too long
    assert [request.get("max_tokens") for request in server.requests] == [2048, None, 2048, None]


@pytest.mark.parametrize("opening", ["<think>", ""])  # some templates write it into the prompt
def test_a_draft_in_the_reasoning_is_not_the_answer(server, opening):
    draft = json.dumps(tree([10, 10, 90, 90]))
    server.replies = [completion(f'{opening}Perhaps {draft}? No.</think>\n{{"objects": []}}')]
    scene = sceneparser_ros.load(server.url).parse(RGB)
    assert (scene.status, scene.objects) == ("ok", [])


@pytest.mark.parametrize(("box", "objects"), [("", 0), ("<1><2><300><400>", 1)])
def test_llama_cpp_needs_its_special_tokens_shown(server, box, objects):
    answer = json.dumps({"objects": [{"name": "mug", "bbox": box, "parts": []}]})
    server.replies = [completion(answer + "<|im_end|>" * objects)]
    parser = sceneparser_ros.load(
        server.url, coordinates="tokens", verify="never", whole_scene="prompt"
    )
    scene = parser.parse(RGB, ["mug"])
    assert (len(scene.objects), "--special" in (scene.error or "")) == (objects, not objects)
