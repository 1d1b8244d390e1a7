import hashlib
import json
import os
import shutil
import signal
import subprocess
import sys
import time
from pathlib import Path
from unittest.mock import Mock

import msgspec
import pytest
import torch
import transformers
from safetensors.torch import load_file
from tensorboard.backend.event_processing.event_accumulator import EventAccumulator

import sceneparser_ros
from helpers import STANDIN, UNAIDED, altered_standin, free_port, scene_with
from sceneparser_eval.distributed import ALONE
from sceneparser_eval.speed.peers import Transformers
from sceneparser_eval.standin.tabletop import write_tabletops
from sceneparser_eval.standin.widen import Size, widen
from sceneparser_ros import InputError
from sceneparser_ros.parsers.vlm.weights import classic_name
from sceneparser_training import examples
from sceneparser_training.cli import main
from sceneparser_training.curriculum.optimisers import Local
from sceneparser_training.curriculum.recipe import read_recipe
from sceneparser_training.curriculum.run import Run
from sceneparser_training.curriculum.speed import stock_inputs
from sceneparser_training.devices import lend_to_deepspeed
from sceneparser_training.examples import read_examples

CPU = torch.device("cpu")
# Ten images in threes: the last step has fewer samples than there are processes.
BRIEF = ["max_steps=4", "batch_size=3", "pass_tokens=150", "checkpoint_steps=2"]


def weights(folder):
    tensors = load_file(folder / "model.safetensors")
    return {classic_name(name): tensor.float() for name, tensor in tensors.items()}


def distance(a, b):
    assert a.keys() == b.keys()
    return float(torch.stack([(a[name] - b[name]).norm() for name in a]).norm())


def flags(annotations, out):
    given = ["--model", STANDIN, "--annotations", annotations, "--out", out, "--device", "cpu"]
    return ["curriculum", "paper", *map(str, given), *(f"--set={value}" for value in BRIEF)]


def start_two(annotations, out):
    """As torchrun starts them, but as our own children, so that a test can kill them."""
    port = str(free_port())
    shared = {"WORLD_SIZE": "2", "MASTER_ADDR": "127.0.0.1", "MASTER_PORT": port, **ONE_MACHINE}
    command = [sys.executable, "-m", "sceneparser_training", *flags(annotations, out)]
    return [
        subprocess.Popen(command, env=os.environ | shared | {"RANK": n, "LOCAL_RANK": n})
        for n in "01"
    ]


ONE_MACHINE = {
    "GLOO_SOCKET_IFNAME": "lo",
    "OMP_NUM_THREADS": "1",
    "PATH": f"{Path(sys.executable).parent}:{os.environ['PATH']}",  # DeepSpeed calls ninja
}


@pytest.fixture(scope="module")
def alone(annotations, tmp_path_factory):
    out = tmp_path_factory.mktemp("alone")
    assert main(flags(annotations, out)) == 0
    return out


@pytest.fixture(scope="module")
def together(annotations, tmp_path_factory):
    out = tmp_path_factory.mktemp("together")
    printed = torchrun("-m", "sceneparser_training", *flags(annotations, out))
    assert printed == b""  # or DeepSpeed's remarks would spoil `ablations --json`
    return out


def torchrun(*arguments):
    command = [sys.executable, "-m", "torch.distributed.run", "--nproc-per-node=2"]
    command += ["--master-addr=127.0.0.1", f"--master-port={free_port()}", *arguments]
    return subprocess.check_output(command, env=os.environ | ONE_MACHINE, timeout=400)


@pytest.fixture(scope="module")
def probed(annotations, tmp_path_factory):
    folder = tmp_path_factory.mktemp("probed")
    (folder / "bad.jsonl").write_text('{"image_path": "a", "objects": []}\n{"objects": []}')
    script = Path(__file__).with_name("two_processes.py")
    torchrun(script, annotations, folder / "bad.jsonl", folder / "out.json")
    return json.loads((folder / "out.json").read_bytes())


