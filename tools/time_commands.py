"""Times each command as a whole process, on small and large inputs, with its peak memory.

Usage: time_commands.py SCRATCH [WORD...]
Only the cases whose titles hold one of the words are run. Inputs stay in SCRATCH, which needs 6 GB.
The model `known:N` answers at once with N mugs, so its cases show what we add to a model.
"""

import os
import shlex
import shutil
import subprocess
import sys
import time
from collections.abc import Callable
from itertools import cycle, islice
from pathlib import Path

import cv2
import msgspec
import numpy as np
from known import Known, millimetres
from PIL import Image
from skimage.data import coffee

from sceneparser_eval.datasets.annotations import Annotation
from sceneparser_eval.datasets.lines import read_lines
from sceneparser_eval.standin import standin_path
from sceneparser_eval.standin.tabletop import write_tabletops
from sceneparser_ros.core.frame import Frame
from sceneparser_ros.pipeline.messages import header_message, scene_message
from sceneparser_ros.sensors.bag_types import bag_writer, make

LAUNCH = f"""
import sys
sys.path.append({str(Path(__file__).parent)!r})
from pkgutil import resolve_name
from sceneparser_ros.parsers import loading
real = loading.load
def load(model=None, **settings):
    known = str(model).startswith("known:")
    return resolve_name("known:Known")(int(model[6:])) if known else real(model, **settings)
loading.load = load
sys.exit(resolve_name(sys.argv[1] + ".cli:main")(sys.argv[2:]))
"""
TABLE = cv2.resize(coffee(), (640, 480))
PACKAGES = {"sceneparser": "ros", "sceneparser-eval": "eval", "sceneparser-train": "training"}
# What is in braces is an input, as KIND-SIZE.
CASES = {
    "help": "sceneparser --help",
    "vocabulary": "sceneparser vocabulary",
    "parse 640x480": "sceneparser parse {photo-640} --model builtin",
    "parse 12 MP": "sceneparser parse {photo-4000} --model builtin --overlay out",
    "parse stand-in": "sceneparser parse {images-100}/images/000000.jpg --model '{standin}'",
    "plan 640x480": "sceneparser plan {photo-640} 'lift the cup' --model builtin",
    "plan 12 MP": "sceneparser plan {photo-4000} 'lift the cup' --model builtin --overlay a.jpg",
    **{
        title.format(size): command.replace("#", str(size))
        for title, sizes, command in [
            ("folder {}", (1000, 10000), "sceneparser parse {images-#}/images --model known:4"),
            (
                "overlays {}",
                (1000, 10000),
                "sceneparser parse {images-#}/images --model known:4 --overlay out",
            ),
            ("video {}", (300, 3000), "sceneparser parse {video-#} --model known:4"),
            ("bag {}", (300, 3000), "sceneparser parse {bag-#} --model known:4"),
            ("stride {}", (300, 3000), "sceneparser parse {bag-#} --model known:4 --stride 100"),
            (
                "objects {}",
                (20, 200),
                "sceneparser parse {bag-30} --model known:# --overlay out/a --out-bag out/b",
            ),
            ("draw {}", (300, 3000), "sceneparser draw {bag-#} --overlay out"),
            (
                "run {}",
                (1000, 10000),
                "sceneparser-eval run {images-#}/annotations.jsonl --level scene --model known:4 "
                "--out out --report out/report.html",
            ),
            ("stats {}", (11000, 110000), "sceneparser-eval stats {images-#}/annotations.jsonl"),
            (
                "check {}",
                (11000, 110000),
                "sceneparser-train curriculum paper --check --model '{standin}' --out out "
                "--annotations {images-#}/annotations.jsonl",
            ),
            ("tabletop {}", (100, 1000), "sceneparser-eval tabletop out --scenes #"),
            ("label {}", (2, 20), "sceneparser-train label {photos-#} --out out/labels.jsonl"),
            ("teach {}", (2, 20), "sceneparser-train teach {images-#}/annotations.jsonl --out out"),
        ]
        for size in sizes
    },
}


