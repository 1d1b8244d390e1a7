"""`sceneparser-train label`."""

import argparse
import hashlib
import logging
import os
from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import replace
from pathlib import Path

import msgspec
import torch
from PIL import Image

from sceneparser_eval.datasets.annotations import (
    AffordanceLabel,
    Annotation,
    ObjectLabel,
    PartLabel,
)
from sceneparser_eval.distributed import Processes, processes
from sceneparser_eval.formats import ANNOTATIONS
from sceneparser_eval.output import show
from sceneparser_ros.cli.common import progress_bar, selection_of
from sceneparser_ros.cli.input_files import input_files
from sceneparser_ros.cli.pictures import refuse_foreign_picture
from sceneparser_ros.cli.result_lines import result_lines
from sceneparser_ros.cli.text_formats import TextFormat
from sceneparser_ros.cli.unused_flags import refuse_unused_flags
from sceneparser_ros.core.config import PipelineConfig
from sceneparser_ros.core.errors import InputError, ModelError, NonsenseError
from sceneparser_ros.core.files import refuse_clashes, refuse_overwriting
from sceneparser_ros.core.frame import Frame
from sceneparser_ros.core.hierarchy import Box
from sceneparser_ros.parsers.base import Request
from sceneparser_ros.sensors.inputs import is_recording, list_files, read_frames
from sceneparser_ros.sensors.selection import Selection
from sceneparser_training.devices import claim_device
from sceneparser_training.labelling.engine import Engine, FoundObject
from sceneparser_training.labelling.factory import assemble
from sceneparser_training.labelling.sheets import earlier_sheets, is_sheet, write_sheets
from sceneparser_training.labelling.store import Store, digest
from sceneparser_training.names import read_names

log = logging.getLogger(__name__)

_LEFT_OUT = "image: unreadable, or answered with nonsense"
_REPORT = TextFormat("a labelling report", rb'\{\s*"kept":', (".json",))


class _Labels(msgspec.Struct):
    objects: list[ObjectLabel]
    removed: dict[str, int]


class _Line(Annotation, omit_defaults=True):
    labelled_by: str = ""
    models: list[str] = []  # noqa: RUF012


@torch.no_grad()
def label(arguments: argparse.Namespace) -> int:
    out = arguments.out
    files = list_files(arguments.inputs)
    names = read_names(arguments.names)
    store = Store(out)
    selection = replace(selection_of(arguments), depth_topic="none")
    refuse_unused_flags(arguments, files)
    _check_outputs(arguments, files, store)
    lines: dict[tuple[int, int], _Line] = {}
    removed: Counter[str] = Counter()
    with processes() as here, progress_bar(hidden=here.rank > 0) as progress:
        engine, models = assemble(arguments, names, store, claim_device(arguments.device))
        identity = digest(models, names)
        fault = None
        total = None if any(map(is_recording, files)) else len(files[here.rank :: here.count])
        for place, frame in progress.track(
            _share(files, selection, here), total, description="labelling"
        ):
            try:
                image, labels = _label(frame, engine, store, identity)
            except (InputError, NonsenseError) as error:
                log.error("%s: %s", frame.image_path, error)
                removed[_LEFT_OUT] += 1
                continue
            except ModelError as error:
                fault = f"{error}. Nothing is lost: the same command goes on from here"
                break
            path = os.path.relpath(image.resolve(), out.resolve().parent)
            lines[place] = _Line(path, labels.objects, frame.stamp_ns, "model", models)
            removed.update(labels.removed)
        shares = here.collect((lines, removed))
        faults = [fault for fault in here.gather(fault) if fault]
    if faults:
        raise ModelError(faults[0])
    if here.rank:
        return 0
    ordered = [line for _, line in sorted(item for share, _ in shares for item in share.items())]
    removed = sum((counts for _, counts in shares), Counter[str]())
    if not ordered:
        raise InputError("no image could be labelled")
    _finish(ordered, removed, out, store)
    return int(_LEFT_OUT in removed)


