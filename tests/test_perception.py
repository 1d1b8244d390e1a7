"""The Python front end, on arrays."""

import re

import numpy as np
import pytest

from helpers import ROOT, STANDIN, inside, scene_with
from robot.world import pose, standing
from sceneparser_ros import Frame, InputError, Perception

TABLE = scene_with("mug", "drawer", room_to_sway=True)
RGB, METRES = TABLE.draw(), standing(TABLE) / 1000
K = [[600, 0, 319.5], [0, 600, 239.5], [0, 0, 1]]
LOOKING_AHEAD = pose((1, 2, 3), (-90, 0, -90))


@pytest.fixture(scope="module")
def perception():
    return Perception(STANDIN, device="cpu")


def on_ray(point):
    return np.array([(point[0] - 320) / 600, (point[1] - 240) / 600, 1]) * 0.8


def test_an_array_alone_gives_a_2d_scene(perception):
    scene = perception.parse(RGB, "mug")
    [mug] = scene.objects
    assert (mug.name, mug.id, mug.box3d, scene.frame_id) == ("mug", None, None, None)


@pytest.mark.parametrize("none", [0, np.nan, np.inf])
def test_depth_gives_positions_in_the_camera_s_frame(perception, none):
    metres = METRES.copy()
    metres[::2, ::2] = none
    scene = perception.parse(Frame.from_arrays(RGB, depth=metres, intrinsics=K), ["mug"])
    hold = next(scene.chains())[2]
    assert scene.frame_id == "camera"
    assert hold.position == pytest.approx(on_ray(hold.point), abs=1e-4)


def test_a_plan_is_in_the_pose_s_frame(perception):
    frame = Frame.from_arrays(RGB, METRES, K, LOOKING_AHEAD)
    plan = perception.plan(frame, "open the drawer")
    [step] = plan.steps
    right, down, ahead = on_ray(step.point)
    assert (plan.status, plan.frame_id, step.action) == ("ok", "world", "pull")
    assert step.position == pytest.approx([1 + ahead, 2 - right, 3 - down], abs=1e-4)
    assert perception.plan(frame, "pick up the kettle").status == "refused"


def test_the_pose_turns_an_upside_down_camera_upright(perception):
    rolled = LOOKING_AHEAD @ pose(degrees=(0, 0, 180))
    upright = perception.parse(Frame.from_arrays(RGB, METRES, K, LOOKING_AHEAD))
    turned = perception.parse(Frame.from_arrays(RGB[::-1, ::-1], METRES[::-1, ::-1], K, rolled))
    positions = [[a.position for _, _, a in scene.chains()] for scene in (upright, turned)]
    assert len(positions[0]) > 2
    assert np.allclose(*positions, atol=1e-3)


def test_each_stream_keeps_its_own_ids(perception):
    ids = {"head": set(), "wrist": set()}
    for number in range(3):
        for stream, table in (("head", TABLE.swayed(number)), ("wrist", TABLE.swayed(-number))):
            frame = Frame.from_arrays(table.draw(), stream=stream, stamp_ns=number * 33_000_000)
            ids[stream].add(perception.parse(frame, ["mug"]).objects[0].id)
    assert [len(found) for found in ids.values()] == [1, 1]
    assert len(ids["head"] | ids["wrist"] | {None}) == 3
    [step] = perception.plan(frame, "pick up the mug").steps
    assert {step.object_id} == ids["wrist"]
    assert any(inside(step.point, item.box) for item in table.items if item.name == "mug")


def test_any_setting_is_a_keyword(perception):
    frame = Frame.from_arrays(RGB, METRES * 1000, K)
    assert perception.parse(frame, ["mug"]).no_3d_code == "depth_units"
    scaled = Perception(perception.pipeline.parser, depth_scale=0.001).parse(frame, ["mug"])
    assert next(scaled.chains())[2].position[2] == pytest.approx(0.8)
    with pytest.raises(InputError, match="did you mean min_score"):
        Perception(STANDIN, minscore=1)


@pytest.mark.parametrize(
    ("fault", "cause"),
    [
        ({"rgb": RGB / 255}, "uint8 RGB"),
        ({"depth": standing(TABLE)}, "float metres, not uint16"),
        ({"depth": METRES[::2, ::2]}, "320x240, but the colour image 640x480"),
        ({"depth": np.dstack([METRES] * 3)}, "shape"),
        ({"intrinsics": None}, "needs the camera's intrinsics"),
        ({"intrinsics": [600, 600, 320, 240]}, "3x3"),
        ({"intrinsics": "K"}, "matrix of numbers"),
        ({"intrinsics": np.transpose(K)}, "transposed"),
        ({"intrinsics": np.eye(3)}, "focal lengths in pixels"),
        ({"intrinsics": np.multiply(K, [[2], [2], [1]])}, "another resolution"),
        ({"intrinsics": np.multiply(K, np.nan)}, "NaN"),
        ({"pose": LOOKING_AHEAD.T}, "transposed"),
        ({"pose": np.diag([1, 1, -1, 1])}, "mirror"),
        ({"pose": np.eye(3)}, "4x4"),
        ({"stamp_ns": 1.5}, "nanoseconds"),
    ],
)
def test_bad_arrays_are_named(fault, cause):
    with pytest.raises(InputError, match=cause):
        Frame.from_arrays(**{"rgb": RGB, "depth": METRES, "intrinsics": K} | fault)


def test_the_reference_s_examples_run(tmp_path, monkeypatch):
    from PIL import Image

    monkeypatch.chdir(tmp_path)
    Image.fromarray(RGB).save("photo.jpg", quality=98)
    names = {"rgb": RGB, "metres": METRES, "K": K, "T": LOOKING_AHEAD}
    for code in re.findall(r"```python\n(.*?)```", (ROOT / "docs/python.md").read_text(), re.S):
        exec(code.replace('"builtin"', repr(str(STANDIN))), names)
    assert names["plan"].steps[0].position
    assert names["scene"].objects


def test_the_manual_s_stage_keeps_what_is_within_reach():
    section = (ROOT / "docs/extending.md").read_text().split("## Adding a stage")[1]
    [code] = re.findall(r"```python\n(.*?)```", section, re.S)
    exec(code.replace('"builtin"', repr(str(STANDIN))), names := {})
    frames = (Frame.from_arrays(RGB, METRES * scale, K) for scale in (0.7, 1.5))
    near, far = (names["perception"].parse(frame).objects for frame in frames)
    assert (len(near), far) == (len(TABLE.items), [])
