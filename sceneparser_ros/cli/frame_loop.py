"""Taking every frame of a source to the outputs, under a progress bar."""

import argparse
import sys
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager
from typing import TypeVar

from rich.console import Console

from sceneparser_ros.cli.common import progress_bar
from sceneparser_ros.cli.outputs import open_outputs
from sceneparser_ros.cli.results import Result
from sceneparser_ros.cli.source import Source
from sceneparser_ros.core.frame import Frame
from sceneparser_ros.pipeline.batches import read_ahead

Kind = TypeVar("Kind", bound=Result)


@contextmanager
def frame_loop(
    arguments: argparse.Namespace,
    source: Source,
    process: Callable[[list[Frame]], Iterable[Kind]],
    *,
    batch_size: int,
    label: str,
) -> Iterator[tuple[Iterator[Kind], Console]]:
    """Each result once it is in the files, and the console on which to show it to people."""
    with open_outputs(arguments, arguments.overlay) as write, progress_bar() as progress:
        task = progress.add_task(label, total=len(source.files))

        def results() -> Iterator[Kind]:
            frames = source.frames(lambda total: progress.update(task, total=total))
            for batch in read_ahead(frames, batch_size):
                for result in process(batch):
                    write(result)
                    yield result
                    progress.advance(task)

        if sys.stdout.isatty() and not progress.disable:
            yield results(), progress.console  # which keeps text above the bar
        else:
            yield results(), Console(highlight=False)
