import numpy as np
import pytest
from PIL import ExifTags, Image

from sceneparser_eval.datasets.masks import read_mask, read_region

MASK = np.zeros((40, 60), bool)
MASK[5:15, 40:55] = True
WHITE = MASK.astype(np.uint8) * 255


@pytest.mark.parametrize("read", [read_mask, read_region])
def test_a_mask_is_turned_upright(tmp_path, read):
    (exif := Image.Exif())[ExifTags.Base.Orientation] = 6
    Image.fromarray(np.rot90(WHITE)).save(tmp_path / "m.png", exif=exif)
    assert np.array_equal(read(tmp_path / "m.png"), MASK)


@pytest.mark.parametrize(
    "pixels",
    [
        MASK,
        MASK.astype(np.uint16),
        np.dstack([WHITE] * 4),
        np.dstack([0 * WHITE] * 3 + [WHITE]),
        np.dstack([WHITE] * 3 + [WHITE | 255]),
    ],
    ids=["one bit", "sixteen bits", "white on clear", "black on clear", "opaque"],
)
def test_a_region_is_what_is_painted(tmp_path, pixels):
    Image.fromarray(pixels).save(tmp_path / "m.png")
    assert np.array_equal(read_region(tmp_path / "m.png"), MASK)
