import pytest

from sceneparser_eval.cli import main


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ("", "the file has no lines"),
        ('{"image_path": "a", "objects": []}\r' * 2, "a line feed after it"),
        ('{"image_path": "a", "objects": [{"object_bbox": [NaN]}]}', "at 'NaN"),
    ],
)
def test_a_bad_file_s_cause_is_named(tmp_path, capfd, text, cause):
    (tmp_path / "a.jsonl").write_bytes(text.encode())
    assert main(["stats", str(tmp_path / "a.jsonl")]) == 2
    assert cause in capfd.readouterr().err
