"""The remote parser against `transformers serve` with SmolVLM, on loopback."""

import json
import subprocess
import sys
import time
from pathlib import Path

import numpy as np
import pytest
from skimage.data import coffee

import sceneparser_ros
from helpers import SMOLVLM, free_port
from sceneparser_ros import ModelError
from sceneparser_ros.models.hub import fetch
from sceneparser_ros.parsers.remote.client import Client, image_part


@pytest.fixture(scope="module")
def url(tmp_path_factory):
    folder, port = tmp_path_factory.mktemp("smolvlm"), free_port()
    for file in fetch(SMOLVLM).glob("*.*"):
        if file.name == "preprocessor_config.json":  # one tile an image, not seventeen
            values = json.loads(file.read_bytes()) | {"do_image_splitting": False}
            (folder / file.name).write_text(json.dumps(values))
        else:
            (folder / file.name).symlink_to(file)
    options = f"--host 127.0.0.1 --port {port} --dtype float32 --device cpu".split()
    server = subprocess.Popen(
        [Path(sys.executable).with_name("transformers"), "serve", folder, *options]
    )
    address = f"http://127.0.0.1:{port}/v1#{folder}"
    try:
        for _ in range(60):
            try:
                Client(address, 60).complete([{"role": "user", "content": "Hi"}], 1)
                break
            except ModelError:
                assert server.poll() is None, "the server ended"
                time.sleep(1)
        yield address
    finally:
        server.terminate()
        server.wait()


@pytest.mark.parametrize(("colour", "name"), [((255, 0, 0), "red"), ((0, 0, 255), "blue")])
def test_the_server_sees_the_image_that_we_send(url, colour, name):
    question = {"type": "text", "text": "What colour is this image? Answer in one word."}
    content = [image_part(np.full((224, 224, 3), colour, np.uint8)), question]
    reply = Client(url, 120).complete([{"role": "user", "content": content}], 8)
    assert name in reply.text.lower()
    assert reply.tokens > 0


def test_a_reply_that_ignores_the_schema_fails_the_frame(url):
    """This server drops `response_format`, and this model cannot write boxes."""
    scene = sceneparser_ros.load(url, max_tokens=64).parse(coffee(), ["cup"])
    assert scene.texts[0]
    assert (scene.status, scene.objects) == ("failed", [])
    assert "HTTP" not in scene.error
