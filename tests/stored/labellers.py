"""The grounder and segmenter that the stored labels name. Each finds one fixed region."""

import numpy as np

from sceneparser_training.labelling.roles import Grounding, Segment


class Boxes:
    threshold = 0.5

    def __init__(self, model):
        pass

    def ground(self, image, phrases):
        return [Grounding("mug", 0.9, (40, 30, 140, 110))]


class Masks:
    threshold = 0.5

    def __init__(self, model):
        pass

    def segment(self, cutout, descriptions):
        left, top = cutout.region[:2]
        mask = np.zeros(cutout.picture.size[::-1], bool)
        mask[50 - top : 90 - top, 45 - left : 70 - left] = True
        return [Segment(text, 0.9, mask) for text in descriptions]