def test_processes_share_the_checks_and_their_errors(probed, annotations):
    found = [[str(e.image), list(e.size)] for e in read_examples(annotations, None)]
    for rank, result in enumerate(probed):
        assert result["found"] == found
        assert result["decoded"] == sorted(image for image, _ in found[rank::2])
        assert "bad.jsonl:2: Object missing required field `image_path`" in result["error"]


def test_deepspeed_sums_bfloat16_passes_in_float32(probed):
    # Two processes, 260 each, for 625 weights.
    assert [result["norm"] for result in probed] == pytest.approx([2 * 260 * 25] * 2, rel=1e-5)


def test_deepspeed_s_own_choice_of_gpu_is_not_contradicted(monkeypatch):
    monkeypatch.setenv("LOCAL_RANK", "1")
    lend_to_deepspeed(torch.device("cuda:1"))
    with pytest.raises(InputError, match="must train on cuda:1, not cuda:0"):
        lend_to_deepspeed(torch.device("cuda:0"))


def test_stored_runs_keep_their_annotations_digest(alone, annotations):
    content = [(e.size, e.annotation.objects) for e in read_examples(annotations, None)]
    digest = hashlib.sha256(msgspec.json.encode(content)).hexdigest()
    assert json.loads((alone / "run.json").read_bytes())["annotations"] == digest


def test_an_interrupted_overwrite_leaves_no_half_model(alone, annotations, tmp_path, monkeypatch):
    shutil.copytree(alone / "final", tmp_path / "final")

    def interrupted(folder, ignore_errors=False):
        if (Path(folder) / "model.safetensors").exists():
            (folder / "model.safetensors").unlink()
            raise KeyboardInterrupt

    monkeypatch.setattr("sceneparser_training.curriculum.folder.shutil", Mock(rmtree=interrupted))
    assert main([*flags(annotations, tmp_path), "--overwrite"]) == 130
    assert [path.suffix for path in tmp_path.iterdir()] == [".partial"]


def test_annotations_in_the_run_s_folder_are_not_deleted(train, annotations, tmp_path):
    (tmp_path / "run/logs").mkdir(parents=True)
    inside = shutil.copy(annotations, tmp_path / "run/logs")
    given = "--annotations", inside, "--root", annotations.parent, "--overwrite"
    assert "holds the annotations" in train("paper", *given, status=2).err


def test_one_process_trains_as_stock_transformers_would(alone, annotations):
    recipe = read_recipe(Path("paper"), BRIEF, model=str(STANDIN), annotations=annotations)
    samples = Run(recipe, ALONE, CPU).samples
    kind = transformers.Qwen2_5_VLForConditionalGeneration
    model = kind.from_pretrained(STANDIN, dtype=torch.float32)
    for number, (main_rate, vision_rate) in enumerate([(2e-5, 2e-6), (1e-5, 1e-6), (6e-6, 6e-7)]):
        groups = [
            {
                "params": [p],
                "lr": vision_rate if "visual" in name and "merger" not in name else main_rate,
                "weight_decay": 0
                if any(word in name for word in ("norm", "ln_q", "bias"))
                else 0.01,
            }
            for name, p in model.named_parameters()
        ]
        adamw = torch.optim.AdamW(groups)
        cosine = transformers.get_cosine_schedule_with_warmup(adamw, 1, 4)
        for batch in samples.batches(number):
            model(**stock_inputs(batch, [*map(samples.pixels, batch)], STANDIN)).loss.backward()
            torch.nn.utils.clip_grad_norm_(model.parameters(), 1.0)
            adamw.step()
            cosine.step()
            adamw.zero_grad()
        stock = {classic_name(name): p.detach() for name, p in model.named_parameters()}
        ours = weights(alone / ("stage-1", "stage-2", "final")[number])
        for tower in ("visual.blocks", "visual.merger", "model."):
            a, b, start = (
                {n: w[n] for n in w if n.startswith(tower)} for w in (ours, stock, weights(STANDIN))
            )
            assert distance(a, b) < 0.01 * distance(b, start)


