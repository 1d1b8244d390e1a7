"""COCO's classes, which are the columns of a detector's probabilities."""

# DETR's own list has names, such as door, for ids that COCO never labelled and it never finds.
NO_NAME = ""
_NAMES = """
-, person, bicycle, car, motorcycle, airplane, bus, train, truck, boat, traffic light,
fire hydrant, -, stop sign, parking meter, bench, bird, cat, dog, horse, sheep, cow, elephant,
bear, zebra, giraffe, -, backpack, umbrella, -, -, handbag, tie, suitcase, frisbee, skis,
snowboard, sports ball, kite, baseball bat, baseball glove, skateboard, surfboard, tennis racket,
bottle, -, wine glass, cup, fork, knife, spoon, bowl, banana, apple, sandwich, orange, broccoli,
carrot, hot dog, pizza, donut, cake, chair, couch, potted plant, bed, -, dining table, -, -,
toilet, -, tv, laptop, mouse, remote, keyboard, cell phone, microwave, oven, toaster, sink,
refrigerator, -, book, clock, vase, scissors, teddy bear, hair drier, toothbrush
"""
BY_ID = [name.strip().strip("-") for name in _NAMES.split(",")]
COCO = frozenset(BY_ID) - {NO_NAME}
# A crop of one of these shows what stands on it, and would be given that thing's name.
SURFACES = frozenset({"dining table"})
