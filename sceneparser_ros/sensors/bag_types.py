"""Making ROS 2 messages, ours included, and writing them to a bag, without ROS."""

import os
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager, suppress
from functools import cache
from pathlib import Path
from typing import Any, Protocol

import numpy as np
from rosbags.interfaces import Nodetype
from rosbags.rosbag2 import StoragePlugin, Writer
from rosbags.typesys import Stores, get_types_from_msg, get_typestore
from rosbags.typesys.store import Typestore

from sceneparser_ros.core.errors import InputError
from sceneparser_ros.core.signals import stoppable, uninterrupted

_PACKAGE = Path(__file__).parents[1]
# Where the .msg files are in a wheel, a checkout and a colcon install, whose depth varies: Humble
# puts Python under local/lib/.
_DEFINITIONS = (
    _PACKAGE / "definitions",
    _PACKAGE.parent / "msg",
    *(prefix / "share/sceneparser/msg" for prefix in _PACKAGE.parents),
)


class Write(Protocol):
    def __call__(self, topic: str, time_ns: int, message: Any) -> None: ...


def load_types(folder: Path) -> Typestore:
    """The standard types, and ours as the folder's .msg files define them."""
    store = get_typestore(Stores.EMPTY)
    store.register(get_typestore(Stores.ROS2_JAZZY).fielddefs)
    for file in folder.glob("*.msg"):
        store.register(get_types_from_msg(file.read_text(), f"sceneparser/msg/{file.stem}"))
    return store


@cache
def ros2_types() -> Typestore:
    return load_types(next(folder for folder in _DEFINITIONS if folder.is_dir()))


def full_name(kind: str) -> str:
    return kind if "/msg/" in kind else kind.replace("/", "/msg/")


def make(kind: str, /, **fields: Any) -> Any:
    """A message such as `std_msgs/Header`. Fields that are left out are as in rclpy."""
    store = ros2_types()
    name = full_name(kind)
    if name == "geometry_msgs/msg/Quaternion":
        fields.setdefault("w", 1.0)  # rosbags drops the defaults that a definition gives
    for field, (node, detail) in store.fielddefs[name][1]:
        fields[field] = _value(node, detail, fields.get(field))
    return store.types[name](**fields)


def _value(node: Nodetype, detail: Any, given: Any) -> Any:
    if node == Nodetype.BASE:
        default = "" if detail[0] == "string" else 0
        return default if given is None else given
    if node == Nodetype.NAME:
        return given or make(detail)
    (inner, element), length = detail
    if inner == Nodetype.NAME or element[0] == "string":
        return given or []
    if given is None:
        given = [0] * length if node == Nodetype.ARRAY else []
    return np.asarray(given, element[0])


def bag_files(path: Path, *, sqlite: bool = False) -> list[Path]:
    """What `bag_writer` puts in its folder."""
    return [path / "metadata.yaml", path / f"{path.name}.{'db3' if sqlite else 'mcap'}"]


def refuse_existing_bag(path: Path) -> None:
    if os.path.lexists(path):
        raise InputError(f"{path} exists, and a bag is never overwritten")


@contextmanager
def bag_writer(path: Path, *, sqlite: bool = False) -> Iterator[Write]:
    """A ROS 2 bag folder that carries its message definitions, so that any viewer opens it.

    After an error or a stop signal, the bag is whole and holds the messages written so far.
    If there were none, it is removed, so that it does not stand in the next try's way.
    """
    refuse_existing_bag(path)
    store = ros2_types()
    connections = {}
    plugin = StoragePlugin.SQLITE3 if sqlite else StoragePlugin.MCAP
    writer = Writer(path, version=8, storage_plugin=plugin)

    def write(topic: str, time_ns: int, message: Any) -> None:
        kind = message.__msgtype__
        data = store.serialize_cdr(message, kind)
        with uninterrupted():
            if topic not in connections:
                connections[topic] = writer.add_connection(topic, kind, typestore=store)
            writer.write(connections[topic], time_ns, data)

    def close(error_type: type[BaseException] | None, *_: object) -> None:
        with uninterrupted():
            writer.close()  # as a context manager, it would leave no index after an error
            if error_type and not connections:
                for file in bag_files(path, sqlite=sqlite):
                    file.unlink()
                with suppress(OSError):  # another output may lie in the folder
                    path.rmdir()

    with stoppable(), ExitStack() as stack:
        with uninterrupted():
            writer.open()
            stack.push(close)
        yield write
