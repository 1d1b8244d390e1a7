"""Who receives a camera's frames under our DDS profile, over real DDS between two hosts."""

import os
import signal
from collections import Counter
from collections.abc import Iterator
from pathlib import Path

import pytest

from ros.dds_profiles import (
    BLANK,
    LOCALHOST,
    LOOPBACK_UDP,
    OPEN_UDP,
    OURS,
    SHM,
    Environment,
    humble_localhost_only,
    using,
    with_transports,
)
from ros.two_hosts import OTHER_ADDRESS, Host, two_hosts, until

pytest.importorskip("rclpy", reason="needs ROS: use `make test`")

FULL_HD = 1920 * 1080 * 3

# Humble knows no discovery range.
needs_ranges = pytest.mark.skipif(os.environ.get("ROS_DISTRO") == "humble", reason="from Jazzy on")


@pytest.fixture
def hosts(tmp_path: Path) -> Iterator[tuple[Host, Host]]:
    with two_hosts(tmp_path) as made:
        yield made


def frames_abroad(
    hosts: tuple[Host, Host], cameras: dict[str, Environment], awaited: set[str]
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
