"""Who receives a camera's frames under our DDS profile, over real DDS between two hosts."""

import os
import re
import signal
import time
from collections import Counter
from collections.abc import Callable, Iterator
from pathlib import Path
from uuid import uuid4

import pytest

from helpers import ROOT
from ros.two_hosts import OTHER_ADDRESS, Host, two_hosts

pytest.importorskip("rclpy", reason="needs ROS: use `make test`")

OURS = (ROOT / "config/fastdds.xml").read_text()
BLANK = """<dds xmlns="http://www.eprosima.com/XMLSchemas/fastRTPS_Profiles"><profiles>
<transport_descriptors></transport_descriptors>
<participant profile_name="sceneparser" is_default_profile="true">
<rtps><userTransports></userTransports></rtps></participant></profiles></dds>"""
OPEN_UDP = "<type>UDPv4</type>"
LOOPBACK_UDP = OPEN_UDP + "<interfaceWhiteList><address>127.0.0.1</address></interfaceWhiteList>"
SHM = "<type>SHM</type>"
LOCALHOST = {"ROS_AUTOMATIC_DISCOVERY_RANGE": "LOCALHOST"}
FULL_HD = 1920 * 1080 * 3

Settings = dict[str, str]
# Humble knows no discovery range, and its own ROS_LOCALHOST_ONLY needs no emulation.
needs_ranges = pytest.mark.skipif(os.environ.get("ROS_DISTRO") == "humble", reason="from Jazzy on")


@pytest.fixture
def hosts(tmp_path: Path) -> Iterator[tuple[Host, Host]]:
    with two_hosts(tmp_path) as made:
        yield made


def with_transports(profile: str, **transports: str) -> str:
    """The profile with these appended to its list, and without Fast DDS's built-in ones."""
    for name, body in transports.items():
        label = f"<transport_id>{name}</transport_id>"
        descriptor = f"<transport_descriptor>{label}{body}</transport_descriptor>"
        profile = re.sub("(?=</transport_descriptors>)", descriptor, profile)
        profile = re.sub("(?=</userTransports>)", label, profile)
    profile = re.sub("<useBuiltinTransports>.*?</useBuiltinTransports>", "", profile)
    return re.sub("(?=</rtps>)", "<useBuiltinTransports>false</useBuiltinTransports>", profile)


def humble_localhost_only(profile: str) -> str:
    """What Humble's rmw_fastrtps makes of a profile under ROS_LOCALHOST_ONLY=1."""
    return with_transports(profile, humble_udp=LOOPBACK_UDP, humble_shm=SHM)


def using(folder: Path, profile: str) -> Settings:
    path = folder / f"{uuid4().hex}.xml"
    path.write_text(profile)
    return dict.fromkeys(
        ["FASTRTPS_DEFAULT_PROFILES_FILE", "FASTDDS_DEFAULT_PROFILES_FILE"], str(path)
    )


def until(done: Callable[[], object], step: Callable[[], object], seconds: float = 30) -> None:
    deadline = time.monotonic() + seconds
    while not done() and time.monotonic() < deadline:
        step()
        time.sleep(0.05)


def frames_abroad(
    hosts: tuple[Host, Host], cameras: dict[str, Settings], awaited: set[str]
) -> Counter[str]:
    """Runs all cameras at once, until the other host has 40 frames of each awaited one."""
    robot, other = hosts
    listener = other.listener({})
    running = [robot.camera(name, settings) for name, settings in cameras.items()]

    def send() -> None:
        for camera in running:
            camera.send()

    send()  # returns once all have started, so that each has as long to be found
    until(lambda: all(listener.frames()[name] >= 40 for name in awaited), send)
    return listener.frames()


def test_localhost_only_holds_on_humble(hosts, tmp_path):
    leaky = with_transports(OURS, open_udp=OPEN_UDP)
    cameras = {
        "ours": using(tmp_path, humble_localhost_only(OURS)),
        "with UDP of its own": using(tmp_path, humble_localhost_only(leaky)),
        "ours, unrestricted": using(tmp_path, OURS),
    }
    reaching = {"with UDP of its own", "ours, unrestricted"}
    assert set(frames_abroad(hosts, cameras, reaching)) == reaching


@needs_ranges
def test_the_user_s_settings_decide_which_hosts_are_reached(hosts, tmp_path):
    # Its names are those of a copy of our first profile, which must not clash with ours.
    own = with_transports(BLANK, udp=LOOPBACK_UDP)
    folder = tmp_path / "own"
    folder.mkdir()
    (folder / "DEFAULT_FASTRTPS_PROFILES.xml").write_text(own)
    (folder / "DEFAULT_FASTDDS_PROFILES.xml").write_text(own)
    confined = {
        "range LOCALHOST": LOCALHOST,
        "range OFF": {"ROS_AUTOMATIC_DISCOVERY_RANGE": "OFF"},
        "shared memory only": {"FASTDDS_BUILTIN_TRANSPORTS": "SHM"},
        "a local discovery server": {"ROS_DISCOVERY_SERVER": "127.0.0.1:11811"},
        "a profile in the working folder": {"PWD": str(folder)},
    }
    reaching = {
        "a static peer": LOCALHOST | {"ROS_STATIC_PEERS": OTHER_ADDRESS},
        "UDP only": {"FASTDDS_BUILTIN_TRANSPORTS": "UDPv4"},
    }
    ours = using(tmp_path, OURS)
    cameras = {name: settings | ours for name, settings in (confined | reaching).items()}
    assert set(frames_abroad(hosts, cameras, set(reaching))) == set(reaching)


@pytest.mark.parametrize(
    ("adapt", "settings"),
    [(str, {}), pytest.param(str, LOCALHOST, marks=needs_ranges), (humble_localhost_only, {})],
    ids=["unrestricted", "localhost", "humble localhost"],
)
def test_a_large_best_effort_frame_waits_for_a_busy_listener(hosts, tmp_path, adapt, settings):
    robot, _ = hosts
    stock = with_transports(BLANK, shm=SHM, udp=OPEN_UDP)
    cameras = [
        robot.camera("stock", settings | using(tmp_path, adapt(stock))),
        robot.camera("ours", settings | using(tmp_path, adapt(OURS))),
    ]
    listener = robot.listener(settings)
    until(lambda: len(listener.frames()) == 2, lambda: [camera.send() for camera in cameras])
    assert set(listener.frames()) == {"stock", "ours"}

    # Stopping the listener makes the loss certain, where otherwise it is a race.
    os.kill(listener.pid, signal.SIGSTOP)
    for camera in cameras:
        camera.send(FULL_HD)
    os.kill(listener.pid, signal.SIGCONT)
    until(lambda: listener.frames(FULL_HD)["ours"], lambda: None, seconds=10)
    assert listener.frames(FULL_HD) == {"ours": 1}
