"""What is timed: tabletop frames, each with the frames that come before it."""

from collections.abc import Iterator
from dataclasses import dataclass
from itertools import islice

import cv2
import numpy as np

from sceneparser_eval.rows import Tree, true_tree
from sceneparser_eval.standin.shapes import KINDS
from sceneparser_eval.standin.tabletop import HEIGHT, WIDTH, Tabletop, tabletops
from sceneparser_ros.core.arrays import Rgb

# Past the eight that exist, names are of absent things, which still cost a lane each.
_NAMES = [*KINDS, "spoon", "plate", "kettle", "book", "phone", "door", "pen", "box"]


@dataclass(frozen=True)
class Trial:
    rgb: Rgb
    targets: list[str]
    truth: Tree
    previous: Rgb | None  # parsed first, untimed


@dataclass(frozen=True)
class Case:
    title: str
    targets: int = 0
    following: bool = False
    noise: float = 0.0  # standard deviation, in grey levels
    size: tuple[int, int] = (WIDTH, HEIGHT)
    forget: bool = False  # nothing learned from earlier answers: only the grammar drafts
    batched: bool = False
    peers: bool = False  # other engines do the same work whatever came before, so few suffice

    def trials(self, count: int, seed: int) -> Iterator[Trial]:
        rng = np.random.default_rng(seed)
        for scene in islice(tabletops(seed, room_to_sway=self.following), count):
            frame = int(rng.integers(1, 100))
            previous = self._draw(scene.swayed(frame - 1), rng) if self.following else None
            seen = scene.swayed(frame) if self.following else scene
            # The kinds that are present first, so that a few targets have something to find.
            targets = list(dict.fromkeys([item.name for item in seen.items] + _NAMES))[
                : self.targets
            ]
            labels = [item.label() for item in seen.items if not targets or item.name in targets]
            yield Trial(self._draw(seen, rng), targets, true_tree(labels), previous)

    def _draw(self, scene: Tabletop, rng: np.random.Generator) -> Rgb:
        image = cv2.resize(scene.draw(), self.size)
        if self.noise:
            image = (image + rng.normal(0, self.noise, image.shape)).round().clip(0, 255)
        return image.astype(np.uint8)


CASES = {
    "new": Case("New scene", peers=True),
    "following": Case("Following frame", following=True, peers=True),
    "targets": Case("4 targets", targets=4, peers=True),
    "first": Case("Very first scene", forget=True),
    "grammar": Case("4 targets, grammar drafts only", targets=4, forget=True),
    "noise": Case("Following frame, sensor noise", following=True, noise=3.0),
    "one-target": Case("1 target", targets=1),
    "16-targets": Case("16 targets", targets=16),
    "240p": Case("320x240", size=(320, 240)),
    "720p": Case("1280x720", size=(1280, 720)),
    "1080p": Case("1920x1080", size=(1920, 1080)),
    "offline": Case("Offline, batched", batched=True),
}
