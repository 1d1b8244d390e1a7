"""How far followed points drift in the world, on a 7-Scenes sequence in which nothing moves.

Usage: measure_drift.py FOLDER. The built-in parser's results come 15 frames late.
"""

import sys
from collections import defaultdict
from pathlib import Path

import numpy as np
import real_frames

import sceneparser_ros
from sceneparser_ros.pipeline.scenes import Pipeline
from sceneparser_ros.pipeline.tracking import Tracker

LAG = 15


def positions(scene: sceneparser_ros.Scene) -> dict:
    return {(o.id, p.part_name): np.array(a.position) for o, p, a in scene.chains() if a.position}


def main(folder: str) -> None:
    pipeline, tracker = Pipeline(sceneparser_ros.load("builtin")), Tracker(max_age=5)
    busy, parsed, drifts, parses = None, {}, [], defaultdict(list)
    for number, frame in enumerate(real_frames.kitchen(Path(folder))):
        moment = tracker.see(frame.rgb, frame.stamp_ns)
        if number % LAG == 0:
            if busy:
                tracker.identify(*busy)
                tracker.follow(*busy[:2])
                parsed = positions(busy[1])
                for key, position in parsed.items():
                    parses[key].append(position)
            busy = moment, pipeline.parse([frame], [])[0], frame
        if scene := tracker.current(moment):
            pipeline.finish(scene, frame)
            drifts += [p - parsed[key] for key, p in positions(scene).items() if key in parsed]
    jumps = [step for places in parses.values() for step in np.diff(places, axis=0)]
    for name, moves in (("followed, from its parse", drifts), ("parse to parse", jumps)):
        p50, p95 = np.percentile(np.linalg.norm(moves, axis=1) * 1000, [50, 95])
        print(f"{name}: p50 {p50:.0f} mm, p95 {p95:.0f} mm, over {len(moves)} points")


if __name__ == "__main__":
    main(*sys.argv[1:])
