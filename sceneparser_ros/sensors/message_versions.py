"""Our messages as any release stored them, read into the current types.

`released_messages/N/` holds every .msg file of one earlier release, oldest first. Before a released
message changes, copy `msg/` to the next number. Fields are matched by name and new ones are left
empty, so only a field that is renamed, or that must not be empty, needs a line in `_migrate`.
"""

from functools import cache
from pathlib import Path
from typing import Any

import numpy as np
from rosbags.typesys.store import Typestore

from sceneparser_ros.core.errors import InputError
from sceneparser_ros.sensors.bag_types import load_types, make, ros2_types

UNKNOWN = "unknown"  # the code of a reason that was stored before there were codes
_RELEASES = Path(__file__).with_name("released_messages")
_MAX_PADDING = 3  # bytes after a CDR message


def is_ours(kind: str) -> bool:
    return kind.startswith("sceneparser/msg/")


def deserialize_any_version(data: bytes, kind: str) -> Any:
    """For a bag without definitions. CDR names no fields, so each version is tried in turn."""
    message = _deserialize_exactly(ros2_types(), data, kind)
    if message is not None:
        return message
    for store in _released_types():
        message = _deserialize_exactly(store, data, kind)
        if message is not None:
            return to_current(message)
    raise InputError(f"a {kind} is damaged, or was written by a later release")


def to_current(message: Any) -> Any:
    kind = getattr(message, "__msgtype__", "")
    if not is_ours(kind):
        return message
    current = ros2_types().fielddefs
    if kind not in current:
        raise InputError(f"{kind} was written by a later release")
    fields = {}
    for name in message.__dataclass_fields__:
        if not name.islower() or name.startswith("_"):  # a constant, or the type's name
            continue
        value = getattr(message, name)
        if isinstance(value, list):
            fields[name] = [to_current(element) for element in value]
        else:
            fields[name] = to_current(value)
    _migrate(kind, fields)
    if extra := fields.keys() - dict(current[kind][1]).keys():
        raise InputError(f"{kind} was written by a later release, with {', '.join(sorted(extra))}")
    return make(kind, **fields)


def _migrate(kind: str, fields: dict[str, Any]) -> None:
    # Version 1 had reasons without codes.
    if fields.get("no_3d"):
        fields.setdefault("no_3d_code", UNKNOWN)
    if kind == "sceneparser/msg/Scene":
        fields.setdefault("dropped_codes", [UNKNOWN] * len(fields["dropped"]))
    if kind == "sceneparser/msg/Plan" and fields["status"] != "ok":
        fields.setdefault("code", UNKNOWN)


@cache
def _released_types() -> list[Typestore]:
    """The newest first."""
    folders = sorted(_RELEASES.glob("[0-9]*"), key=lambda folder: int(folder.name), reverse=True)
    return [load_types(folder) for folder in folders]


def _deserialize_exactly(store: Typestore, data: bytes, kind: str) -> Any | None:
    """The wrong version may parse without an error, so the result must give the same bytes."""
    if kind not in store.fielddefs:
        return None
    try:
        message = store.deserialize_cdr(data, kind)
        encoded = store.serialize_cdr(message, kind, little_endian=bool(data[1]))
    except Exception:  # which error the wrong version gives varies with the bytes
        return None
    if not 0 <= len(data) - len(encoded) <= _MAX_PADDING:
        return None
    ours = np.frombuffer(encoded, np.uint8)
    stored = np.frombuffer(data, np.uint8, len(ours))
    # Our alignment bytes are 0, and a DDS library may leave anything in its own.
    return message if np.all((ours == stored) | (ours == 0)) else None
