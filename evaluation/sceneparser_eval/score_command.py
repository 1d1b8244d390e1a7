"""`sceneparser-eval score`."""

import argparse
import logging
from collections import Counter
from collections.abc import Iterator
from pathlib import Path
from typing import Any, NamedTuple

from sceneparser_eval.datasets.lines import read_lines
from sceneparser_eval.datasets.paths import Paths
from sceneparser_eval.matching import Rules
from sceneparser_eval.metrics import score
from sceneparser_eval.output import show
from sceneparser_eval.rows import Row
from sceneparser_eval.score_files import ScoreFiles, unanswered_share
from sceneparser_ros.cli.result_lines import FAILURES
from sceneparser_ros.core.errors import InputError

log = logging.getLogger(__name__)


class Scored(NamedTuple):
    result: dict[str, Any]
    kept_earlier: bool  # a file that was asked for still holds a better run's scores


def score_command(arguments: argparse.Namespace) -> int:
    answers = arguments.answers or arguments.data_path
    if not answers or (arguments.answers and arguments.data_path):
        raise InputError("name one answers file, as an argument or with --data_path")
    filters = [arguments.ignore_pseudo_part, arguments.ignore_none_action]
    if arguments.keep_placeholders and any(filters):
        raise InputError("--keep-placeholders contradicts the --ignore flags; give one kind")
    # Called as the authors' scorer is, each filter is off unless it is named.
    if not (arguments.data_path or any(filters)):
        filters = [not arguments.keep_placeholders] * 2
    if not all(filters):
        log.info("placeholders are scored too; the paper's figures filter them")
    paths = Paths((arguments.root,) if arguments.root else (Path(), answers.parent))
    rules = Rules(arguments.level, filters[0], filters[1], arguments.paper_rules, paths)
    files = ScoreFiles.of(arguments.output_path, arguments.report)
    files.check([answers])
    scored = score_file(answers, rules, files, ablations=arguments.ablations)
    show(scored.result, arguments.json)
    return int(scored.kept_earlier)


def score_file(answers: Path, rules: Rules, files: ScoreFiles, *, ablations: bool) -> Scored:
    """Score the answers, and write the files."""
    statuses: Counter[str] = Counter()

    def rows() -> Iterator[Row]:
        for row in read_lines(answers, Row):
            statuses[row.status] += 1
            yield row

    result = score(rows(), rules)
    if not statuses:
        raise InputError(f"{answers}: the file has no rows")
    if lost := sum(statuses[status] for status in FAILURES):
        log.warning("%d of %d rows have no answer, and count as misses", lost, statuses.total())
    if masks := rules.unreadable_masks:
        log.warning("%d masks, such as %s, cannot be read; boxes decided", len(masks), min(masks))
    if ablations:
        from sceneparser_eval.ablations import affordance_scores

        result |= affordance_scores(read_lines(answers, Row), rules)
    unanswered = unanswered_share(statuses)
    kept_metrics = not files.write_metrics(result, unanswered)
    kept_report = files.keeps_report(unanswered)
    if files.report and not kept_report:
        from sceneparser_eval.report.page import write_report

        write_report(answers, rules, files.report)
    return Scored(result, kept_metrics or kept_report)
