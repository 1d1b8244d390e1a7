"""Times `sceneparser-eval score` beside a bare json.loads of the same file, each as a process."""

import json
import random
import subprocess
import sys
import tempfile
import time
from pathlib import Path

LOAD = "import json, sys; rows = [json.loads(line) for line in open(sys.argv[1])]"


def row(rng: random.Random) -> dict:
    """7 objects, 10 parts and 15 affordances, predicted with small errors."""

    def box() -> list[float]:
        x = rng.uniform(0, 1500)
        y = rng.uniform(0, 800)
        return [round(v, 1) for v in (x, y, x + rng.uniform(60, 400), y + rng.uniform(60, 250))]

    def near(place: list[float]) -> list[float]:
        return [value + rng.gauss(0, 8) for value in place]

    truth = []
    guesses = []
    for parts in ([2, 1], [2, 1], [2, 1], [2], [2], [1], [1]):
        item = {"name": f"object {rng.randrange(30)}", "bbox": box(), "affordances": []}
        truth.append(item | {"parts": [], "has_part": True, "has_affordance": True})
        guesses.append(item | {"bbox": near(item["bbox"]), "parts": []})
        for actions in parts:
            part = {"part_name": f"part {rng.randrange(30)}", "bbox": box()}
            point = [part["bbox"][0] + 20, part["bbox"][1] + 20]
            true = {"affordance_bbox": part["bbox"], "mask_path": None, "points": [point]}
            named = [{"action": f"action {n}", "point": point} for n in range(actions)]
            truth[-1]["parts"].append(part | {"affordances": [a | true for a in named]})
            guessed = [a | {"point": near(point)} for a in named]
            guesses[-1]["parts"].append(part | {"bbox": near(part["bbox"]), "affordances": guessed})
    return {"gt": {"objects": truth}, "extracted_predictions": {"objects": guesses}}


def seconds(*command: object) -> float:
    start = time.perf_counter()
    subprocess.run([sys.executable, *map(str, command)], check=True, stdout=subprocess.DEVNULL)
    return time.perf_counter() - start


def main() -> None:
    rng = random.Random(0)
    lines = "".join(json.dumps(row(rng)) + "\n" for _ in range(5000))
    for copies, repeats in ((1, 5), (10, 1)):
        with tempfile.TemporaryDirectory() as folder:
            path = Path(folder) / "answer.jsonl"
            path.write_text(lines * copies)
            ours = ("-m", "sceneparser_eval", "score", path, "--level", "scene")
            times = [(seconds(*ours), seconds("-c", LOAD, path)) for _ in range(repeats)]
        score, load = map(min, zip(*times, strict=True))
        print(f"{5000 * copies} rows: score {score:.2f} s, load {load:.2f} s, {score / load:.2f}x")


if __name__ == "__main__":
    main()
