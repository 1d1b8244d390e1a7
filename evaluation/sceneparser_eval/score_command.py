"""`sceneparser-eval score`."""

import argparse
import json
import logging
from collections import Counter
from collections.abc import Iterator
from pathlib import Path
from typing import Any

from sceneparser_eval.lines import read_lines
from sceneparser_eval.matching import Rules
from sceneparser_eval.metrics import LEVELS, score
from sceneparser_eval.output import show
from sceneparser_eval.paths import Paths
from sceneparser_eval.rows import Row
from sceneparser_ros.errors import InputError
from sceneparser_ros.files import finished, refuse_overwriting

log = logging.getLogger(__name__)

FINAL_METRICS = "final_metrics.json"


def score_command(arguments: argparse.Namespace) -> None:
    answers = arguments.answers or arguments.data_path
    if not answers or (arguments.answers and arguments.data_path):
        raise InputError("name one answers file, as an argument or with --data_path")
    filters = [arguments.ignore_pseudo_part, arguments.ignore_none_action]
    # Called as the authors' scorer is, each filter is off unless it is named.
    if not (arguments.data_path or any(filters)):
        filters = [not arguments.keep_placeholders] * 2
    if not all(filters):
        log.info("placeholders are scored too; the paper's figures filter them")
    paths = Paths((arguments.root,) if arguments.root else (Path(), answers.parent))
    rules = Rules(arguments.level, filters[0], filters[1], arguments.paper_rules, paths)
    show(score_file(answers, rules, arguments, arguments.output_path), arguments.json)


def checked_outputs(output: Path | None, report: Path | None, inputs: list[Path]) -> Path | None:
    """The file for all the results, if nothing that is written would replace an input."""
    if output and output.suffix != ".json":
        output /= "metrics.json"
    for written in (output, output and output.with_name(FINAL_METRICS), report):
        refuse_overwriting(written, inputs)
    if report and report.is_file():
        from sceneparser_ros.sensors.images import IMAGE_SUFFIXES

        if report.suffix.lower() in IMAGE_SUFFIXES:  # it could be any that the rows name
            raise InputError(f"{report} is an image, and the report would overwrite it")
    return output


def score_file(
    answers: Path, rules: Rules, arguments: argparse.Namespace, output: Path | None
) -> dict[str, Any]:
    """Score the file, and write what the arguments ask for."""
    output = checked_outputs(output, arguments.report, [answers])
    statuses: Counter[str] = Counter()

    def rows() -> Iterator[Row]:
        for row in read_lines(answers, Row):
            statuses[row.status] += 1
            yield row

    result = score(rows(), rules)
    if not statuses:
        raise InputError(f"{answers}: the file has no rows")
    if lost := statuses["failed"] + statuses["missing"]:
        log.warning("%d of %d rows have no answer, and count as misses", lost, statuses.total())
    if masks := rules.unreadable_masks:
        log.warning("%d masks, such as %s, cannot be read; boxes decided", len(masks), min(masks))
    if arguments.ablations:
        from sceneparser_eval.ablations import affordance_scores

        result |= affordance_scores(read_lines(answers, Row), rules)
    if output:
        final = {level: result[level]["f1"] for level in LEVELS} | {
            "ParseRate": result["ParseRate"]
        }
        for file, content in ((output, result), (output.with_name(FINAL_METRICS), final)):
            with finished(file) as path:
                path.write_text(json.dumps(content, indent=2) + "\n")
    if arguments.report:
        from sceneparser_eval.report.page import write_report

        write_report(answers, rules, arguments.report)
    return result
