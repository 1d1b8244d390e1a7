"""`sceneparser-eval run`: SceneParser-Bench, or any annotations in its format."""

import argparse
import os
from collections.abc import Iterator
from itertools import islice
from pathlib import Path

import msgspec

from sceneparser_eval.datasets.annotations import Annotation
from sceneparser_eval.datasets.lines import read_lines
from sceneparser_eval.datasets.paths import Paths
from sceneparser_eval.formats import ANSWERS
from sceneparser_eval.inference import Sample
from sceneparser_eval.journal import ANSWER_FILE, Entry, journal_files
from sceneparser_eval.matching import Rules
from sceneparser_eval.output import show
from sceneparser_eval.rows import WrittenRow, predicted_tree, true_tree
from sceneparser_eval.runner import run_samples, status_of
from sceneparser_eval.score_command import score_file
from sceneparser_eval.score_files import ScoreFiles
from sceneparser_ros.cli.input_files import input_files
from sceneparser_ros.cli.result_lines import FAILURES, result_lines
from sceneparser_ros.protocol import prompts


def run_command(arguments: argparse.Namespace) -> int:
    source = arguments.annotations
    level = arguments.level
    _checked_outputs(arguments.out, arguments)
    annotations = list(islice(read_lines(source, Annotation), arguments.limit))
    paths = Paths.of(source, arguments.root)
    samples = [Sample(paths.find(a.image_path), questions_of(a, level)) for a in annotations]
    run = run_samples(samples, f"{source.stem}-{level}", arguments)
    if run is None:
        return 0
    files = _checked_outputs(run.folder, arguments)  # a default folder is known only now
    encode = msgspec.json.Encoder().encode
    with result_lines(run.folder / ANSWER_FILE, ("image_path", "category")) as lines:
        for annotation, sample, entry in zip(annotations, samples, run.entries, strict=True):
            for row in answer_rows(annotation, sample, entry, paths, run.model):
                lines.write(encode(row), failed=row.status in FAILURES)
    if lines.kept_earlier:
        files = ScoreFiles(None, None)  # the earlier scores go with the earlier answers
    filtered = not arguments.keep_placeholders
    rules = Rules(level, filtered, filtered, arguments.paper_rules)
    scored = score_file(lines.path, rules, files, ablations=arguments.ablations)
    show(scored.result | {"questions": run.statuses()}, arguments.json)
    return int(lines.kept_earlier or scored.kept_earlier or run.exit_status())


def _checked_outputs(folder: Path | None, arguments: argparse.Namespace) -> ScoreFiles:
    inputs = input_files([arguments.annotations, arguments.stitch], arguments.model)
    if folder is None:
        files = ScoreFiles(None, arguments.report)
        files.check(inputs)
        return files
    files = ScoreFiles(folder / "metrics.json", arguments.report)
    files.check(inputs, [folder / ANSWER_FILE, *journal_files(folder)])
    ANSWERS.check(folder / ANSWER_FILE)
    return files


def questions_of(annotation: Annotation, level: str) -> list[str | None]:
    if level == "scene":
        return [None]
    return [*sorted({item.phrase or "" for item in annotation.objects or ()})]


def answer_rows(
    annotation: Annotation, sample: Sample, entry: Entry, paths: Paths, model: str
) -> Iterator[WrittenRow]:
    for target, answer in zip(sample.questions, entry.answers, strict=True):
        labels = [o for o in annotation.objects or () if target in (None, o.phrase or "")]
        yield WrittenRow(
            gt=true_tree(labels, lambda mask: os.path.abspath(paths.find(mask))),
            extracted_predictions=predicted_tree(answer.objects),
            image_path=os.path.abspath(sample.image),
            category=target,
            status=status_of(entry, answer),
            error=answer.error,
            model=model,
            question=prompts.question(target),
            raw_response=answer.text,
        )
