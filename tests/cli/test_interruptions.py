"""Whatever ends a command, its bag opens and holds the frames done so far."""

import os
import signal
import subprocess
import sys
from pathlib import Path

import pytest
from PIL import Image
from rosbags.highlevel import AnyReader
from rosbags.rosbag2 import storage_mcap

from helpers import STANDIN, json_lines, scene_with
from sceneparser_eval.cli import main as eval_main
from sceneparser_ros import ModelError, Parser
from sceneparser_ros.core.signals import Stopped, stoppable
from sceneparser_ros.sensors.bag_types import bag_writer, make

SIGNALS = [signal.SIGINT, signal.SIGTERM, signal.SIGHUP]


@pytest.fixture(autouse=True)
def workplace(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    Image.fromarray(scene_with("mug").draw()).save("a.png")
    # A runner in the background ignores some of them.
    earlier = {number: signal.signal(number, signal.SIG_DFL) for number in SIGNALS}
    yield
    for number, handler in earlier.items():
        assert signal.signal(number, handler) == signal.SIG_DFL


def topics(bag="bag"):
    with AnyReader([Path(bag)]) as reader:
        read = [(c.topic, reader.deserialize(data, c.msgtype)) for c, _, data in reader.messages()]
        assert len(read) == reader.message_count
    return [topic for topic, _ in read]


def signal_while_writing(monkeypatch, number, message):
    """Send the signal between the counting of that message and its bytes."""
    write_record = storage_mcap.write_record
    opcodes = []

    def interrupted(file, opcode, record):
        opcodes.append(opcode)
        if opcode == 0x05 and opcodes.count(0x05) == message:
            signal.raise_signal(number)
        write_record(file, opcode, record)

    monkeypatch.setattr(storage_mcap, "write_record", interrupted)


@pytest.mark.parametrize("ending", ["SIGINT", "SIGTERM", "closed pipe"])
def test_the_real_command_leaves_a_bag_with_every_printed_frame(ending):
    command = ["-m", "sceneparser_ros", "parse", *["a.png"] * 500, "--model", str(STANDIN)]
    pipes = {"stdout": subprocess.PIPE, "stderr": subprocess.PIPE}
    with subprocess.Popen([sys.executable, *command, "--out-bag", "bag"], **pipes) as process:
        for _ in range(3):
            assert process.stdout.readline()
        if ending == "closed pipe":
            process.stdout.close()
        else:
            process.send_signal(signal.Signals[ending])
        assert b"Traceback" not in process.stderr.read()
    assert process.returncode == {"SIGINT": 130, "SIGTERM": 143, "closed pipe": 141}[ending]
    assert 3 <= topics().count("/sceneparser/scene") < 500


@pytest.mark.parametrize("number", SIGNALS)
def test_a_signal_in_the_middle_of_a_write_leaves_whole_frames(parse, monkeypatch, number):
    assert parse("a.png", "--out", "s.jsonl")[0] == 0
    earlier = Path("s.jsonl").read_text()
    Path("s.jsonl.partial").write_text("of an earlier interruption")
    signal_while_writing(monkeypatch, number, message=5)
    status, _, errors = parse(*["a.png"] * 9, "--out", "s.jsonl", "--out-bag", "bag")
    assert status == 128 + number
    assert sorted(topics()) == ["/sceneparser/overlay/compressed"] * 3 + ["/sceneparser/scene"] * 3
    assert errors[-1].endswith("s.jsonl.2.partial")
    assert len(json_lines(Path("s.jsonl.2.partial").read_text())) == 3
    assert Path("s.jsonl").read_text() == earlier
    assert Path("s.jsonl.partial").read_text() == "of an earlier interruption"


@pytest.mark.parametrize("done", [0, 2])
def test_an_error_leaves_the_frames_before_it_or_nothing(parse, monkeypatch, done):
    real_parse = Parser.parse_batch
    calls = []

    def failing(self, requests, cancel):
        calls.append(requests)
        if len(calls) > done:
            raise ModelError("the device is gone")
        return real_parse(self, requests, cancel)

    monkeypatch.setattr(Parser, "parse_batch", failing)
    options = "--batch-size", 1, "--out", "s.jsonl", "--out-bag", "bag"
    assert parse(*["a.png"] * 4, *options)[0] == 2
    if done:
        assert topics().count("/sceneparser/scene") == done
        assert len(json_lines(Path("s.jsonl.partial").read_text())) == done
    else:
        assert os.listdir() == ["a.png"]


def test_an_interrupted_tabletop_bag_matches_its_annotations(monkeypatch):
    signal_while_writing(monkeypatch, signal.SIGTERM, message=3)
    assert eval_main(["tabletop", "bag", "--bag", "sway", "--frames", "9"]) == 143
    assert len(topics()) == len(json_lines(Path("bag/annotations.jsonl").read_text())) == 3


@pytest.mark.parametrize("sqlite", [False, True])
def test_the_bag_writer_itself_survives_sigterm(sqlite):
    def record():
        with bag_writer(Path("bag"), sqlite=sqlite) as write:
            write("/header", 1, make("std_msgs/Header"))
            signal.raise_signal(signal.SIGTERM)

    with pytest.raises(Stopped):
        record()
    assert topics() == ["/header"]


def test_a_repeated_signal_does_not_break_the_cleanup():
    with stoppable():
        with pytest.raises(Stopped):
            signal.raise_signal(signal.SIGTERM)
        signal.raise_signal(signal.SIGTERM)
