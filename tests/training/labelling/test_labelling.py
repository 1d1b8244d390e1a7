import json
import os
import subprocess
import sys

import cv2
import numpy as np
import pytest
import torch
import transformers
from PIL import ExifTags, Image
from skimage.data import coffee

from chat_server import completion
from helpers import ROOT, free_port, inside, json_lines
from sceneparser_ros.models.grounding_dino import GroundingDino
from sceneparser_ros.models.hub import fetch
from sceneparser_ros.models.networks.minilm import MINILM
from sceneparser_ros.models.sam3 import Sam3
from sceneparser_ros.parsers.builtin.manifest import SHIPPED, read_manifest
from sceneparser_training.cli import main
from sceneparser_training.labelling.roles import Cutout, Phrase

CPU = torch.device("cpu")
OWN = "training.stand_ins"
USES = [
    {"action": "Grip", "region": "the curved grip", "part": "handles"},  # bound by its words
    {"action": "hold", "region": "the smooth wall", "part": None},  # by its place
    {"action": "tap", "region": "the corner", "part": None},  # on no part
    {"action": "wipe", "region": "the smooth wall", "part": "handle"},  # not where it says
]


def propose(request):
    asked = request["response_format"]["json_schema"]["name"]
    replies = {
        "objects": {"objects": [{"name": n, "expression": f"the {n}"} for n in ("Mug", "cat")]},
        "parts": {"parts": ["Handle", "body", "saucer", "lid"]},
        "uses": {"affordances": USES},
    }
    return completion(f"Here you are:\n```json\n{json.dumps(replies[asked])}\n```")


@pytest.fixture
def pictures(tmp_path):
    (tmp_path / "in").mkdir()
    for n in range(3):
        Image.new("RGB", (400, 400), (n * 60, 0, 0)).save(tmp_path / f"in/{n}.png")
    return tmp_path / "in"


def command(inputs, out, server):
    models = [
        "--grounder",
        f"{OWN}:Boxes",
        "--grounder",
        f"{OWN}:Boxes@0.3=5",
        "--segmenter",
        f"{OWN}:Masks",
    ]
    return ["label", str(inputs), "--out", str(out), "--proposer", server.url, *models]


def test_the_stages_make_one_checked_tree(pictures, tmp_path, server):
    server.replies, out = [propose], tmp_path / "out/labels.jsonl"
    assert main(command(pictures, out, server)) == 0
    line = json_lines(out.read_text())[0]
    assert (line["image_path"], line["labelled_by"]) == ("../in/0.png", "model")
    faint, mug = line["objects"]  # only the second grounder's threshold lets the faint one by
    assert (faint["object_bbox"], mug["object_bbox"]) == ([0, 0, 50, 50], [100, 100, 300, 300])
    actions = {
        part["part_name"]: [a["action"] for a in part["affordances"]] for part in mug["parts"]
    }
    assert actions == {"handle": ["grasp"], "body": ["grasp"]}
    for affordance in (a for part in mug["parts"] for a in part["affordances"]):
        mask = np.asarray(Image.open(out.parent / affordance["mask_path"]))
        assert all(mask[int(y), int(x)] for x, y in affordance["sampled_points"])
    removed = json.loads((tmp_path / "out/labels.files/report.json").read_bytes())["removed"]
    once_an_image = [
        *(
            "object: duplicate",
            "object: under its grounder's threshold",
            "object: proposed, but not found",
        ),
        *(
            "part: duplicate",
            "part: outside its object",
            "affordance: on no part",
            "affordance: outside its part",
        ),
    ]
    assert {reason: removed[reason] for reason in once_an_image} == dict.fromkeys(once_an_image, 3)
    assert Image.open(tmp_path / "out/labels.files/sheet-01.jpg").width == 3 * 480
    assert (
        main(
            [
                "curriculum",
                "paper",
                "--model",
                str(ROOT / "tests/data/standin"),
                "--annotations",
                str(out),
                "--check",
            ]
        )
        == 0
    )


def test_it_resumes_and_never_asks_twice(pictures, tmp_path, server, capfd):
    out = tmp_path / "labels.jsonl"
    server.replies = [*[propose] * 6, (401, b"no credit")]
    assert main(command(pictures, out, server)) == 2
    assert "Nothing is lost" in capfd.readouterr().err
    assert not out.exists()
    server.requests.pop()
    server.replies = [propose]
    assert main(command(pictures, out, server)) == 0
    assert len({json.dumps(request) for request in server.requests}) == len(server.requests) == 12
    assert main(command(pictures, out, server)) == 2  # it may have been corrected since
    assert (
        main([*command(pictures, out, server), "--overwrite", "--grounder", f"{OWN}:Boxes@0.99"])
        == 0
    )
    assert len(server.requests) == 12


