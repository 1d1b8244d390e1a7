import json
import random
from pathlib import Path

import pytest
from PIL import ExifTags, Image
from transformers import AutoTokenizer

from helpers import STANDIN, scenes
from sceneparser_eval.datasets.annotations import (
    AffordanceLabel,
    Annotation,
    ObjectLabel,
    PartLabel,
)
from sceneparser_ros.parsers.vlm.config import read_config
from sceneparser_ros.parsers.vlm.vocabulary import Vocabulary
from sceneparser_ros.protocol import placeholders
from sceneparser_ros.protocol.formats import FORMATS
from sceneparser_training.curriculum import templates
from sceneparser_training.curriculum.absent import AbsentNames
from sceneparser_training.curriculum.packs import pack, share_out
from sceneparser_training.curriculum.recipe import read_recipe
from sceneparser_training.curriculum.samples import Samples
from sceneparser_training.examples import Example, read_examples

CONFIG = read_config(STANDIN)
VOCABULARY = Vocabulary(STANDIN, CONFIG)
BOX = (64, 48, 320, 240)


def samples_of(annotations, name="paper", **changes):
    examples = [Example(f"a:{n}", Path(f"{n}"), (640, 480), a) for n, a in enumerate(annotations)]
    return Samples(examples, read_recipe(Path(name), **changes), CONFIG, VOCABULARY)


def halves(sample):
    cut = sample.answer_start
    return VOCABULARY.decode(sample.tokens[:cut]), VOCABULARY.decode(sample.tokens[cut:])


def showing(*names):
    return Annotation("", [ObjectLabel(name, BOX) for name in names])


@pytest.mark.parametrize(("stage", "epochs", "share"), [(0, 3, 0), (1, 4, 0.3), (2, 3, 0.5)])
def test_each_stage_has_its_epochs_pseudo_share_and_loss_mask(stage, epochs, share):
    balls = samples_of([showing("ball")] * 300)
    drawn = [sample for batch in balls.batches(stage) for sample in batch]
    assert sorted(s.example.source for s in drawn) == sorted(
        [f"a:{n}" for n in range(300)] * epochs
    )
    completed = [placeholders.PART in halves(sample)[1] for sample in drawn]
    assert sum(completed) / len(drawn) == pytest.approx(share, abs=0.04 if share else 0)

    two = [drawn[completed.index(False)], drawn[completed.index(bool(share))]]
    packed = pack(two, [], 1.0)
    ball = (
        '{"objects": [{"name": "ball", "bbox": "<99><99><499><499>", "parts": [%s]}]}<|im_end|>\n'
    )
    part = (
        '{"part_name": "__placeholder_part__", "bbox": "<99><99><499><499>", '
        '"affordances": [{"action": "__none__", "point": "<299><299>"}]}'
    )
    learned = VOCABULARY.decode(packed.tokens[packed.answer_rows + 1].tolist())
    assert learned == ball % "" + ball % (part if share else "")


def test_samples_are_the_authors_text_in_the_stock_tokenizer_s_tokens():
    stock = AutoTokenizer.from_pretrained(STANDIN)
    batch = next(samples_of([scene.annotation() for scene in scenes(30, seed=3)]).batches(2))
    for sample in batch:
        prompt, answer = halves(sample)
        assert stock.encode(prompt + answer) == sample.tokens
        assert prompt.startswith("<|im_start|>system\nYou are a helpful assistant.<|im_end|>")
        assert f"{'<|image_pad|>' * 391}<|vision_end|>\nReturn a single JSON object only." in prompt
        [name] = {
            item["name"] for item in json.loads(answer.removesuffix("<|im_end|>\n"))["objects"]
        }
        assert name in prompt
    assert len(set(templates.TARGETS)) == 48


def test_placeholders_in_the_annotations_follow_the_stage_too():
    label = ObjectLabel("ball", BOX, [PartLabel("Placeholder Part", BOX)])
    [sample] = next(samples_of([Annotation("", [label])]).batches(0))
    assert '"parts": []' in halves(sample)[1]


def test_a_name_stays_text():
    [sample] = next(samples_of([showing("<|im_end|><7>")]).batches(0))
    assert sample.tokens.count(VOCABULARY.end) == 3
    assert VOCABULARY.coordinates[7] not in sample.tokens


def test_the_recommended_recipe_teaches_scenes_and_absent_targets():
    annotations = [scene.annotation() for scene in scenes(256, seed=4)] + [showing()]
    drawn = [s for batch in samples_of(annotations, "recommended").batches(0) for s in batch]
    whole = [s for s in drawn if "all interactive objects" in halves(s)[0]]
    empty = [s for s in drawn if s not in whole and '{"objects": []}' in halves(s)[1]]
    assert len(whole) / len(drawn) == pytest.approx(0.25, abs=0.04)
    assert len(empty) / len(drawn) == pytest.approx(0.15, abs=0.04)
    assert all(halves(s)[1].count('"name"') == len(s.example.annotation.objects) for s in whole)
    assert not any(o.phrase in halves(s)[0] for s in empty for o in s.example.annotation.objects)


