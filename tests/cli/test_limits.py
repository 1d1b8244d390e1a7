"""Input past a limit is refused by the real commands, under caps on memory and time."""

import json
import resource
import signal
import struct
import subprocess
import sys
import time
import zlib

import pytest
from PIL import Image

from helpers import STANDIN, scene_with
from sceneparser_ros.sensors.bags import Bag

PARSE = ["sceneparser_ros", "parse", "--model", STANDIN]
SCORE = ["sceneparser_eval", "score", "--level", "scene"]
TRAIN = ["sceneparser_training", "curriculum"]


def start(*arguments, file_bytes=-1):
    def cap():
        resource.setrlimit(resource.RLIMIT_DATA, (2 << 30,) * 2)
        resource.setrlimit(resource.RLIMIT_CPU, (30,) * 2)
        resource.setrlimit(resource.RLIMIT_FSIZE, (file_bytes,) * 2)
        signal.signal(signal.SIGINT, signal.default_int_handler)

    command = [sys.executable, "-m", *map(str, arguments)]
    return subprocess.Popen(
        command, preexec_fn=cap, stderr=subprocess.PIPE, stdout=subprocess.DEVNULL, text=True
    )


def refusal(*arguments, **caps):
    process = start(*arguments, **caps)
    errors = process.communicate()[1]
    assert process.returncode in (1, 2)
    assert "Traceback" not in errors
    return errors


def huge_png():
    def chunk(content):
        return (
            struct.pack(">I", len(content) - 4) + content + struct.pack(">I", zlib.crc32(content))
        )

    header = chunk(b"IHDR" + struct.pack(">IIBBBBB", 40_000, 40_000, 8, 2, 0, 0, 0))
    return b"\x89PNG\r\n\x1a\n" + header + chunk(b"IDAT" + zlib.compress(bytes(10**6)))


ALIASES = "a0: &a0 [x, x]\n" + "".join(f"a{n + 1}: &a{n + 1} [*a{n}, *a{n}]\n" for n in range(60))
CASES = {
    "pixels": (PARSE, "a.png", huge_png, "120,000,000 pixels"),
    "targets": ([*PARSE, *(f"--target=t{n}" for n in range(65))], "a.png", bytes, "64 at most"),
    "answer": ([*PARSE, "--max-tokens=99999"], "a.png", bytes, "32768"),
    "line": (SCORE, "a.jsonl", lambda: b'{"gt": "' + b"x" * (65 << 20), "longer than 64 MB"),
    "nesting": (SCORE, "a.jsonl", lambda: b'{"x": ' + b"[" * 10**6, "a.jsonl:1"),
    "aliases": (
        TRAIN,
        "a.yaml",
        lambda: f"extends: paper\n{ALIASES}stages: *a60".encode(),
        "a.yaml",
    ),
}


@pytest.mark.parametrize("name", CASES)
def test_input_past_a_limit_is_refused(tmp_path, name):
    command, file, content, message = CASES[name]
    (tmp_path / file).write_bytes(content())
    assert message in refusal(*command, tmp_path / file)


@pytest.fixture
def earlier_result(tmp_path):
    Image.fromarray(scene_with("mug").draw()).save(tmp_path / "a.png")
    (tmp_path / "out.jsonl").write_text("earlier")
    return tmp_path / "out.jsonl"


def test_a_full_disk_leaves_the_earlier_result(tmp_path, earlier_result):
    assert "too large" in refusal(
        *PARSE, *[tmp_path / "a.png"] * 9, "--out", earlier_result, file_bytes=2000
    )
    assert earlier_result.read_text() == "earlier"


def test_ctrl_c_leaves_the_earlier_result_and_whole_lines_beside_it(tmp_path, earlier_result):
    partial, bag = tmp_path / "out.jsonl.partial", tmp_path / "bag"
    process = start(*PARSE, *[tmp_path / "a.png"] * 500, "--out", earlier_result, "--out-bag", bag)
    while not (partial.exists() and partial.read_text().count("\n") > 1):
        assert process.poll() is None
        time.sleep(0.05)
    process.send_signal(signal.SIGINT)
    assert "Traceback" not in process.communicate()[1]
    assert (process.returncode, earlier_result.read_text()) == (130, "earlier")
    assert all(json.loads(line)["status"] == "ok" for line in partial.read_text().splitlines())
    assert len(list(Bag(bag).read(["/sceneparser/scene"]))) == partial.read_text().count("\n")