def test_two_deepspeed_processes_match_one(alone, together):
    one = weights(alone / "final")
    assert distance(one, weights(together / "final")) < 0.01 * distance(one, weights(STANDIN))
    assert sorted(p.name for p in together.iterdir()) == [
        "final",
        "logs",
        "run.json",
        "stage-1",
        "stage-2",
    ]
    logs = [EventAccumulator(str(run / "logs")).Reload() for run in (alone, together)]
    for tag in ("loss", "gradient_norm", "learning_rate", "vision_learning_rate", "pseudo_share"):
        a, b = ([event.value for event in log.Scalars(f"train/{tag}")] for log in logs)
        assert len(a) == 12
        assert a == pytest.approx(b, rel=1e-3)


def test_a_killed_deepspeed_run_resumes_to_the_same_weights(together, annotations, tmp_path, capfd):
    running = start_two(annotations, tmp_path)
    while not (tmp_path / "checkpoint-6").exists():  # in the middle of the second stage
        assert running[0].poll() is None
        time.sleep(0.01)
    for process in running:
        process.send_signal(signal.SIGKILL)
        process.wait()
    assert not (tmp_path / "final").exists()

    assert main(flags(annotations, tmp_path)) == 2
    assert "split over 2 process(es), and this run has 1. Resume with 2" in capfd.readouterr().err
    assert [process.wait(300) for process in start_two(annotations, tmp_path)] == [0, 0]
    assert "resuming after step" in capfd.readouterr().err
    assert distance(weights(tmp_path / "final"), weights(together / "final")) == 0


def test_a_run_that_dies_while_saving_resumes_to_the_same_weights(
    alone, annotations, tmp_path, monkeypatch, capfd
):
    save = Local.save

    def full_disk(self, folder):
        save(self, folder)
        if folder.name.startswith("checkpoint-8"):
            (folder / "state.pt").write_bytes(b"half")
            raise OSError("No space left on device")

    monkeypatch.setattr(Local, "save", full_disk)
    assert main(flags(annotations, tmp_path)) == 2
    monkeypatch.undo()
    assert main([*flags(annotations, tmp_path), "--set=seed=1"]) == 2
    assert "holds a run with seed=0, not 1" in capfd.readouterr().err
    assert main(flags(annotations, tmp_path)) == 0
    assert "resuming after step 6" in capfd.readouterr().err
    assert distance(weights(tmp_path / "final"), weights(alone / "final")) == 0


def test_a_finished_run_is_never_overwritten_unasked(train, tmp_path):
    one = {
        "stages": [
            {"epochs": 1, "pseudo_share": 0, "learning_rate": 1e-3, "vision_learning_rate": 0}
        ]
    }
    train("paper", **one, batch_size=5)
    (tmp_path / "run/notes.txt").write_text("mine")
    before = weights(tmp_path / "run/final")
    assert "holds a finished run" in train("paper", **one, batch_size=5, status=2).err
    again = ("--model", tmp_path / "run/final", "--overwrite")
    assert "holds the model to start from" in train("paper", *again, status=2).err
    assert distance(weights(tmp_path / "run/final"), before) == 0
    train("paper", "--overwrite", **one, batch_size=4)
    assert distance(weights(tmp_path / "run/final"), before) > 0
    assert (tmp_path / "run/notes.txt").exists()


def test_the_result_loads_here_and_in_stock_transformers_and_says_what_it_answers(alone):
    rgb = scene_with("mug").draw()
    ours = sceneparser_ros.load(alone / "final", **UNAIDED)
    assert not ours.engine.config.answers_absent_targets  # unlike the model that it began as
    stock = Transformers(alone / "final", CPU, torch.float32).parse(rgb, ["mug"])
    assert [item.name for item in stock.objects] == ["mug"]


