import numpy as np
from PIL import Image

from helpers import PHOTOS, needs_photos, scene_with


def test_agd20k_in_its_published_layout(evaluate, tmp_path):
    table = scene_with("frying pan")
    [pan] = [item.label() for item in table.items if item.name == "frying pan"]
    x1, y1, x2, y2 = (round(value / 2) for value in pan.parts[1].part_bbox)
    handle = np.zeros((240, 320), np.uint8)  # half the image's size
    handle[y1:y2, x1:x2] = 200
    for split, action, name, heat in [
        ("Seen", "pick_up", "right", handle),
        ("Seen", "pick_up", "wrong", 200 - handle),
        ("Seen", "pick_up", "unlabelled", None),
        ("Unseen", "wash", "other action", handle),
    ]:
        for kind, pixels, suffix in (("egocentric", table.draw(), "jpg"), ("GT", heat, "png")):
            folder = tmp_path / split / "testset" / kind / action / "frying_pan"
            folder.mkdir(parents=True, exist_ok=True)
            if pixels is not None:
                Image.fromarray(pixels).save(folder / f"{name}.{suffix}", quality=98)
    result = evaluate("agd20k", tmp_path)
    assert result["seen"] == {"samples": 2, "by_action": 0.5, "any_action": 0.5}
    assert result["unseen"] == {"samples": 1, "by_action": 0, "any_action": 1}
    assert result["without_mask"] == 1


@needs_photos
def test_the_built_in_parser_points_into_real_masks(evaluate):
    result = evaluate(
        "instructpart", PHOTOS / "instructpart/dev.jsonl", "--limit", 40, model="builtin"
    )
    assert result["instructpart"]["samples"] == 40
    assert result["instructpart"]["by_part"] > 0.3  # the image's centre scores 0.18
