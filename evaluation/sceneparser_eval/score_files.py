"""The files that hold scores. Those of a run that failed more often do not replace them."""

import json
import logging
import re
from collections import Counter
from collections.abc import Iterable
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from sceneparser_eval.formats import METRICS, REPORT
from sceneparser_eval.metrics import LEVELS
from sceneparser_ros.cli.result_lines import FAILURES
from sceneparser_ros.cli.text_formats import read_head
from sceneparser_ros.core.files import finished, holds_data, refuse_clashes, refuse_overwriting
from sceneparser_ros.core.signals import uninterrupted

log = logging.getLogger(__name__)

FINAL_METRICS = "final_metrics.json"
_REPORTED_STATUSES = re.compile(rb" rows\n\((.*)\)\.\n")  # as page.html lists them


def unanswered_share(statuses: Counter[str]) -> float:
    return sum(statuses[status] for status in FAILURES) / statuses.total()


@dataclass(frozen=True)
class ScoreFiles:
    metrics: Path | None
    report: Path | None

    @classmethod
    def of(cls, output: Path | None, report: Path | None) -> "ScoreFiles":
        """`output` is a JSON file or a folder."""
        if output and output.suffix != ".json":
            output /= "metrics.json"
        return cls(output, report)

    @property
    def final(self) -> Path | None:
        return self.metrics and self.metrics.with_name(FINAL_METRICS)

    def check(self, inputs: Iterable[Path | None], other_outputs: Iterable[Path] = ()) -> None:
        # Named as the output, the short file is all that is written.
        written = [*{self.metrics, self.final}, self.report, *other_outputs]
        refuse_overwriting(written, inputs)
        refuse_clashes(written)
        METRICS.check(self.metrics)
        METRICS.check(self.final)
        REPORT.check(self.report)

    def write_metrics(self, result: dict[str, Any], unanswered: float) -> bool:
        """Returns False if earlier scores are kept instead."""
        if not (self.metrics and self.final):
            return True
        if unanswered and _has_better_metrics(self.metrics, result, unanswered):
            _say_kept(self.metrics)
            return False
        final = {level: result[level]["f1"] for level in LEVELS}
        final["ParseRate"] = result["ParseRate"]
        if unanswered:
            result = result | {"unanswered": unanswered}
        with uninterrupted():  # or the two could be of different runs
            for file, content in ((self.metrics, result), (self.final, final)):
                with finished(file) as path:
                    path.write_text(json.dumps(content, indent=2) + "\n")
        return True

    def keeps_report(self, unanswered: float) -> bool:
        if not (self.report and holds_data(self.report)):
            return False
        if unanswered <= _unanswered_in_report(self.report):
            return False
        _say_kept(self.report)
        return True


def _has_better_metrics(path: Path, result: dict[str, Any], unanswered: float) -> bool:
    if not holds_data(path):
        return False
    earlier: dict[str, Any] = {}
    with suppress(ValueError, TypeError):
        earlier = dict(json.loads(path.read_bytes()))
    # Version 0.1.0 did not state the share, but the same scores lose nothing.
    if earlier.get("L1") == result["L1"]:
        return False
    return bool(earlier.get("unanswered", 0) < unanswered)


def _unanswered_in_report(path: Path) -> float:
    listed = _REPORTED_STATUSES.search(read_head(path))
    if not listed:
        return 0
    pairs = re.findall(r"(\d+) (\w+)", listed[1].decode())
    return unanswered_share(Counter({status: int(count) for count, status in pairs}))


def _say_kept(path: Path) -> None:
    log.error("%s is kept, since fewer of its rows were without an answer; or delete it", path)
