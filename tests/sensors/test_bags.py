import gc
import json
import shutil
import subprocess
import sys
import tracemalloc

import numpy as np
import pytest
from mcap.reader import make_reader
from mcap.writer import Writer as McapWriter
from rosbags.highlevel import AnyReader
from rosbags.rosbag2 import CompressionFormat, CompressionMode, Reader, Writer

from helpers import DATA, PHOTOS, ROOT, STANDIN, needs_photos, scene_with
from robot.world import image, info, pose, standing, tf
from sceneparser_eval.cli import main as eval_main
from sceneparser_ros import Scene
from sceneparser_ros.cli import main
from sceneparser_ros.core.config import PipelineConfig
from sceneparser_ros.core.frame import Frame
from sceneparser_ros.pipeline.messages import read_scene, scene_message
from sceneparser_ros.sensors.bag_types import bag_writer, make, ros2_types
from sceneparser_ros.sensors.bags import Bag
from sceneparser_ros.sensors.messages import decode_depth
from sceneparser_ros.sensors.recordings import Recording
from sceneparser_ros.sensors.selection import Selection
from sensors.test_messages import MILLIMETRES, compressed, png

TABLE = scene_with("mug", room_to_sway=True)


def record(path, seconds=range(1, 5), sqlite=False):
    """A camera that moves along x, 0.8 m from the table. Depth and tf come after each image."""
    with bag_writer(path, sqlite=sqlite) as write:
        write("/tf_static", seconds[0] * 10**9, tf("base", "optical", pose((0, 0, 1))))
        for second in seconds:
            time = second * 10**9
            write("/cam/rgb/image", time, image(TABLE.swayed(second).draw(), seconds=second))
            write("/cam/rgb/camera_info", time + 1, info())
            write(
                "/cam/depth/image",
                time + 2,
                image(standing(TABLE.swayed(second)), "16UC1", second),
            )
            write("/tf", time + 3, tf("odom", "base", pose((second, 0, 0)), second))
    return path


@pytest.mark.parametrize("form", ["folder", "file", "split"])
@pytest.mark.parametrize("sqlite", [False, True], ids=["mcap", "sqlite"])
def test_a_bag_gives_stamps_ids_and_positions(parse, tmp_path, sqlite, form):
    bag = record(tmp_path / "bag", range(1, 3 if form == "split" else 5), sqlite)
    [file] = bag.glob("bag*")
    if form == "split":  # and without metadata.yaml
        [later] = record(tmp_path / "later", range(3, 5), sqlite).glob("later*")
        later.rename(bag / f"bag_10{later.suffix}")
        file.rename(bag / f"bag_9{file.suffix}")
        (bag / "metadata.yaml").unlink()
    status, lines, _ = parse(file if form == "file" else bag, "--frame", "odom", "--target", "mug")
    assert status == 0
    assert [line["stamp_ns"] for line in lines] == [second * 10**9 for second in range(1, 5)]
    for second, line in enumerate(lines, 1):
        [mug] = line["objects"]
        hold = mug["parts"][0]["affordances"][0]
        x, y = (np.array(hold["point"]) - (320, 240)) * 0.8 / 600
        assert (line["frame_id"], mug["id"]) == ("odom", 1)
        assert hold["position"] == pytest.approx([second + x, y, 1.8], abs=1e-3)