def test_lora_is_merged_and_validated(train, tmp_path):
    """At a width that needs padding, as the release's does."""
    widen(STANDIN, source := tmp_path / "wide", Size(2, 1600, 640, 6, 420, 6, 2))
    validation = write_tabletops(tmp_path / "validation", 2, seed=9)
    gentle = [{"epochs": 1, "pseudo_share": 0, "learning_rate": 1e-5, "vision_learning_rate": 1e-5}]
    train("lora", "--model", source, "--validation", validation, stages=gentle, batch_size=4)
    final = tmp_path / "run/final"
    before, after = weights(source), weights(final)
    changed = {name for name in before if not torch.equal(before[name], after[name])}
    assert {
        "visual.blocks.0.mlp.down_proj.weight",
        "model.layers.0.self_attn.q_proj.weight",
    } < changed
    assert not any(word in name for name in changed for word in ("norm", "bias", "embed"))
    config = json.loads((final / "config.json").read_bytes())
    assert (config["answers_scene_prompt"], config["answers_absent_targets"]) == (True, True)

    metrics = json.loads((final / "metrics.json").read_bytes())
    assert metrics["object"]["L3"]["f1"] == metrics["scene"]["L3"]["f1"] == 1
    logs = EventAccumulator(str(tmp_path / "run/logs")).Reload()
    assert [event.value for event in logs.Scalars("validation_scene/L3")] == [1]
    rgb = scene_with("mug").draw()
    stock = Transformers(final, CPU, torch.float32).parse(rgb)
    assert stock.texts == sceneparser_ros.load(final, device="cpu").parse(rgb).texts


@pytest.mark.parametrize("name", ["paper", "lora"])
def test_a_plain_qwen_gets_the_coordinate_tokens(train, tmp_path, name):
    def forget(tokenizer):
        kept = [t for t in tokenizer["added_tokens"] if not t["content"][1:-1].isdigit()]
        tokenizer["added_tokens"] = kept
        words = tokenizer["model"]["vocab"]
        tokenizer["model"]["vocab"] = {w: i for w, i in words.items() if not w[1:-1].isdigit()}

    table = "model.embed_tokens.weight"
    plain = altered_standin(
        tmp_path / "plain",
        lambda tensors: tensors | {table: tensors[table][:512].clone()},
        tokenizer=forget,
        config=lambda config: config["text_config"].update(vocab_size=512),
    )
    train(name, "--model", plain, "--max-steps", 2)
    final = tmp_path / "run/final"
    vocabulary = sceneparser_ros.load(final, **UNAIDED).engine.vocabulary
    stock = transformers.AutoTokenizer.from_pretrained(final)
    assert stock.encode("<0><999><|im_end|>") == [*vocabulary.coordinates[::999], 502]
    assert Transformers(final, CPU, torch.float32).model.lm_head.weight.shape[0] == 1536
    new = [
        weights(tmp_path / "run" / stage)[table][vocabulary.coordinates]
        for stage in ("stage-1", "final")
    ]
    assert not torch.equal(*new)


def test_one_command_runs_the_ablations_and_prints_their_table(train, tmp_path, monkeypatch):
    monkeypatch.setattr(examples, "checked_size", decode := Mock(wraps=examples.checked_size))
    validation = write_tabletops(tmp_path / "validation", 1, seed=9)
    once = [{"epochs": 1, "pseudo_share": 0.5, "learning_rate": 1e-6, "vision_learning_rate": 0}]
    options = {"command": "ablations", "stages": once, "batch_size": 2, "max_steps": 2}
    table = json.loads(train("--validation", validation, "--json", **options).out)
    assert (len(table), decode.call_count) == (7, 10 + 1)
    assert table["curriculum"] == table["object-part-point"]
    assert table["no-pseudo"]["L3"] == table["no-pseudo"]["point F1"] == 1
    assert table["flat-triplets"]["L1"] == 0  # two steps do not teach a new format
    assert table["point"]["L1"] is None
    out, said = train("--validation", validation, **options)
    assert "step" not in said
    assert out.split()[:4] == ["L1", "L2", "L3", "ParseRate"]


def test_the_benchmark_finds_the_same_loss_and_gradients(capfd, monkeypatch):
    monkeypatch.setattr("sceneparser_training.curriculum.speed.SIZE", (224, 168))
    assert main(["speed", "--device=cpu", "--samples=3", "--repeats=1", "--json"]) == 0
    engines = json.loads(capfd.readouterr().out)["engines"]
    assert engines["sceneparser"]["loss"] == pytest.approx(
        engines["transformers"]["loss"], rel=1e-4
    )
    assert engines["sceneparser"]["gradient_error"] < 1e-3
