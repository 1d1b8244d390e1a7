"""Counts the large best-effort frames that arrive on one host, with and without our DDS profile.

Usage, in a sourced workspace: count_frames.py
All processes run in network namespaces of their own.
"""

import sys
import tempfile
import time
from pathlib import Path

sys.path.append(str(Path(__file__).parents[2] / "tests"))
from ros.dds_profiles import BLANK, LOCALHOST, OURS, Environment, humble_localhost_only, using
from ros.two_hosts import two_hosts, until

FRAMES = 150
HZ = 30
SIZES = {"640x480": 640 * 480 * 3, "1920x1080": 1920 * 1080 * 3}


def count(folder: Path, publishing: Environment, listening: Environment) -> dict[str, int]:
    with two_hosts(folder) as (robot, _):
        camera = robot.camera("camera", publishing)
        listener = robot.listener(listening)
        until(listener.frames, camera.send)
        for size in SIZES.values():
            start = time.monotonic()
            for number in range(1, FRAMES + 1):
                camera.send(size)
                time.sleep(max(start + number / HZ - time.monotonic(), 0))
            time.sleep(0.5)  # for the last frames
        return {name: listener.frames(size)["camera"] for name, size in SIZES.items()}


def main(folder: Path) -> None:
    ours = using(folder, OURS)
    humble = using(folder, humble_localhost_only(BLANK))
    modes = {
        "unrestricted": ({}, ours),
        "localhost": (LOCALHOST, LOCALHOST | ours),
        "Humble's localhost": (humble, using(folder, humble_localhost_only(OURS))),
    }
    for mode, (stock, with_profile) in modes.items():
        print(f"{mode}, without the profile:", count(folder, stock, stock), flush=True)
        print(f"{mode}, with it:", count(folder, with_profile, stock), flush=True)


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as scratch:
        main(Path(scratch))