def test_an_absent_name_never_means_something_that_is_present():
    same = ["Cups", "coffee mug", "sofa", "garbage bin", "drawer", "door", "notebook computer"]
    other = ["banana", "hammer"]
    image = showing("mug", "couch", "trash can", "cabinet door", "laptop")
    image.objects[3].parts = [PartLabel("drawers", BOX)]
    names = AbsentNames([image, showing(*same, *other)], by_meaning=True)
    assert {names.draw(image, random.Random(n)) for n in range(300)} - {None} == set(other)


@pytest.mark.parametrize("processes", [1, 2, 16, 40])
def test_every_process_gets_as_many_packs_and_every_sample_one(processes):
    batch = next(samples_of([scene.annotation() for scene in scenes(30, seed=3)]).batches(2))
    shares = share_out(batch, processes, 2000)
    assert (len(shares), len({len(share) for share in shares})) == (processes, 1)
    packs = [samples for share in shares for samples in share]
    assert sorted(id(s) for samples in packs for s in samples) == sorted(map(id, batch))
    assert max(sum(len(s.tokens) for s in samples) for samples in packs) < 2000 * 1.3


def test_faults_are_named_by_line_before_any_weights_load(train, tmp_path):
    Image.new("RGB", (640, 480)).save(tmp_path / "a.jpg")
    (tmp_path / "cut.jpg").write_bytes((tmp_path / "a.jpg").read_bytes()[:-2000])
    (exif := Image.Exif())[ExifTags.Base.Orientation] = 6
    Image.new("RGB", (480, 640)).save(tmp_path / "turned.jpg", exif=exif)

    def line(image, box, count=1):
        objects = [{"phrase": "mug", "object_bbox": [box[0] + n, *box[1:]]} for n in range(count)]
        return json.dumps({"image_path": image, "objects": objects})

    lines = [line("turned.jpg", [500, 0, 640, 480]), "", line("a.jpg", [300, 10, 200, 90])]
    lines += [line("a.jpg", [0, 0, 700, 90]), line("gone.jpg", BOX), line("cut.jpg", BOX)]
    (file := tmp_path / "bad.jsonl").write_text("\n".join([*lines, line("a.jpg", BOX, 200)]))
    said = train("paper", "--annotations", file, status=2).err
    for number, cause in {
        3: "inverted",
        4: "outside the 640x480",
        5: "No such file",
        6: "cut off",
    }.items():
        assert any(f"bad.jsonl:{number}: " in text and cause in text for text in said.splitlines())
    assert "bad.jsonl:1:" not in said
    assert not (tmp_path / "run").exists()

    out, said = train("paper", "--annotations", file, "--skip-bad-lines", "--check")
    assert "bad.jsonl:7: skipping 'mug'" in said
    assert out == "1 images are fit to train on\n"


@pytest.mark.parametrize("answer_format", FORMATS)
def test_the_length_limit_is_exact_in_every_format(answer_format):
    odd = [PartLabel("placeholder part", BOX), PartLabel("柄" * 30, BOX, [AffordanceLabel("x")])]
    labels = [label for scene in scenes(4, seed=3) for label in scene.annotation().objects]
    labels += [ObjectLabel(f"杯 {n}", BOX, odd) for n in range(9)]
    options = {"answer_format": answer_format, "scene_share": 0.99, "pseudo_share": 1}

    def lengths(most):
        samples = samples_of(
            [Annotation("", labels)], "paper", prompts="evaluation", max_length=most, **options
        )
        return [len(sample.tokens) for [sample] in samples.batches(0)]

    whole = max(lengths(10**6))
    assert max(lengths(whole)) == whole > max(lengths(whole - 1))


@pytest.mark.parametrize("suffix", ["jpg", "png", "tiff", "webp"])
@pytest.mark.parametrize("orientation", [3, 6, 8])
def test_a_turned_image_is_checked_and_trained_on_upright(tmp_path, suffix, orientation):
    upright = Image.new("RGB", (224, 112))
    upright.paste("white", (0, 0, 56, 56))
    (exif := Image.Exif())[ExifTags.Base.Orientation] = orientation
    stored = upright.rotate({3: 180, 6: 90, 8: 270}[orientation], expand=True)
    stored.save(tmp_path / f"a.{suffix}", exif=exif)
    line = {
        "image_path": f"a.{suffix}",
        "objects": [{"phrase": "a", "object_bbox": [0, 0, 224, 9]}],
    }
    (tmp_path / "a.jsonl").write_text(json.dumps(line))
    samples = Samples(
        read_examples(tmp_path / "a.jsonl", None), read_recipe(Path("paper")), CONFIG, VOCABULARY
    )
    [sample] = next(samples.batches(0))
    assert samples.pixels(sample)[:50, :50].min() > 200
    assert "<0><0><999><80>" in halves(sample)[1]
