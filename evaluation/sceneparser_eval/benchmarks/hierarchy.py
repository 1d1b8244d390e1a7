"""`sceneparser-eval run`: SceneParser-Bench, or any annotations in its format."""

import argparse
import os
from collections.abc import Iterator
from itertools import islice

import msgspec

from sceneparser_eval.annotations import Annotation
from sceneparser_eval.asking import Sample
from sceneparser_eval.journal import Entry
from sceneparser_eval.lines import read_lines
from sceneparser_eval.matching import Rules
from sceneparser_eval.output import show
from sceneparser_eval.paths import Paths
from sceneparser_eval.rows import WrittenRow, predicted_tree, true_tree
from sceneparser_eval.runner import run_samples, status_of
from sceneparser_eval.score_command import checked_outputs, score_file
from sceneparser_ros.files import finished
from sceneparser_ros.protocol import prompts


def run_command(arguments: argparse.Namespace) -> int:
    source, level = arguments.annotations, arguments.level
    checked_outputs(arguments.out, arguments.report, [*filter(None, [source, arguments.stitch])])
    annotations = list(islice(read_lines(source, Annotation), arguments.limit))
    paths = Paths.of(source, arguments.root)
    samples = [Sample(paths.find(a.image_path), questions_of(a, level)) for a in annotations]
    run = run_samples(samples, f"{source.stem}-{level}", arguments)
    if run is None:
        return 0
    answers, encode = run.folder / "answer.jsonl", msgspec.json.Encoder().encode_lines
    with finished(answers) as path, path.open("wb") as file:
        for annotation, sample, entry in zip(annotations, samples, run.entries, strict=True):
            file.write(encode(answer_rows(annotation, sample, entry, paths, run.model)))
    filtered = not arguments.keep_placeholders
    rules = Rules(level, filtered, filtered, arguments.paper_rules)
    result = score_file(answers, rules, arguments, run.folder)
    show(result | {"questions": run.statuses()}, arguments.json)
    return run.exit_status()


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
