"""Gathering the report's figures and writing the page."""

import heapq
from collections import Counter, defaultdict
from pathlib import Path
from typing import Any

import jinja2
import numpy as np

from sceneparser_eval.datasets.lines import read_lines
from sceneparser_eval.matching import Rules, clean
from sceneparser_eval.metrics import LEVELS, Counts, count_row, count_trees, summarise
from sceneparser_eval.report.failures import REASONS, outcomes
from sceneparser_eval.report.pictures import side_by_side
from sceneparser_eval.rows import Row
from sceneparser_ros.core.files import finished

RESAMPLES = 1000
WORST = 12
MEASURES = (*LEVELS, "ParseRate")
# Table 1 of the paper: F1 at L1, L2 and L3, and ParseRate, in percent.
PAPER = {
    "object": {
        "SceneParser": (73.5, 42.9, 29.3, 66.3),
        "Rex-Omni stitching": (37.0, 22.4, 0.0, 15.0),
        "Gemini 3.1 Pro": (56.3, 8.1, 0.1, 28.6),
        "Qwen2.5-VL-72B": (42.1, 3.2, 0.1, 29.5),
        "GPT-5.5": (21.5, 1.8, 0.0, 25.3),
    },
    "scene": {
        "SceneParser": (54.6, 37.5, 26.3, 53.2),
        "Gemini 3.1 Pro": (20.2, 6.8, 3.0, 16.2),
        "Qwen2.5-VL-72B": (19.1, 2.4, 0.6, 13.9),
        "GPT-5.5": (15.4, 2.6, 1.3, 18.7),
    },
}


def _measures(total: np.ndarray) -> np.ndarray:
    """[..., 4] from summed `Counts` [..., 11]."""
    tp, fp, fn = (total[..., start:9:3] for start in range(3))
    f1 = 2 * tp / np.maximum(2 * tp + fp + fn, 1)
    return np.concatenate([f1, total[..., 9:10] / np.maximum(total[..., 10:], 1)], axis=-1)


def intervals(images: np.ndarray) -> np.ndarray:
    """95% intervals [4, 2] from counts [images, 11]. Whole images are drawn, as rows share them."""
    rng = np.random.default_rng(0)
    count = len(images)
    draws = (
        np.bincount(rng.integers(count, size=count), minlength=count) for _ in range(RESAMPLES)
    )
    totals = np.array([draw @ images for draw in draws])
    return np.asarray(np.percentile(_measures(totals), [2.5, 97.5], axis=0).T)


def _is_the_paper_s(images: list[str]) -> bool:
    """Its validation split is 5K EgoObjects images. We have no list of their names."""
    return 4900 <= len(images) <= 5100 and all("EgoObjects" in image for image in images)


def write_report(answers: Path, rules: Rules, out: Path) -> None:
    by_image: dict[str, list[Counts]] = defaultdict(list)
    by_name: dict[str, list[Counts]] = defaultdict(list)
    reasons: dict[str, Counter[str]] = defaultdict(Counter)
    statuses: Counter[str] = Counter()
    worst: list[tuple[int, int, Row]] = []
    models = set()
    for number, row in enumerate(read_lines(answers, Row)):
        [counts] = count_row(row, rules)
        by_image[row.image_path or str(number)].append(counts)
        statuses[row.status] += 1
        models.add(row.model or "")
        truth = clean(row.gt, rules)
        predicted = clean(row.extracted_predictions, rules)
        for name in {item.name for item in truth + predicted}:
            true, found = ([o for o in side if o.name == name] for side in (truth, predicted))
            by_name[name or "(no name)"] += count_trees(true, found, rules)
        for name, ends in outcomes(truth, predicted, rules).items():
            reasons[name or "(no name)"] += ends
        if mistakes := sum(counts[1:9:3]) + sum(counts[2:9:3]):
            heapq.heappush(worst, (mistakes, -number, row))
            if len(worst) > WORST:
                heapq.heappop(worst)

    images = np.array([np.sum(rows, axis=0) for rows in by_image.values()], float)
    comparable = rules.drop_placeholder_parts and rules.drop_placeholder_actions and not rules.paper
    page = _template().render(
        answers=answers.name,
        models=sorted(models - {""}),
        rules=rules,
        images=len(images),
        statuses=statuses,
        measures=MEASURES,
        totals=summarise(counts for rows in by_image.values() for counts in rows),
        intervals=intervals(images),
        paper=PAPER[rules.level] if comparable and _is_the_paper_s(list(by_image)) else None,
        reasons=sum(reasons.values(), Counter()),
        meanings=REASONS,
        categories=_categories(by_name, reasons),
        worst=[_example(row, mistakes, rules) for mistakes, _, row in sorted(worst, reverse=True)],
    )
    with finished(out) as path:
        path.write_text(page, encoding="utf-8")


def _template() -> jinja2.Template:
    environment = jinja2.Environment(autoescape=True, undefined=jinja2.StrictUndefined)
    environment.filters["percent"] = lambda share: f"{share * 100:.1f}"
    return environment.from_string(Path(__file__).with_name("page.html").read_text("utf-8"))


def _categories(
    by_name: dict[str, list[Counts]], reasons: dict[str, Counter[str]]
) -> list[dict[str, Any]]:
    categories = []
    for name, rows in sorted(by_name.items()):
        scores = summarise(rows)
        failures = [reason for reason, n in reasons[name].most_common() if n and reason != "found"]
        true = scores["L1"]["tp"] + scores["L1"]["fn"]
        categories.append({"name": name, "true": true, "scores": scores, "failures": failures})
    return sorted(categories, key=lambda category: -category["true"])


def _example(row: Row, mistakes: int, rules: Rules) -> dict[str, Any]:
    trees = clean(row.gt, rules), clean(row.extracted_predictions, rules)
    urls, found = side_by_side(rules.paths.find(row.image_path or ""), trees)
    return {"row": row, "mistakes": mistakes, "urls": urls, "found": found}