def test_nonsense_or_a_broken_file_leaves_that_image_out(pictures, tmp_path, server):
    (pictures / "3.png").write_bytes(b"not a picture")
    server.replies = [completion("A red square."), propose]
    assert main(command(pictures, tmp_path / "labels.jsonl", server)) == 1
    assert [line["image_path"] for line in json_lines((tmp_path / "labels.jsonl").read_text())] == [
        "in/1.png",
        "in/2.png",
    ]


def test_a_refusal_leaves_that_image_out_and_the_rest_go_on(pictures, tmp_path, server):
    server.replies = [completion(None, "content_filter"), propose]
    assert main(command(pictures, tmp_path / "labels.jsonl", server)) == 1
    assert len(json_lines((tmp_path / "labels.jsonl").read_text())) == 2


def test_the_names_file_is_never_overwritten(pictures, tmp_path, server, capfd):
    (names := tmp_path / "names.yaml").write_text("objects: {mug: {handle: grasp}}")
    server.replies = [propose]
    assert main([*command(pictures, names, server), "--names", str(names), "--overwrite"]) == 2
    assert "is an input" in capfd.readouterr().err


def test_a_turned_photograph_is_labelled_upright(tmp_path, server):
    (exif := Image.Exif())[ExifTags.Base.Orientation] = 6
    Image.new("RGB", (480, 640)).save(tmp_path / "a.jpg", exif=exif)
    server.replies = [propose]
    assert main(command(tmp_path / "a.jpg", tmp_path / "l.jsonl", server)) == 0
    assert {Image.open(mask).size for mask in tmp_path.glob("l.files/masks/*")} == {(640, 480)}


def test_two_processes_label_a_video_as_one_does(tmp_path, server):
    video = cv2.VideoWriter(
        str(tmp_path / "a.avi"), cv2.VideoWriter.fourcc(*"MJPG"), 10, (400, 400)
    )
    for n in range(5):
        video.write(np.full((400, 400, 3), 40 * n, np.uint8))
    video.release()
    server.replies = [propose]
    torchrun = [
        sys.executable,
        "-m",
        "torch.distributed.run",
        "--nproc-per-node=2",
        "--master-addr=127.0.0.1",
        f"--master-port={free_port()}",
    ]
    paths = os.pathsep.join([str(ROOT / "tests"), os.environ.get("PYTHONPATH", "")])
    subprocess.run(
        [
            *torchrun,
            "-m",
            "sceneparser_training",
            *command(tmp_path / "a.avi", tmp_path / "two/l.jsonl", server),
        ],
        env=os.environ | {"GLOO_SOCKET_IFNAME": "lo", "PYTHONPATH": paths},
        check=True,
    )
    assert len(server.requests) == 5 * 4
    assert main(command(tmp_path / "a.avi", tmp_path / "one/l.jsonl", server)) == 0
    assert (tmp_path / "one/l.jsonl").read_text() == (tmp_path / "two/l.jsonl").read_text()
    lines = json_lines((tmp_path / "two/l.jsonl").read_text())
    assert [line["stamp_ns"] for line in lines] == [n * 10**8 for n in range(5)]
    assert all((tmp_path / "two" / line["image_path"]).is_file() for line in lines)


def test_the_default_models_label_a_name_that_the_parser_does_not_know(tmp_path):
    Image.fromarray(coffee()).save(tmp_path / "a.png")
    (tmp_path / "names.yaml").write_text("objects:\n  espresso cup: {handle: hold}\n  hammer:\n")
    out = tmp_path / "labels.jsonl"
    assert (
        main(
            [
                "label",
                str(tmp_path / "a.png"),
                "--names",
                str(tmp_path / "names.yaml"),
                "--out",
                str(out),
            ]
        )
        == 0
    )
    [cup] = json.loads(out.read_bytes())["objects"]
    [[grasp]] = [part["affordances"] for part in cup["parts"]]
    assert (cup["phrase"], grasp["action"]) == ("espresso cup", "grasp")
    assert inside(grasp["sampled_points"][0], (190, 228, 255, 305))


def test_a_part_that_one_object_has_can_be_lent_to_another():
    head = read_manifest(SHIPPED).lent("stem", "lift")
    assert (head.object, head.actions) == ("wine glass", ["lift"])


