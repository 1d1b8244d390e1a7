from pathlib import Path

import numpy as np
import pytest
from PIL import Image

from sceneparser_ros.core.errors import InputError
from sceneparser_ros.sensors.depth_images import read_depth

MILLIMETRES = np.array([[0, 800, 1234], [65535, 300, 9000]], np.uint16)
METRES = np.array([[np.nan, 0.8, 1.234], [np.nan, 0.3, 9]], np.float32)
FLOATS = np.array([[0, 0.8, 1.234], [np.inf, 0.3, 9]], np.float32)


@pytest.fixture(autouse=True)
def workplace(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def save(name, values, **options):
    if name.endswith(".npy"):
        np.save(name, values)
    else:
        Image.fromarray(values).save(name, **options)
    return Path(name)


@pytest.mark.parametrize(
    ("name", "values"),
    [
        *((name, MILLIMETRES) for name in ("d.png", "d.TIF", "d.pgm", "d.npy")),
        ("big_endian.tif", MILLIMETRES.astype(">u2")),
        ("d.tiff", FLOATS),
        ("d.npy", np.asfortranarray(FLOATS, ">f8")),
        ("d.npy", FLOATS[None, :, :, None]),
    ],
)
def test_each_format_gives_metres(name, values):
    path = save(name, values)
    np.testing.assert_allclose(read_depth(path), METRES, rtol=1e-6)
    unit = 1 if values.dtype.kind == "f" else 0.001
    np.testing.assert_allclose(read_depth(path, unit / 5), METRES / 5, rtol=1e-6)


def test_a_pgm_s_maximum_does_not_stretch_its_values():
    values = np.array([[800, 9000]], ">u2")
    Path("d.pgm").write_bytes(b"P5\n2 1\n10000\n" + values.tobytes())
    np.testing.assert_allclose(read_depth(Path("d.pgm")), [[0.8, 9]], rtol=1e-6)


@pytest.mark.parametrize(
    ("name", "values", "cause"),
    [
        ("d.png", MILLIMETRES.astype(np.uint8), "8-bit"),
        ("d.png", np.zeros((2, 3, 3), np.uint8), "colour picture"),
        ("d.pfm", FLOATS, "disparity"),
        ("d.npy", MILLIMETRES.astype(np.uint8), "uint8"),
        ("d.npy", np.zeros((2, 3, 3)), "shape"),
    ],
)
def test_what_holds_no_distances_is_refused(name, values, cause):
    with pytest.raises(InputError, match=cause):
        read_depth(save(name, values))


@pytest.mark.parametrize("name", ["d.png", "d.tif", "d.pgm", "d.npy"])
@pytest.mark.parametrize("share", [0, 0.6])
def test_a_cut_off_file_is_refused_in_one_line(capfd, name, share):
    path = save(name, np.random.default_rng(0).integers(9000, size=(40, 40), dtype=np.uint16))
    path.write_bytes(path.read_bytes()[: int(path.stat().st_size * share)])
    with pytest.raises(InputError):
        read_depth(path)
    assert capfd.readouterr().err == ""


def test_an_array_is_never_unpickled():
    class Touching:
        def __reduce__(self):
            return Path.touch, (Path("unpickled"),)

    with pytest.raises(InputError, match="array of numbers"):
        read_depth(save("d.npy", np.array([[Touching()]])))
    assert not Path("unpickled").exists()


def test_a_stack_or_a_turned_tiff_is_refused():
    with pytest.raises(InputError, match="several"):
        read_depth(save("d.tif", FLOATS, save_all=True, append_images=[Image.fromarray(FLOATS)]))
    with pytest.raises(InputError, match="EXIF"):
        read_depth(save("d.tif", FLOATS, tiffinfo={274: 3}))
