import json

from sceneparser_eval.cli import main


def test_statistics(tmp_path, capfd):
    handle = {"part_name": "Handle", "affordances": [{"action": "grasp"}, {"action": "__none__"}]}
    objects = [{"phrase": "mug", "parts": [handle, handle]}, {"phrase": "ball", "parts": None}]
    lines = [{"image_path": "a", "objects": objects}, {"image_path": "b", "objects": objects[:1]}]
    (tmp_path / "a.jsonl").write_text("\n".join(map(json.dumps, lines)))
    assert main(["stats", str(tmp_path / "a.jsonl"), "--json"]) == 0
    [summary] = json.loads(capfd.readouterr().out).values()
    assert summary["counts"] == {"images": 2, "objects": 3, "parts": 4, "affordances": 4}
    assert summary["density"]["objects_per_image"] == 1.5
    assert summary["vocabulary"] == {"objects": 2, "parts": 1, "actions": 1, "compositions": 1}
    assert summary["top_compositions"] == {"mug > handle > grasp": 4}