def _check_outputs(arguments: argparse.Namespace, files: Sequence[Path], store: Store) -> None:
    out = arguments.out
    report = store.folder / "report.json"
    sheets = earlier_sheets(store)
    refuse_overwriting([out, report, *sheets], input_files([*files, arguments.names]))
    refuse_clashes([out, report], [store.folder])
    ANNOTATIONS.check(out)
    _REPORT.check(report)
    for sheet in sheets:
        refuse_foreign_picture(sheet, is_sheet)
    if out.exists() and not arguments.overwrite:
        raise InputError(f"{out} exists, and may hold corrections; pass --overwrite to replace it")


def _share(
    files: Sequence[Path], selection: Selection, here: Processes
) -> Iterator[tuple[tuple[int, int], Frame]]:
    for index, file in enumerate(files):
        if is_recording(file) or index % here.count == here.rank:
            for number, frame in enumerate(read_frames([file], selection, PipelineConfig())):
                if (index + number) % here.count == here.rank:
                    yield (index, number), frame


def _label(frame: Frame, engine: Engine, store: Store, identity: str) -> tuple[Path, _Labels]:
    if frame.rgb is None:
        raise InputError(frame.error)
    image = Image.fromarray(Request(frame.rgb).rgb)
    pixels = digest(image.size, hashlib.sha256(image.tobytes()).hexdigest())
    path = Path(str(frame.image_path))
    key = digest(identity, pixels)
    if frame.stamp_ns is not None:  # a recording's frame has no file of its own
        name = f"frames/{pixels}.jpg"
        path = store.folder / name
        if not path.exists():
            store.write(name, image)
    done = store.folder / f"done/{key}.json"
    if not done.exists():
        found, removed = engine(image)
        objects = [_object(item, store, f"masks/{key}-{n}") for n, item in enumerate(found)]
        store.write(f"done/{key}.json", msgspec.json.encode(_Labels(objects, +removed)))
    return path, msgspec.json.decode(done.read_bytes(), type=_Labels)


def _object(item: FoundObject, store: Store, prefix: str) -> ObjectLabel:
    def rounded(box: Box) -> Box:
        return round(box[0], 1), round(box[1], 1), round(box[2], 1), round(box[3], 1)

    cutout = item.cutout
    parts = []
    for p, part in enumerate(item.parts):
        affordances = []
        for a, (action, box, points, mask) in enumerate(part.affordances):
            whole = Image.new("1", cutout.image.size)
            whole.paste(Image.fromarray(mask), cutout.region)
            path = store.write(f"{prefix}-{p}-{a}.png", whole).relative_to(store.folder.parent)
            affordances.append(AffordanceLabel(action, rounded(box), points, str(path)))
        parts.append(PartLabel(part.name, rounded(part.box), affordances))
    return ObjectLabel(cutout.name, rounded(cutout.box), parts)


def _finish(lines: list[_Line], removed: Counter[str], out: Path, store: Store) -> None:
    with result_lines(out, ("image_path", "stamp_ns")) as written:
        written.any_failed = _LEFT_OUT in removed
        for line in lines:
            written.write(msgspec.json.encode(line))
    if written.kept_earlier:
        return  # and so are its report and sheets
    objects = [item for line in lines for item in line.objects or ()]
    parts = [part for item in objects for part in item.parts or ()]
    points = sum(len(part.affordances or ()) for part in parts)
    kept = {
        "images": len(lines),
        "objects": len(objects),
        "parts": len(parts),
        "affordances": points,
    }
    report = {"kept": kept, "removed": dict(sorted(removed.items()))}
    store.write("report.json", msgspec.json.format(msgspec.json.encode(report)))
    write_sheets(lines, out.resolve().parent, store)
    show({"kept": kept} | {reason: {"removed": n} for reason, n in sorted(removed.items())}, False)
    log.info("models made these labels, so look them over: %s", store.folder / "sheet-01.jpg")
