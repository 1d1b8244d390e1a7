"""How far followed points drift in the world, on a 7-Scenes sequence in which nothing moves.

Usage: measure_drift.py FOLDER. The built-in parser's results come 15 frames late.
"""

import sys
from collections import defaultdict
from pathlib import Path

import numpy as np
import real_frames

import sceneparser_ros
from sceneparser_ros.pipeline.pipeline import Pipeline

LAG = 15


def positions(scene: sceneparser_ros.Scene) -> dict:
    return {(o.id, p.part_name): np.array(a.position) for o, p, a in scene.chains() if a.position}


def main(folder: str) -> None:
    pipeline = Pipeline(sceneparser_ros.load("builtin"))
    tracker = pipeline.tracker("")
    busy, parsed, drifts, parses = None, {}, [], defaultdict(list)
    for number, frame in enumerate(real_frames.kitchen(Path(folder))):
        tracker.observe(frame)
        if number % LAG == 0:
            if busy:
                pipeline.run_stages(*busy)
                tracker.follow(*busy)
                parsed = positions(busy[1])
                for key, position in parsed.items():
                    parses[key].append(position)
            busy = frame, pipeline.parse([frame], [])[0]
        if scene := tracker.predict(frame):
            pipeline.run_stages(frame, scene)
            drifts += [p - parsed[key] for key, p in positions(scene).items() if key in parsed]
    jumps = [step for places in parses.values() for step in np.diff(places, axis=0)]
    for name, moves in (("followed, from its parse", drifts), ("parse to parse", jumps)):
        p50, p95 = np.percentile(np.linalg.norm(moves, axis=1) * 1000, [50, 95])
        print(f"{name}: p50 {p50:.0f} mm, p95 {p95:.0f} mm, over {len(moves)} points")


if __name__ == "__main__":
    main(*sys.argv[1:])