def photo(path: Path, width: int) -> None:
    """As a phone stores it: on its side, with a tag."""
    (exif := Image.Exif())[0x0112] = 6
    picture = Image.fromarray(coffee()).resize((width, width * 3 // 4))
    picture.transpose(Image.Transpose.ROTATE_90).save(path, "JPEG", exif=exif, quality=92)


def photos(path: Path, count: int) -> None:
    path.mkdir()
    for number in range(count):
        photo(path / f"{number}.jpg", 640 + 4 * number)


def images(path: Path, count: int) -> None:
    """A hundred drawings with a camera's noise, as JPEG, under as many names as are asked for."""
    drawn = list(read_lines(write_tabletops(path / "drawn", 100, seed=77), Annotation))
    noise = np.random.default_rng(0).integers(0, 6, (480, 640, 3), np.uint8)
    labels = []
    for file in (path / "drawn" / label.image_path for label in drawn):
        cv2.imwrite(str(file.with_suffix(".jpg")), cv2.add(cv2.imread(str(file)), noise))
    (path / "images").mkdir()
    for number, label in enumerate(islice(cycle(drawn), count)):
        name = f"images/{number:06}.jpg"
        os.link((path / "drawn" / label.image_path).with_suffix(".jpg"), path / name)
        labels.append(msgspec.structs.replace(label, image_path=name))
    (path / "annotations.jsonl").write_bytes(msgspec.json.Encoder().encode_lines(labels))


def swaying(number: int) -> np.ndarray:
    return np.roll(TABLE, round(8 * np.sin(number / 10)), axis=1)


def video(path: Path, count: int) -> None:
    writer = cv2.VideoWriter(str(path), cv2.VideoWriter.fourcc(*"mp4v"), 30, (640, 480))
    for number in range(count):
        writer.write(swaying(number))
    writer.release()


def bag(path: Path, count: int) -> None:
    """Raw colour and depth at 30 Hz, 1.5 MB a frame, and a scene for every tenth."""
    scene = Known(4).parse(swaying(0))
    depth = millimetres(4)
    lens = {"k": [600, 0, 320, 0, 600, 240, 0, 0, 1], "distortion_model": "plumb_bob"}
    with bag_writer(path) as write:
        for number in range(count):
            frame = Frame(None, stamp_ns=(stamp := 10**9 + number * 10**9 // 30), frame_id="camera")
            shared = {"header": header_message(make, frame), "height": 480, "width": 640}
            write("/color/camera_info", stamp, make("sensor_msgs/CameraInfo", **shared, **lens))
            for topic, pixels, encoding in (
                ("/aligned_depth_to_color/image_raw", depth, "16UC1"),
                ("/color/image_raw", swaying(number), "rgb8"),
            ):
                layout = {"step": pixels[0].nbytes, "data": pixels.view(np.uint8).ravel()}
                write(
                    topic, stamp, make("sensor_msgs/Image", encoding=encoding, **shared, **layout)
                )
            if number % 10 == 0:
                write("/sceneparser/scene", stamp, scene_message(make, frame, scene, raw=False))


MAKERS: dict[str, tuple[Callable[[Path, int], None], str]] = {
    "photo": (photo, ".jpg"),
    "photos": (photos, ""),
    "images": (images, ""),
    "video": (video, ".mp4"),
    "bag": (bag, ""),
}


class Inputs(dict):
    def __missing__(self, name: str) -> Path:
        kind, size = name.split("-")
        maker, suffix = MAKERS[kind]
        if not (path := Path(name + suffix)).exists():
            maker(path, int(size))
        return path


def main() -> None:
    scratch, *words = sys.argv[1:]
    Path(scratch).mkdir(exist_ok=True)
    os.chdir(scratch)
    if any(Path().iterdir()) and not Path("printed").exists():
        sys.exit(f"{scratch} holds other files, and its folder `out` would be deleted")
    Path("printed").touch()
    for title, command in CASES.items():
        if words and not any(word in title for word in words):
            continue
        program, *rest = shlex.split(command.format_map(Inputs(standin=standin_path())))
        shutil.rmtree("out", ignore_errors=True)
        # GNU time, since a child of this process would be counted as large as it.
        line = ["time", "-o", "used", "-f", "%U %S %M", sys.executable, "-c", LAUNCH]
        start = time.perf_counter()
        with open("printed", "w") as printed:
            subprocess.run(
                [*line, f"sceneparser_{PACKAGES[program]}", *rest],
                stdout=printed,
                stderr=printed,
                check=True,
            )
        seconds = time.perf_counter() - start
        user, system, kilobytes = map(float, Path("used").read_text().split())
        print(
            f"{title:18}{seconds:7.2f} s{user + system:7.2f} s of CPU{kilobytes / 1e3:6.0f} MB",
            flush=True,
        )


if __name__ == "__main__":
    main()
