"""The files that `parse` and `plan` put each result in."""

import argparse
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager, nullcontext
from pathlib import Path

import numpy as np

from sceneparser_ros.cli.overlays import Overlays, check_overlays
from sceneparser_ros.cli.result_lines import result_lines
from sceneparser_ros.cli.results import Result
from sceneparser_ros.cli.source import Source
from sceneparser_ros.cli.text_formats import TextFormat
from sceneparser_ros.core.files import is_stream, refuse_clashes, refuse_overwriting
from sceneparser_ros.core.signals import stoppable, uninterrupted

SCENES = TextFormat("scenes", rb'\{[^\n]*"status": ?"[^\n]*"stats": ?\{', (".jsonl", ".json"))
PLANS = TextFormat(
    "plans",
    rb'\{"(image_path|task)": [^\n]*"planner": "[^\n]*"steps": \[[^\n]*\], "model": "',
    (".jsonl", ".json"),
)

Output = Callable[[Result], None]


def check_outputs(
    arguments: argparse.Namespace,
    source: Source,
    lines: TextFormat,
    *,
    overlay_folder: Path | None = None,
    overlay_file: Path | None = None,
) -> None:
    """Refuse outputs that would replace an input, each other, or anybody else's file."""
    written = [arguments.out, overlay_file]
    if arguments.out_bag:
        # Imported here, since the bag libraries take as long to load as a parse.
        from sceneparser_ros.sensors.bag_types import bag_files, refuse_existing_bag

        refuse_existing_bag(arguments.out_bag)
        written += bag_files(arguments.out_bag)
    refuse_overwriting(written, source.protected)
    refuse_clashes(written, [overlay_folder, arguments.out_bag])
    lines.check(arguments.out)
    if overlay_folder:
        check_overlays(overlay_folder, source.files, source.protected, source.frames)


@contextmanager
def open_outputs(arguments: argparse.Namespace, overlay_folder: Path | None) -> Iterator[Output]:
    """One function that writes a result to all of them. Call `check_outputs` first."""
    # A frame is in all of the files or in none. But a pipe that nobody reads blocks for ever.
    whole_frame = nullcontext if arguments.out and is_stream(arguments.out) else uninterrupted
    outputs: list[Output] = []

    def write(result: Result) -> None:
        with whole_frame():
            for output in outputs:
                output(result)

    with stoppable(), ExitStack() as stack:
        if arguments.out_bag:
            outputs.append(stack.enter_context(_bag_output(arguments.out_bag, arguments.raw)))
        if arguments.out:
            outputs.append(stack.enter_context(_line_output(arguments.out, arguments.raw)))
        if overlay_folder:
            outputs.append(Overlays(overlay_folder))
        yield write


@contextmanager
def _line_output(path: Path, raw: bool) -> Iterator[Output]:
    with result_lines(path, ("image_path", "stamp_ns")) as lines:

        def output(result: Result) -> None:
            # A refusal is an answer, and replaces earlier lines as a plan does.
            lines.write(result.json_line(raw).encode(), failed=result.status == "failed")

        yield output


@contextmanager
def _bag_output(path: Path, raw: bool) -> Iterator[Output]:
    """The nodes' own topics, at each frame's capture time."""
    from sceneparser_ros.pipeline.messages import header_message
    from sceneparser_ros.sensors.bag_types import bag_writer, make

    with bag_writer(path) as write:

        def output(result: Result) -> None:
            messages = result.messages(raw)
            if result.overlay:
                messages[result.overlay_topic] = make(
                    "sensor_msgs/CompressedImage",
                    header=header_message(make, result.frame),
                    format="jpeg",
                    data=np.frombuffer(result.overlay, np.uint8),
                )
            for topic, message in messages.items():
                write(topic, result.frame.stamp_ns or 0, message)

        yield output
