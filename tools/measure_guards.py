"""How often the checks on a frame refuse real data, in which nothing is wrong.

Usage: measure_guards.py FOLDER. Every JPEG under it is judged. Its folders tabletop_rgbd, clutter
and kitchen_rgbd have the RGB-D sets that real_frames.py names, and bags has recordings.
"""

import sys
from collections import Counter
from collections.abc import Iterator
from pathlib import Path

import cv2
import numpy as np
import real_frames

import sceneparser_ros
from sceneparser_ros import Affordance, Object, Part, Scene
from sceneparser_ros.core.boxes import centre
from sceneparser_ros.core.frame import Frame
from sceneparser_ros.parsers.image_quality import why_blind
from sceneparser_ros.pipeline.pipeline import Pipeline
from sceneparser_ros.sensors.bags import Bag
from sceneparser_ros.sensors.images import read_image
from sceneparser_ros.sensors.messages import decode_colour, is_depth
from sceneparser_ros.tracking.tracker import Tracker

FOLLOWED = 30  # frames for which each parse of the sequence is followed
STILL = 0.02  # metres within which a pose has stayed where it was
tally: dict[str, Counter[bool]] = {}


def note(check: str, refused: object) -> None:
    tally.setdefault(check, Counter())[bool(refused)] += 1


def pictures(folder: Path) -> Iterator[np.ndarray]:
    yield from map(read_image, sorted(folder.rglob("*.jpg")))
    for bag in map(Bag, sorted(folder.glob("bags/*"))):
        topics = bag.of_kind("sensor_msgs/msg/Image", "sensor_msgs/msg/CompressedImage")
        yield from (decode_colour(m) for topic, _, m in bag.read(topics) if not is_depth(m, topic))


def labelled(frame: Frame) -> Scene:
    """The boxes of people's masks, each as something to grasp."""
    path = Path(frame.image_path)
    labels = cv2.imread(str(path.parents[1] / f"masks/{path.stem}.png"), cv2.IMREAD_UNCHANGED)
    scene = Scene()
    for label in np.unique(labels)[1:]:
        x, y, width, height = cv2.boundingRect((labels == label).astype(np.uint8))
        box = x, y, x + width, y + height
        grasp = Affordance(action="grasp", point=centre(box))
        body = Part(part_name="body", bbox=box, affordances=[grasp])
        scene.objects.append(Object(name="object", bbox=box, parts=[body]))
    return scene


def note_depth(scene: Scene) -> None:
    note("depth's units, frames", scene.no_3d)
    for _, _, affordance in scene.chains():
        if affordance.position or affordance.no_3d_code == "see_through":
            note("glass, poses", affordance.no_3d)


def positions(scene: Scene) -> dict:
    return {(o.id, p.part_name, a.action): a.position for o, p, a in scene.chains() if a.position}


def note_following(pipeline: Pipeline, parsed: Scene, frames: list[Frame]) -> None:
    """Beside the same points, lifted with no check of what covers them."""
    tracker = Tracker(max_age=5)
    tracker.observe(frames[0])
    tracker.identify(frames[0], parsed)
    tracker.follow(frames[0], parsed)
    first = positions(parsed)
    for frame in frames[1:]:
        tracker.observe(frame)
        scene = tracker.predict(frame)
        unchecked = Scene(objects=[item.model_copy(deep=True) for item in scene.objects])
        pipeline.lift(frame, scene)
        pipeline.lift(frame, unchecked)
        kept = positions(scene)
        verdicts = [(True, True) for code in scene.dropped_codes if code == "covered"]  # by colour
        for key, position in positions(unchecked).items():
            if key in first:
                still = np.linalg.norm(np.subtract(position, first[key])) < STILL
                verdicts.append((key not in kept, still))
        for withheld, still in verdicts:
            note("covering, all followed poses", withheld)
            if still:
                note("covering, those that had stayed within 2 cm", withheld)


def main(data: str) -> None:
    folder = Path(data)
    for rgb in pictures(folder):
        note("blind, images", why_blind(rgb))
    pipeline = Pipeline(sceneparser_ros.load("builtin"))
    clutter = list(real_frames.clutter(folder / "clutter"))
    for frame in [*real_frames.tabletop(folder / "tabletop_rgbd"), *clutter]:
        note_depth(pipeline.process([frame], [])[0])
    for frame in clutter:
        pipeline.lift(frame, scene := labelled(frame))
        note_depth(scene)
    kitchen = list(real_frames.kitchen(folder / "kitchen_rgbd"))
    for number, frame in enumerate(kitchen):
        [scene] = pipeline.parse([frame], [])
        pipeline.lift(frame, scene)
        note_depth(scene)
        note_following(pipeline, scene, kitchen[number : number + FOLLOWED])
    for check, counts in tally.items():
        print(f"{check}: {counts[True]} of {counts.total()} ({counts[True] / counts.total():.2%})")


if __name__ == "__main__":
    main(*sys.argv[1:])
