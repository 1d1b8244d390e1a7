"""The benchmark's figures, as records, a table and a chart."""

from pathlib import Path
from typing import Any

import numpy as np
from rich.table import Table

from sceneparser_eval.matching import Rules
from sceneparser_eval.metrics import score
from sceneparser_eval.rows import Row, predicted_tree
from sceneparser_eval.speed.cases import CASES
from sceneparser_eval.speed.timing import OURS, Plan, Timings
from sceneparser_eval.standin.tabletop import HEIGHT, WIDTH
from sceneparser_ros.core.files import finished
from sceneparser_ros.core.hierarchy import Scene
from sceneparser_ros.protocol.answers import to_nodes, to_objects

FLOOR = "one-token floor"
Record = dict[str, Any]


def records(plan: Plan, timings: dict[str, Timings], floor_ms: float | None) -> list[Record]:
    """One for each case and engine. Ratios and agreement are over the frames that both saw."""
    found: list[Record] = []
    for name in plan.cases:
        ours = timings[OURS].cases[name]
        runs = {engine: t.cases[name] for engine, t in timings.items() if name in t.cases}
        for engine, results in runs.items():
            times, scenes = zip(*results, strict=True)
            tokens, passes = (
                sum(getattr(s.stats, k) for s in scenes) for k in ("tokens", "passes")
            )
            record = summary(name, engine, list(times), ours) | {
                "passes": float(np.median([scene.stats.passes for scene in scenes])),
                "tokens_per_pass": tokens / max(passes, 1),
                "failed": sum(scene.status != "ok" for scene in scenes),
                "l3_f1": _l3(name, scenes, plan.seed),
            }
            if engine != OURS:
                shared = [scene for _, scene in ours[: len(scenes)]]
                same = [a.texts == b.texts for a, b in zip(scenes, shared, strict=True)]
                record |= {"same_answers": np.mean(same), "our_l3_f1": _l3(name, shared, plan.seed)}
            found.append(record)
        if floor_ms is not None and CASES[name].peers and not CASES[name].targets:
            found.append(summary(name, FLOOR, [s.stats.tokens * floor_ms for _, s in ours], ours))
    return [record | {"title": CASES[record["case"]].title} for record in found]


def summary(case: str, engine: str, times: list[float], ours: list[tuple[float, Scene]]) -> Record:
    p50, p95 = np.percentile(times, [50, 95]).tolist()
    return {
        "case": case,
        "engine": engine,
        "frames": len(times),
        "p50_ms": p50,
        "p95_ms": p95,
        "max_ms": max(times),
        "images_per_s": 1000 / float(np.mean(times)),
        "times_ours": p50 / float(np.median([ms for ms, _ in ours[: len(times)]])),
    }


def _l3(case: str, scenes: Any, seed: int) -> float:
    rows = []
    for trial, scene in zip(CASES[case].trials(len(scenes), seed), scenes, strict=True):
        objects = scene.objects
        if (size := CASES[case].size) != (WIDTH, HEIGHT):
            objects = to_objects(to_nodes(objects, size), (WIDTH, HEIGHT))
        rows.append(Row(trial.truth, predicted_tree(objects)))
    return float(score(rows, Rules())["L3"]["f1"])


_COLUMNS = {
    "p50_ms": ("p50 ms", "{:.0f}"),
    "p95_ms": ("p95 ms", "{:.0f}"),
    "times_ours": ("x ours", "{:.1f}"),
    "passes": ("passes", "{:.1f}"),
    "tokens_per_pass": ("tokens/pass", "{:.1f}"),
    "objects": ("objects", "{:.1f}"),
    "l3_f1": ("L3 F1", "{:.3f}"),
    "same_answers": ("same", "{:.0%}"),
    "failed": ("failed", "{}"),
}


def table(rows: list[Record]) -> Table:
    result = Table("case", "engine", box=None)
    columns = {key: column for key, column in _COLUMNS.items() if any(key in row for row in rows)}
    for title, _ in columns.values():
        result.add_column(title, justify="right")
    for row in rows:
        cells = [form.format(row[key]) if key in row else "" for key, (_, form) in columns.items()]
        title = row["title"] if row["engine"] == OURS else ""
        result.add_row(title, row["engine"], *cells)
    return result


def draw_chart(rows: list[Record], title: str, path: Path) -> None:
    from matplotlib.figure import Figure

    compared = [row["title"] for row in rows if row["engine"] != OURS]
    groups = {name: [row for row in rows if row["title"] == name] for name in compared}
    figure = Figure(figsize=(7.5, 0.7 + 1.5 * max(len(groups), 1)), layout="constrained")
    figure.suptitle(title, fontsize=10)
    panels = figure.subplots(max(len(groups), 1), sharex=True, squeeze=False)[:, 0]
    for axes, (name, group) in zip(panels, (groups or {"": rows}).items(), strict=True):
        bars = axes.barh(
            [row["engine"] if groups else row["title"] for row in group],
            [row["p50_ms"] for row in group],
            color=["#0b7285" if row["engine"] == OURS else "#adb5bd" for row in group],
        )
        axes.bar_label(bars, [f"{row['p50_ms']:,.0f} ms" for row in group], padding=3)
        axes.set_title(name, loc="left", fontsize=10, fontweight="bold")
        axes.invert_yaxis()
        axes.margins(x=0.15)
        axes.spines[["top", "right"]].set_visible(False)
    panels[-1].set_xlabel("median milliseconds from image to tree")
    with finished(path) as partial:
        figure.savefig(partial, format=path.suffix[1:] or "png", dpi=110)
