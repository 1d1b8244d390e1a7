"""What must hold for any input. The examples are seeded, in conftest.py."""

import io
from contextlib import suppress
from copy import deepcopy

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from PIL import ExifTags, Image

import sceneparser_ros
from helpers import STANDIN, scenes
from sceneparser_eval.datasets.annotations import as_object
from sceneparser_eval.matching import Rules
from sceneparser_eval.metrics import count_row
from sceneparser_eval.rows import Affordance, Object, Part, Row, Tree
from sceneparser_ros import InputError, Scene, load_planner
from sceneparser_ros.core.camera import Camera
from sceneparser_ros.planning.verbs import INTENTS
from sceneparser_ros.protocol.answers import (
    read_answer,
    read_nodes,
    to_nodes,
    write_answer,
    write_nodes,
)
from sceneparser_ros.protocol.formats import TRIPLETS, from_hierarchy, to_hierarchy
from sceneparser_ros.sensors.images import checked_size, decode_image, read_image

SIZE = (640, 480)
TABLES = [[as_object(item.label()) for item in scene.items] for scene in scenes(20, seed=5)]
tables = st.sampled_from(TABLES)


@given(tables, st.data())
def test_a_damaged_answer_is_read_or_refused(objects, data):
    text = write_answer(objects, SIZE)
    start = data.draw(st.integers(0, len(text)))
    noise = data.draw(st.text('{}[]",:<>0189 nul\\', max_size=6))
    with suppress(InputError):
        for item in read_answer(
            text[:start] + noise + text[start + data.draw(st.integers(0, 400)) :], SIZE
        ):
            assert 0 <= item.bbox[0] < item.bbox[2] <= SIZE[0]
            assert 0 <= item.bbox[1] < item.bbox[3] <= SIZE[1]


def test_half_a_surrogate_pair_in_an_answer_is_refused():
    with pytest.raises(InputError, match="not JSON"):
        read_answer('{"objects": [{"name": "\ud800', SIZE)


def test_an_avif_file_whose_picture_is_missing_is_refused():
    Image.new("RGB", (16, 12)).save(file := io.BytesIO(), "AVIF")
    with pytest.raises(InputError, match="cut off or damaged"):
        decode_image(io.BytesIO(file.getvalue().replace(b"pitm", b"xxxx")))


@given(tables)
def test_flat_triplets_keep_every_chain(objects):
    flat = from_hierarchy(to_nodes(objects, SIZE), TRIPLETS)
    read = read_nodes(write_nodes(flat, TRIPLETS), TRIPLETS)
    nested, _ = to_hierarchy(read, [1.0] * len(read), TRIPLETS)
    assert from_hierarchy(nested, TRIPLETS) == flat
    assert len(flat) == 3 * len(list(Scene(objects=objects).chains()))


@settings(max_examples=6)
@given(st.integers(0, 10**6), st.sampled_from([[], ["mug"], ["knife", "drawer", "ball"]]))
def test_the_decoder_writes_what_plain_greedy_decoding_does(stock, kept_standin, seed, targets):
    rgb = scenes(1, seed)[0].draw()
    assert kept_standin.parse(rgb, targets).texts == stock.parse(rgb, targets).texts


@pytest.fixture(scope="module")
def kept_standin():
    """Whatever it has learned from earlier scenes must not show."""
    return sceneparser_ros.load(STANDIN, device="cpu")


@given(st.integers(1, 8), st.sampled_from(["JPEG", "PNG", "WEBP", "TIFF"]))
def test_every_reader_turns_a_photograph_the_same_way(tmp_path_factory, orientation, kind):
    (exif := Image.Exif())[ExifTags.Base.Orientation] = orientation
    Image.new("RGB", (48, 32)).save(
        path := tmp_path_factory.mktemp("turned") / "a", kind, exif=exif
    )
    upright = (32, 48) if orientation > 4 else (48, 32)
    assert read_image(path).shape[1::-1] == checked_size(path) == upright


@given(st.sampled_from(["JPEG", "PNG", "WEBP", "BMP", "TIFF", "GIF", "AVIF"]), st.data())
def test_a_damaged_image_is_decoded_or_refused(kind, data):
    Image.radial_gradient("L").resize((24, 16)).convert("RGB").save(file := io.BytesIO(), kind)
    content = bytearray(file.getvalue())
    for place in data.draw(st.lists(st.integers(0, min(len(content), 200) - 1), max_size=3)):
        content[place] = data.draw(st.integers(0, 255))
    with suppress(InputError):
        rgb = decode_image(io.BytesIO(content))
        assert (rgb.dtype, rgb.shape[2]) == (np.uint8, 3)


@given(
    st.floats(400, 900),
    st.floats(-0.2, 0.2),
    st.booleans(),
    st.floats(0, 640),
    st.floats(0, 480),
    st.floats(0.1, 9),
)
def test_a_pixel_s_ray_projects_back_onto_it(focal, bend, fisheye, x, y, depth):
    camera = Camera(SIZE, (focal, focal * 1.01), (317, 243), (bend / 2, bend / 20, 0, 0), fisheye)
    point = camera.rays(np.array([[x, y]])) * depth
    assert camera.pixels(point)[0] == pytest.approx((x, y), abs=0.05)


boxes = st.tuples(*[st.integers(0, 6)] * 2, *[st.integers(7, 12)] * 2)
names = st.sampled_from("ab")
points = st.lists(st.builds(Affordance, names, st.just((6.5, 6.5))), max_size=2)
trees = st.lists(
    st.builds(Object, names, boxes, st.lists(st.builds(Part, names, boxes, points), max_size=2)),
    max_size=4,
)


def counts(truth, predicted):
    [found] = count_row(Row(Tree(deepcopy(truth)), Tree(deepcopy(predicted))), Rules())
    return np.reshape(found[:9], (3, 3))  # level by tp, fp, fn


@given(trees, trees)
def test_scoring_counts_every_node_once(truth, predicted):
    tp, fp, fn = counts(truth, predicted).T
    assert (tp + fn == counts(truth, [])[:, 2]).all()
    assert (tp + fp == counts([], predicted)[:, 1]).all()
    assert min(*fp, *fn) >= 0
    assert not counts(truth, truth)[:, 1:].any()


@pytest.fixture(scope="module")
def planner():
    return load_planner()


WORDS = [intent.verbs[0] for intent in INTENTS.values()]
OTHERS = "a it its one mug knife blade drawer handle left and then , . ? in on by with what both"
WORDS += ["the"] * 3 + OTHERS.split()


@settings(max_examples=300)
@given(tables, st.lists(st.sampled_from(WORDS), min_size=1, max_size=12))
def test_any_task_gives_steps_from_the_scene_that_spare_blades_and_what_is_forbidden(
    planner, objects, words
):
    scene, spared = Scene(objects=objects), objects[0].name
    plan = planner.plan(f"{' '.join(words)}. Do not touch the {spared}.", scene)
    chains = {(item.id, part.part_name, a.action, a.point) for item, part, a in scene.chains()}
    for step in plan.steps:
        assert step.object != spared
        assert (step.role, step.part) != ("gripper", "blade")
        assert (step.object_id, step.part, step.action, step.point) in chains or (
            step.role,
            step.point,
        ) == ("destination", None)
    assert bool(plan.steps) != bool(plan.reason)
