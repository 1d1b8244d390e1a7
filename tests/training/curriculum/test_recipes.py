import pytest

from helpers import ROOT
from sceneparser_ros import InputError
from sceneparser_training.curriculum.recipe import Recipe, read_recipe

PAPER = ROOT / "training/configs/paper.yaml"


def test_the_paper_s_recipe_is_appendix_d():
    recipe = read_recipe(PAPER)
    assert [tuple(stage.model_dump().values()) for stage in recipe.stages] == [
        (3, 0.0, 2e-5, 2e-6),
        (4, 0.3, 1e-5, 1e-6),
        (3, 0.5, 6e-6, 6e-7),
    ]
    assert (recipe.batch_size, recipe.max_length, recipe.bf16) == (256, 4096, True)
    assert (recipe.warmup_ratio, recipe.weight_decay, recipe.max_grad_norm) == (0.03, 0.01, 1.0)
    assert (recipe.scene_share, recipe.absent_share, recipe.lora) == (0, 0, None)


@pytest.mark.parametrize(
    "path", sorted(PAPER.parent.glob("ablations/*.yaml")), ids=lambda p: p.stem
)
def test_an_ablation_changes_one_thing_at_most(path):
    ours, paper = read_recipe(path).identity(), read_recipe(PAPER).identity()
    assert {key for key in paper if ours[key] != paper[key]} in (
        set(),
        {"pseudo_share"},
        {"answer_format"},
    )


@pytest.mark.parametrize("encoding", ["utf-8-sig", "utf-16"])
def test_a_file_as_windows_saves_it_reads_the_same(tmp_path, encoding):
    text = PAPER.read_text().replace("2.0e-5", "2e-5").replace("\n", "\r\n")
    (tmp_path / "mine.yaml").write_bytes(text.encode(encoding))
    assert read_recipe(tmp_path / "mine.yaml") == read_recipe(PAPER)


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("batchsize: 4", "batchsize: no such setting; did you mean batch_size"),
        ("stages: [{epoch: 1}]", r"stages\.0\.epoch: no such setting; did you mean epochs"),
        ("lora: {rnak: 1}", "did you mean rank"),
        ("seed: 1\nseed: 2", 'duplicate key "seed"'),
        ("scene_share: 30", "scene_share=30: .* less than or equal to 1"),
        ("scene_share: 0.6\nabsent_share: 0.6", "add up to less than 1"),
        ("\tseed: 1", "line 2"),
        ("seed: !!python/object/apply:os.getpid []", "constructor"),
        ("seed: " + "[" * 5000, "recursion"),
        ("#" * 70_000, "65,536 bytes at most"),
    ],
    ids=lambda value: value[:16],
)
def test_a_fault_is_named(tmp_path, text, message):
    (tmp_path / "mine.yaml").write_text(f"extends: paper\n{text}")
    with pytest.raises(InputError, match=rf"mine\.yaml: .*{message}"):
        read_recipe(tmp_path / "mine.yaml")


def test_flags_come_before_the_file_and_the_file_before_what_it_extends(tmp_path):
    (tmp_path / "mine.yaml").write_text("extends: lora\nseed: 1\nbatch_size: 2\nmax_steps: 9")
    recipe = read_recipe(tmp_path / "mine.yaml", ["batch_size=3"], max_steps=4, model=None)
    assert (recipe.seed, recipe.batch_size, recipe.max_steps, recipe.lora.rank) == (1, 3, 4, 32)


def test_the_manual_names_every_key():
    manual = (ROOT / "docs/training.md").read_text()
    assert [key for key in Recipe.model_fields if f"`{key}`" not in manual] == []
