"""Bags of release 0.1.0 open whole, and are upgraded. See data/released/bags/README.md."""

import shutil
import sqlite3
from contextlib import closing

import pytest
from PIL import Image
from rosbags.rosbag2 import Reader, StoragePlugin, Writer

from helpers import DATA, json_lines
from sceneparser_ros import InputError, Scene
from sceneparser_ros.cli import main
from sceneparser_ros.core.frame import Frame
from sceneparser_ros.pipeline.messages import read_scene, scene_message
from sceneparser_ros.planning.messages import read_step
from sceneparser_ros.sensors.bag_types import make, ros2_types
from sceneparser_ros.sensors.bags import Bag
from sceneparser_ros.sensors.message_versions import deserialize_any_version

BAGS = DATA / "released/bags"
SCENE, PLAN = "/sceneparser/scene", "/planner_probe/plan"
FORMS = ["parsed", "parsed/parsed.mcap", "humble", "humble/humble_0.db3"]


def messages(bag, topic):
    return [message for _, _, message in Bag(bag).read([topic])]


def assert_holds(got, stored, tolerance=1e-4):
    """All that was stored is there. The JSON lines were rounded, and messages hold float32."""
    if isinstance(stored, dict):
        for key, value in stored.items():
            assert_holds(got[key], value, 0.006 if key in ("bbox", "point", "latency_ms") else 1e-4)
    elif isinstance(stored, list):
        for ours, theirs in zip(got, stored, strict=True):
            assert_holds(ours, theirs, tolerance)
    elif isinstance(stored, float):
        assert got == pytest.approx(stored, abs=tolerance)
    else:
        assert got == stored


def assert_scenes_are_whole(scene_messages):
    scenes = [read_scene(message) for message in scene_messages]
    lines = json_lines((BAGS / "scenes.jsonl").read_text())
    for scene, line in zip(scenes, lines, strict=True):
        del line["image_path"], line["stats"]["tokens"], line["stats"]["passes"]  # in no message
        assert_holds(scene.model_dump() | {"answers": scene.texts}, line)
        assert (len(scene.dropped), scene.dropped_codes) == (3, ["unknown"] * 3)
    assert [scene.no_3d_code for scene in scenes] == [None, "unknown"]
    codes = {(item.name == "drawer", a.no_3d_code) for item, _, a in scenes[0].chains()}
    assert codes == {(True, "unknown"), (False, None)}


def assert_plans_are_whole(plan_messages):
    lines = json_lines((BAGS / "plans.jsonl").read_text())
    for plan, line in zip(plan_messages, lines, strict=True):
        fields = {name: getattr(plan, name) or None for name in ("task", "planner", "status")}
        fields |= {"reason": plan.reason or None, "frame_id": plan.frame_3d}
        assert_holds(fields | {"steps": [dict(read_step(step)) for step in plan.steps]}, line)
    assert [plan.code for plan in plan_messages] == ["", "unknown"]


def upgrade(bag, out):
    return main(["upgrade", str(bag), "--out", str(out)])


def contents(folder):
    return {file: file.read_bytes() for file in folder.rglob("*") if file.is_file()}


def topics_and_records(bag):
    with Reader(bag) as reader:
        topics = {c.topic: (c.msgtype, c.msgcount, c.ext) for c in reader.connections}
        records = [
            (c.topic, time, None if c.topic in (SCENE, PLAN) else bytes(data))
            for c, time, data in reader.messages()
        ]
    return topics, sorted(records, key=lambda record: record[:2])


@pytest.mark.parametrize("form", FORMS)
def test_scenes_open_whole(form):
    assert_scenes_are_whole(messages(BAGS / form, SCENE))


def test_plans_open_whole_without_definitions():
    assert Bag(BAGS / "humble").topics[PLAN].definition == ""
    assert_plans_are_whole(messages(BAGS / "humble", PLAN))


