"""A grounder and a segmenter that say what a test needs, as a user's own classes would be given."""

import numpy as np

from sceneparser_ros.core.masks import box_mask
from sceneparser_training.labelling.roles import Grounding, Segment

MUG = (100, 100, 300, 300)
REGIONS = {
    "handle": [
        (0.9, (100, 150, 140, 250)),
        (0.8, (101, 150, 140, 250)),
        (0.1, (200, 200, 220, 220)),
    ],
    "body": [(0.9, (140, 100, 300, 300))],
    "saucer": [(0.9, (84, 290, 316, 316))],
    "the curved grip": [(0.9, (105, 160, 135, 240))],
    "the smooth wall": [(0.9, (200, 150, 280, 280))],
    "the corner": [(0.9, (100, 100, 120, 120))],
}


class Boxes:
    threshold = 0.5

    def __init__(self, model):
        self.shift = int(model or 0)

    def ground(self, image, phrases):
        box = tuple(np.add(MUG, self.shift).tolist())
        return [
            Grounding("mug", 0.9 - self.shift / 100, box),
            Grounding("mug", 0.4, (0, 0, 50, 50)),
        ]


class Masks:
    threshold = 0.5

    def __init__(self, model):
        pass

    def segment(self, cutout, descriptions):
        return [
            Segment(
                text, score, box_mask(np.subtract(box, cutout.region[:2] * 2), cutout.picture.size)
            )
            for text in descriptions
            for score, box in REGIONS.get(text, [])
        ]