def test_rex_omni_grounds_through_a_server_once(pictures, tmp_path, server):
    found = (
        "<|object_ref_start|>the Mug<|object_ref_end|><|box_start|><250><250><749><749><|box_end|>"
    )
    server.replies = [
        lambda request: propose(request) if "response_format" in request else completion(found)
    ]
    arguments = [
        "label",
        str(pictures / "0.png"),
        "--out",
        str(tmp_path / "l.jsonl"),
        "--overwrite",
    ]
    arguments += ["--proposer", server.url, "--grounder", f"rex-omni={server.url}"]
    for threshold in (0.5, 0.6):
        assert main([*arguments, "--segmenter", f"{OWN}:Masks@{threshold}"]) == 0
        assert len(server.requests) == 4
    [mug] = json.loads((tmp_path / "l.jsonl").read_bytes())["objects"]
    assert (mug["phrase"], mug["object_bbox"]) == (
        "mug",
        pytest.approx([100, 100, 300, 300], abs=0.5),
    )


def saved(model, folder):
    """A tiny model of the real class with random weights, and any real tokenizer."""
    model.save_pretrained(folder)
    transformers.AutoTokenizer.from_pretrained(fetch(*MINILM)).save_pretrained(folder)
    return str(folder)


def test_grounding_dino_s_boxes_are_those_of_its_own_processor(tmp_path):
    torch.manual_seed(0)
    narrow = {
        "hidden_size": 32,
        "intermediate_size": 32,
        "num_hidden_layers": 1,
        "num_attention_heads": 2,
    }
    swin = transformers.SwinConfig(
        embed_dim=8, depths=[1] * 4, num_heads=[1] * 4, out_indices=[2, 3, 4]
    )
    layers = {
        f"{side}_{key}": n
        for side in ("encoder", "decoder")
        for key, n in (("layers", 2), ("ffn_dim", 32))
    }
    config = transformers.GroundingDinoConfig(
        backbone_config=swin,
        text_config=narrow,
        d_model=32,
        num_queries=6,
        max_text_len=16,
        **layers,
    )
    folder = saved(transformers.GroundingDinoForObjectDetection(config), tmp_path)
    transformers.GroundingDinoImageProcessorPil(
        size={"shortest_edge": 128, "longest_edge": 256}
    ).save_pretrained(folder)
    ours, image = GroundingDino(folder, CPU), Image.fromarray(coffee())
    found = ours.ground(image, [Phrase(name="mug", expression="The white mug")])

    processor = transformers.GroundingDinoProcessor(ours._images, ours._tokenizer)
    output = ours._model(
        **processor(images=image, text=[["mug", "the white mug"]], return_tensors="pt")
    )
    [stock] = processor.post_process_grounded_object_detection(
        output, threshold=0.05, target_sizes=[(400, 600)]
    )
    boxes = stock["boxes"].clamp(torch.zeros(4), torch.tensor([600.0, 400] * 2))
    assert found
    assert all(
        name == "mug" and (boxes - torch.tensor(box)).abs().amax(1).min() < 0.01
        for name, _, box in found
    )
    many = [
        Phrase(name=f"thing {n}", expression="") for n in range(20)
    ]  # more than it reads at once
    assert len(ours.ground(image, many)) > 6


def test_sam3_grounds_and_segments(tmp_path):
    torch.manual_seed(0)
    small = {"hidden_size": 32, "intermediate_size": 32, "num_attention_heads": 2}
    vit = small | {
        "model_type": "sam3_vit_model",
        "num_hidden_layers": 2,
        "image_size": 112,
        "pretrain_image_size": 112,
        "window_size": 4,
        "global_attn_indexes": [1],
    }
    config = transformers.Sam3Config(
        vision_config={"backbone_config": vit, "fpn_hidden_size": 32},
        text_config=small
        | {"num_hidden_layers": 1, "vocab_size": 30522, "max_position_embeddings": 32},
        geometry_encoder_config=small | {"num_layers": 1},
        detr_encoder_config=small | {"num_layers": 1},
        detr_decoder_config=small | {"num_layers": 1, "num_queries": 3},
        mask_decoder_config={"hidden_size": 32, "num_attention_heads": 2},
    )
    ours, image = (
        Sam3(saved(transformers.Sam3Model(config), tmp_path), CPU),
        Image.fromarray(coffee()),
    )
    found = ours.ground(image, [Phrase(name="mug", expression="the white mug")])
    assert [name for name, *_ in found] == ["mug"] * 6
    assert all(0 <= x1 <= x2 <= 600 and 0 <= y1 <= y2 <= 400 for *_, (x1, y1, x2, y2) in found)
    cutout = Cutout(image, "mug", (171, 20, 411, 286))
    segments = ours.segment(cutout, ["handle"])
    assert [(s.description, s.mask.shape[::-1]) for s in segments] == [
        ("handle", cutout.picture.size)
    ] * 3
