import struct
import subprocess
from contextlib import suppress
from pathlib import Path

import cv2
import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from robot.world import image
from sceneparser_ros import InputError
from sceneparser_ros.sensors.bag_types import make
from sceneparser_ros.sensors.messages import decode_colour, decode_depth

BAYER = [f"bayer_{order}" for order in ("rggb", "bggr", "gbrg", "grbg")]
CHANNELS = {"rgb": 3, "bgr": 3, "rgba": 4, "bgra": 4, "mono": 1} | dict.fromkeys(BAYER, 1)
ENCODINGS = {f"{name}{bits}": (n, bits) for name, n in CHANNELS.items() for bits in (8, 16)}
ENCODINGS["yuv422"] = 2, 8


def noise(encoding):
    channels, bits = ENCODINGS[encoding]
    return np.random.default_rng(0).integers(0, 2**bits, (12, 16, channels), f"uint{bits}")


def compressed(form, data):
    return make("sensor_msgs/CompressedImage", format=form, data=np.frombuffer(data, np.uint8))


def png(pixels):
    return cv2.imencode(".png", pixels)[1].tobytes()


def test_every_encoding_decodes_as_cv_bridge_does(tmp_path):
    python = ["/usr/bin/python3", "-I"]
    if subprocess.run([*python, "-c", "import cv_bridge"], env={}).returncode:
        pytest.skip("needs the system's cv_bridge: apt-get install python3-cv-bridge")
    np.savez(tmp_path / "in.npz", **{name: noise(name).squeeze() for name in ENCODINGS})
    oracle = Path(__file__).with_name("cv_bridge_oracle.py")
    subprocess.run([*python, oracle, tmp_path / "in.npz", tmp_path / "out.npz"], env={}, check=True)
    for name, theirs in np.load(tmp_path / "out.npz").items():
        difference = decode_colour(image(noise(name), name)).astype(int) - theirs
        assert abs(difference).max() <= (0 if ENCODINGS[name][1] == 8 else 2), name


@pytest.mark.parametrize("encoding", ENCODINGS)
def test_padding_and_byte_order_change_nothing(encoding):
    pixels = noise(encoding)
    rows = np.pad(pixels.byteswap().reshape(12, -1).view(np.uint8), ((0, 0), (0, 3)))
    odd = image(rows, encoding, width=16, is_bigendian=1)
    assert (decode_colour(odd) == decode_colour(image(pixels, encoding))).all()


@pytest.mark.parametrize("name", ["uyvy", "yuv422_yuy2", "yuyv", "YUY2"])
def test_yuv_under_its_other_names(name):
    pixels = noise("yuv422")
    other = image(pixels if name == "uyvy" else pixels[..., ::-1], name)
    assert (decode_colour(other) == decode_colour(image(pixels, "yuv422"))).all()


@pytest.mark.parametrize(
    ("encoding", "form"),
    [
        ("bgr8", "png"),
        ("bgr8", "rgb8; png compressed bgr8"),
        ("rgb8", "rgb8; png compressed rgb8"),
        ("bayer_rggb8", "bayer_rggb8; png compressed "),
        ("bgr8", "bayer_rggb8; png compressed bgr8"),
        ("mono8", "bayer_rggb8; jpeg compressed mono8"),
    ],
)
def test_a_compressed_image_equals_the_raw_one(encoding, form):
    pixels = noise(encoding)
    assert (
        decode_colour(compressed(form, png(pixels))) == decode_colour(image(pixels, encoding))
    ).all()


MILLIMETRES = np.array([[0, 500, 2000, 65535]], np.uint16)
INVERSE = np.array([[0, 20100, 4950, 0]], np.uint16)  # 10100 / metres - 100


@pytest.mark.parametrize(
    "message",
    [
        image(MILLIMETRES, "16UC1"),
        image(MILLIMETRES.byteswap(), "mono16", is_bigendian=1),
        image(np.array([[-np.inf, 0.5, 2, np.inf]], np.float32), "32FC1"),
        compressed("16UC1; png compressed ", png(MILLIMETRES)),
        compressed("16UC1; compressedDepth", bytes(12) + png(MILLIMETRES)),
        compressed("16UC1", bytes(12) + png(MILLIMETRES)),
        compressed(
            "32FC1; compressedDepth png", struct.pack("<iff", 0, 10100, -100) + png(INVERSE)
        ),
    ],
    ids=range(7),
)
def test_depth_s_units_come_from_its_encoding(message):
    assert decode_depth(message)[0] == pytest.approx([np.nan, 0.5, 2, np.nan], nan_ok=True)


@pytest.mark.parametrize("form", ["16UC1; jpeg compressed ", "16UC1; compressedDepth rvl"])
def test_depth_that_we_cannot_trust_is_refused(form):
    with pytest.raises(InputError, match="not supported"):
        decode_depth(compressed(form, png(MILLIMETRES)))


@given(
    st.sampled_from([*ENCODINGS, "16UC1", "32FC1", "", "32FC1; compressedDepth"]),
    st.tuples(*[st.integers(0, 5)] * 2, st.integers(0, 50)),
    st.binary(max_size=250),
)
def test_any_message_decodes_or_is_refused(encoding, shape, data):
    fields = dict(zip(("height", "width", "step"), shape, strict=True))
    raw = make("sensor_msgs/Image", encoding=encoding, data=np.frombuffer(data, np.uint8), **fields)
    for message in (raw, compressed(encoding, data)):
        for decode in (decode_colour, decode_depth):
            with suppress(InputError):
                assert decode(message).shape[:2] == shape[:2]
