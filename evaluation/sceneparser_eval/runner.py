"""Running a parser over many images: batched, resumable, and shared out under torchrun."""

import argparse
import hashlib
import logging
import os
from collections import Counter
from collections.abc import Sequence
from importlib.metadata import version
from itertools import chain
from pathlib import Path
from typing import Any, NamedTuple

from sceneparser_eval.cli import PAPER_PROTOCOL
from sceneparser_eval.distributed import Processes, processes
from sceneparser_eval.inference import Sample, ask, file_version, read_sample
from sceneparser_eval.journal import Entry, Journal, check_folder, journal_files
from sceneparser_ros.cli.common import progress_bar, settings_of
from sceneparser_ros.cli.unused_flags import report_unused_settings
from sceneparser_ros.core.errors import InputError
from sceneparser_ros.core.files import refuse_clashes
from sceneparser_ros.core.hierarchy import Answer
from sceneparser_ros.parsers.base import Parser
from sceneparser_ros.parsers.loading import load
from sceneparser_ros.pipeline.batches import read_ahead

log = logging.getLogger(__name__)

_SPEED_ONLY = ("device", "batch_size", "timeout")
# A record leaves these out, so that one from before a setting existed still resumes.
_UNSTATED = PAPER_PROTOCOL | {"rotate": "auto"}


class Run(NamedTuple):
    folder: Path
    model: str
    entries: list[Entry]  # one for each sample

    def statuses(self) -> dict[str, int]:
        """How many questions ended in each way."""
        counts = Counter(status_of(entry, a) for entry in self.entries for a in entry.answers)
        return {name: counts[name] for name in ("ok", "truncated", "failed", "missing")}

    def exit_status(self) -> int:
        """1 if nothing at all was answered, so that the scores say nothing about the model."""
        return int(all(a.status == "failed" for entry in self.entries for a in entry.answers))


def status_of(entry: Entry, answer: Answer) -> str:
    return answer.status if entry.size else "missing"


def run_samples(samples: Sequence[Sample], name: str, arguments: argparse.Namespace) -> Run | None:
    """Every sample's answers; or None, in the processes that hand theirs to the first."""
    if not samples:
        raise InputError("there are no images to run on")
    with processes() as group:
        share = _run_share(samples, name, arguments, group)
        shares = group.collect(share.entries)  # over the network: machines need no shared folder
    if group.rank:
        return None
    run = share._replace(entries=sorted(chain(*shares), key=lambda entry: entry.index))
    _report_faults(run, samples)
    return run


def _run_share(
    samples: Sequence[Sample], name: str, arguments: argparse.Namespace, group: Processes
) -> Run:
    task = _task_identity(samples, arguments)
    if arguments.out:
        refuse_clashes(journal_files(arguments.out))
        check_folder(arguments.out, task)
    report_unused_settings(arguments)
    parser = _parser(arguments)
    identity = _model_identity(parser, arguments) | task
    folder = arguments.out or Path("runs") / f"{name}-{_digest(identity)[:8]}"
    journal = Journal(folder, group.rank, identity)
    mine = range(group.rank, len(samples), group.count)
    entries = {
        index: entry
        for index, entry in journal.read().items()
        if index in mine and entry.version == file_version(samples[index].image)
    }
    if entries:
        log.info("resuming %s: %d of %d images are done", folder, len(entries), len(mine))
    waiting = ((i, samples[i], read_sample(samples[i].image)) for i in mine if i not in entries)
    with progress_bar(hidden=group.rank > 0) as progress:
        bar = progress.add_task(name, total=len(mine), completed=len(entries))
        for batch in read_ahead(waiting, parser.batch_size):
            answered = ask(parser, batch)
            journal.append(answered)
            entries |= {entry.index: entry for entry in answered}
            progress.advance(bar, len(batch))
    return Run(folder, parser.name, list(entries.values()))


def _parser(arguments: argparse.Namespace) -> Parser:
    settings = settings_of(arguments)
    if arguments.stitch:
        from sceneparser_eval.baselines.stitching import load_stitching

        return load_stitching(arguments.model, arguments.stitch, arguments.rex_omni, settings)
    if arguments.rex_omni:
        raise InputError("--rex-omni needs --stitch")
    return load(arguments.model, **settings)


def _digest(value: object) -> str:
    return hashlib.sha256(repr(value).encode()).hexdigest()


def _model_identity(parser: Parser, arguments: argparse.Namespace) -> dict[str, Any]:
    """With the task, all that decides the answers. A run resumes only if none has changed."""
    folder = parser.folder
    patterns = ("*.safetensors", "*config.json", "heads.json")
    files = sorted(file for pattern in patterns for file in folder.glob(pattern)) if folder else []
    files += [arguments.stitch] if arguments.stitch else []
    return {
        "version": version("sceneparser"),
        "model": parser.name,
        "weights": _digest([(f.name, _sample_of(f)) for f in files]),
    }


def _task_identity(samples: Sequence[Sample], arguments: argparse.Namespace) -> dict[str, Any]:
    return {
        "settings": {
            key: value
            for key, value in settings_of(arguments).items()
            if key not in _SPEED_ONLY and (key, value) not in _UNSTATED.items()
        },
        "images or questions": _digest([(os.path.abspath(s.image), s.questions) for s in samples]),
    }


def _sample_of(path: Path) -> list[bytes]:
    """Enough of a file to tell two checkpoints apart, and alike on every machine's copy."""
    size = path.stat().st_size
    pieces = []
    with path.open("rb") as file:
        for offset in range(0, size, max(size // 64, 4096)):
            file.seek(offset)
            pieces.append(file.read(4096))
    return pieces


def _report_faults(run: Run, samples: Sequence[Sample]) -> None:
    faults = [
        f"{sample.image}: {answer.error}"
        for sample, entry in zip(samples, run.entries, strict=True)
        for answer in entry.answers
        if answer.error
    ]
    for fault in list(dict.fromkeys(faults))[:10]:
        log.warning("%s", fault)
    counts = ", ".join(f"{count} {name}" for name, count in run.statuses().items() if count)
    log.info("questions: %s. All are scored. The answers are in %s", counts, run.folder)