def test_a_time_range_and_a_stride(parse, tmp_path):
    bag = record(tmp_path / "bag", range(1, 9))
    _, lines, _ = parse(bag, "--start", 1.5, "--end", 6, "--stride", 2, "--depth-topic", "none")
    assert [line["stamp_ns"] // 10**9 for line in lines] == [3, 5, 7]
    assert lines[0]["no_3d"] == "there is no depth topic"
    assert "no frame lies" in parse(bag, "--start", 99)[2][0]


def test_unknown_types_on_other_topics_do_no_harm(parse, tmp_path):
    with Writer(tmp_path / "bag", version=8) as writer:
        odd = writer.add_connection(
            "/odd", "odd/msg/Odd", msgdef="gone/Gone it", rihs01="RIHS01_" + "0" * 64
        )
        camera = writer.add_connection("/image", "sensor_msgs/msg/Image", typestore=ros2_types())
        writer.write(odd, 1, b"junk")
        writer.write(camera, 2, ros2_types().serialize_cdr(image(TABLE.draw()), camera.msgtype))
    status, [line], _ = parse(tmp_path / "bag")
    assert (status, len(line["objects"])) == (0, len(TABLE.items))


def test_a_compressed_bag_is_unpacked_once_and_tidied_away(tmp_path, monkeypatch):
    writer = Writer(tmp_path / "packed", version=8)
    writer.set_compression(CompressionMode.FILE, CompressionFormat.ZSTD)
    with writer, Reader(record(tmp_path / "bag")) as plain:
        links = {
            link.id: writer.add_connection(link.topic, link.msgtype, typestore=ros2_types())
            for link in plain.connections
        }
        for link, time, data in plain.messages():
            writer.write(links[link.id], time, data)
    opened, open_reader, scratch = [], Reader.open, tmp_path / "scratch"
    scratch.mkdir()
    monkeypatch.setattr("tempfile.tempdir", str(scratch))
    monkeypatch.setattr(Reader, "open", lambda reader: opened.append(open_reader(reader)))
    recording = Recording(tmp_path / "packed", Selection())
    assert [bool(frame.depth) for frame in recording.frames(PipelineConfig())] == [True] * 4
    assert (len(opened), len(list(scratch.iterdir()))) == (1, 1)
    del recording
    gc.collect()
    assert list(scratch.iterdir()) == []


@pytest.mark.parametrize("asked", [None, "/depth"])
def test_of_two_depth_transports_the_lossless_one_is_read(tmp_path, asked):
    with bag_writer(tmp_path / "bag") as write:
        write("/image", 1, image(TABLE.draw()))
        write("/depth/compressed", 1, compressed("16UC1; jpeg compressed mono8", b""))
        whole = bytes(12) + png(MILLIMETRES)
        write("/depth/compressedDepth", 1, compressed("16UC1; compressedDepth png", whole))
    recording = Recording(tmp_path / "bag", Selection(depth_topic=asked))
    assert recording.wiring.depth_topic == "/depth/compressedDepth"


@pytest.mark.parametrize(
    "site", ["lib/python3.12/site-packages", "local/lib/python3.10/dist-packages"]
)
def test_our_definitions_are_found_where_jazzy_and_humble_install_them(tmp_path, site):
    shutil.copytree(ROOT / "sceneparser_ros", tmp_path / site / "sceneparser_ros")
    shutil.copytree(ROOT / "msg", tmp_path / "share/sceneparser/msg")
    old_bag = DATA / "released/bags/humble"  # which needs the released definitions too
    code = (
        "import pathlib; from sceneparser_ros.sensors import bags; print(bags); "
        f"bags.Bag(pathlib.Path({str(old_bag)!r})).first('/sceneparser/scene')"
    )
    said = subprocess.check_output([sys.executable, "-c", code], cwd=tmp_path / site, text=True)
    assert site in said


def test_an_mcap_without_chunks_is_not_read_into_memory(tmp_path):
    kind = "sensor_msgs/msg/Image"
    data = bytes(ros2_types().serialize_cdr(image(TABLE.draw()), kind))
    with (tmp_path / "fast.mcap").open("wb") as file:
        writer = McapWriter(file, use_chunking=False)
        writer.start("ros2")
        channel = writer.register_channel("/image", "cdr", writer.register_schema(kind, "", b""))
        for time in range(30):
            writer.add_message(channel, time, data, time)
        writer.finish()
    tracemalloc.start()
    times = [time for _, time, _ in Bag(tmp_path / "fast.mcap").read(["/image"])]
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert times == [*range(30)]
    assert peak < 10 * len(data)


def test_a_killed_recorder_s_file_keeps_its_frames_and_says_so(parse, tmp_path):
    [file] = record(tmp_path / "bag").glob("*.mcap")
    file.write_bytes(file.read_bytes()[: file.stat().st_size * 6 // 10])
    status, lines, errors = parse(file)
    assert (status, lines[0]["status"], lines[-1]["status"]) == (1, "ok", "failed")
    assert "cut off" in errors[0]


@pytest.mark.parametrize("name", ["a.bag", "a.mcap", "a.db3"])
@pytest.mark.parametrize("content", [b"", b"these are not the bytes of a bag"])
def test_what_is_no_bag_gets_one_line(parse, tmp_path, name, content):
    (tmp_path / name).write_bytes(content)
    status, _, [error] = parse(tmp_path / name)
    assert status == 1
    assert error.startswith(f"{tmp_path / name}: not a bag")


def test_a_written_bag_describes_itself_and_holds_the_same_scenes(parse, tmp_path):
    _, lines, _ = parse(record(tmp_path / "bag"), "--out-bag", tmp_path / "out", "--raw")
    with AnyReader([tmp_path / "out"]) as reader:  # knows our types only from the bag
        read = [(c.topic, reader.deserialize(data, c.msgtype)) for c, _, data in reader.messages()]
    topics = {"/sceneparser/scene", "/sceneparser/markers", "/sceneparser/overlay/compressed"}
    assert set(dict(read)) == topics
    messages = [message for topic, message in read if topic == "/sceneparser/scene"]
    for message, line in zip(messages, lines, strict=True):
        assert message.answers == line["answers"]
        chains = zip(
            read_scene(message).chains(), Scene(**line | {"answers": []}).chains(), strict=True
        )
        for (item, _, ours), (same, _, printed) in chains:
            assert ours.position + item.box3d.size == pytest.approx(
                printed.position + same.box3d.size, abs=1e-4
            )
    with next((tmp_path / "out").glob("*.mcap")).open("rb") as file:
        assert {s.encoding for s in make_reader(file).get_summary().schemas.values()} == {"ros2msg"}
    assert parse(tmp_path / "bag", "--out-bag", tmp_path / "out")[0] == 2


def test_recorded_scenes_are_drawn_over_their_own_frames(standin, tmp_path):
    with bag_writer(tmp_path / "bag") as write:
        for second in range(1, 5):
            write("/image", second * 10**9, image(TABLE.draw(), seconds=second))
            if second % 2:
                late = scene_message(
                    make, Frame(None, stamp_ns=second * 10**9), standin.parse(TABLE.draw())
                )
                write("/sceneparser/scene", (second + 1) * 10**9 + 5, late)
    assert main(["draw", str(tmp_path / "bag"), "--overlay", str(tmp_path / "drawn")]) == 0
    assert len(list((tmp_path / "drawn").iterdir())) == 2


def test_a_replay_measures_the_live_pipeline(tmp_path, capfd):
    bag = str(tmp_path / "bag")
    assert eval_main(["tabletop", bag, "--bag", "sway", "--frames", "150"]) == 0
    options = [
        "--model",
        str(STANDIN),
        "--annotations",
        f"{bag}/annotations.jsonl",
        "--slow-to",
        "500",
    ]
    assert eval_main(["bag", bag, *options, "--json"]) == 0
    result = json.loads(capfd.readouterr().out)
    assert result["frames"] == result["parsed"] + result["dropped"] == 150
    assert result["result_age_ms"]["p50"] > 450
    assert (result["id_switches"], result["scene_f1"]["L3"]) == (0, 1)
    assert result["tracked_f1"]["L3"] >= 0.9


@needs_photos
@pytest.mark.parametrize(
    ("name", "frames"),
    [
        ("raspicam.bag", 1),
        ("realsense.bag", 1),
        ("spot_raw.bag", 3),
        ("spot_compressed.bag", 3),
        ("dvs.mcap", 7),
    ],
)
def test_every_real_bag_parses(parse, name, frames):
    path = PHOTOS / "bags" / name
    status, lines, errors = parse(path, "--model", "builtin")
    if frames > 1:  # several cameras, which are listed
        topics = errors[0].partition("--image-topic: ")[2].split(", ")
        runs = [parse(path, "--model", "builtin", "--image-topic", topic) for topic in topics]
        status, lines = max(run[0] for run in runs), [line for run in runs for line in run[1]]
    assert (status, len(lines)) == (0, frames)
    assert all(line["no_3d"] for line in lines)  # none has depth that can be registered


@needs_photos
def test_real_depth_decodes_alike_in_all_three_forms():
    forms = {"raw": "", "compressed": "/compressed", "compressedDepth": "/compressedDepth"}
    raw, *others = (
        decode_depth(
            Bag(PHOTOS / f"bags/spot_{form}.bag").first(f"/spot/depth/frontleft/image{suffix}")
        )
        for form, suffix in forms.items()
    )
    assert 0.3 < np.nanmedian(raw) < 5
    assert all(np.array_equal(raw, other, equal_nan=True) for other in others)


@pytest.mark.parametrize(("folder", "usable"), [("depth", False), ("aligned_depth_to_color", True)])
def test_the_depth_camera_s_calibration_serves_colour_only_if_aligned(
    parse, tmp_path, folder, usable
):
    with bag_writer(tmp_path / "bag") as write:
        write(f"/cam/{folder}/camera_info", 10**9, info())
        write("/cam/rgb/image", 10**9, image(TABLE.draw()))
        write(f"/cam/{folder}/image", 10**9, image(standing(TABLE), "16UC1"))
    _, [line], _ = parse(tmp_path / "bag", "--target", "mug")
    assert bool(line["objects"][0]["parts"][0]["affordances"][0]["position"]) == usable
    assert usable or "camera_info" in line["no_3d"].lower().replace("camerainfo", "camera_info")