@pytest.mark.parametrize(
    ("name", "options"),
    [("humble", []), ("parsed", ["--image-topic", "/sceneparser/overlay/compressed"])],
)
def test_scenes_are_drawn(name, options, tmp_path):
    assert main(["draw", str(BAGS / name), "--overlay", str(tmp_path / "drawn"), *options]) == 0
    assert [Image.open(file).size for file in (tmp_path / "drawn").iterdir()] == [(640, 480)] * 2


@pytest.mark.parametrize("form", FORMS)
def test_an_upgrade_rewrites_our_messages_and_copies_the_rest(form, tmp_path):
    source = shutil.copytree(BAGS, tmp_path / "bags")
    before = contents(source)
    assert upgrade(source / form, tmp_path / "new") == 0
    assert contents(source) == before
    assert topics_and_records(tmp_path / "new") == topics_and_records(source / form)
    with Reader(tmp_path / "new") as reader:
        current = {SCENE: [], PLAN: []}
        for link, _, data in reader.messages():
            if link.topic in current:
                assert link.digest in ("", ros2_types().hash_rihs01(link.msgtype))
                current[link.topic].append(ros2_types().deserialize_cdr(data, link.msgtype))
    assert_scenes_are_whole(current[SCENE])
    if form.startswith("humble"):
        assert_plans_are_whole(current[PLAN])
        assert (tmp_path / "new/new.db3").exists()
        [latched] = topics_and_records(tmp_path / "new")[0]["/tf_static"][2].offered_qos_profiles
        assert latched.durability.name == "TRANSIENT_LOCAL"
    assert upgrade(tmp_path / "new", tmp_path / "again") == 0
    assert_scenes_are_whole(messages(tmp_path / "again", SCENE))


def test_an_upgrade_that_cannot_be_done_says_why_and_leaves_nothing(tmp_path, capfd):
    source = shutil.copytree(BAGS, tmp_path / "bags")
    with closing(sqlite3.connect(source / "humble/humble_0.db3")) as database, database:
        last = "(SELECT max(id) FROM messages)"  # a scene
        database.execute(f"UPDATE messages SET data = substr(data, 1, 300) WHERE id = {last}")
    (source / "old.bag").write_bytes(b"#ROSBAG V2.0\n")
    (source / "junk.mcap").write_bytes(b"junk")
    (source / "empty").mkdir()
    before = contents(tmp_path)
    for bag, out, cause in [
        ("parsed", "humble", "never overwritten"),
        ("parsed", "parsed/new", "inside the bag"),
        ("humble", "new", "Scene is damaged"),
        ("old.bag", "new", "ROS 1"),
        ("junk.mcap", "new", "not a bag"),
        ("empty", "new", "none of our messages"),
        ("absent", "new", "no such file"),
    ]:
        assert upgrade(source / bag, source / out) == 2
        assert cause in capfd.readouterr().err
        assert contents(tmp_path) == before
        assert not (source / "new").exists()


def test_a_later_release_s_field_is_not_dropped_in_silence(tmp_path):
    with Writer(tmp_path / "bag", version=8, storage_plugin=StoragePlugin.MCAP) as writer:
        link = writer.add_connection(
            "/box", "sceneparser/msg/Box3D", msgdef="bool valid\nuint8 mass", rihs01="RIHS01_0"
        )
        writer.write(link, 1, b"\0\1\0\0\1\7")
    with pytest.raises(InputError, match="later release, with mass"):
        messages(tmp_path / "bag", "/box")


@pytest.mark.parametrize("little_endian", [True, False])
@pytest.mark.parametrize("padding", [0, 3])
def test_a_current_message_without_a_definition_keeps_its_codes(little_endian, padding):
    scene = Scene(no_3d="none", no_3d_code="no_depth", dropped=["mug"], dropped_codes=["lost"])
    message = scene_message(make, Frame(None, stamp_ns=1), scene)
    kind = message.__msgtype__
    data = bytearray(ros2_types().serialize_cdr(message, kind, little_endian=little_endian))
    data[data.index(b"ok\0") + 3] = 0xAA  # an alignment byte, which DDS need not clear
    read = read_scene(deserialize_any_version(bytes(data) + b"\xaa" * padding, kind))
    assert read == scene.model_copy(update={"stamp_ns": 1})
