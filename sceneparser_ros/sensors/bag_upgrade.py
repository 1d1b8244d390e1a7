"""A copy of a ROS 2 bag in which our messages have the current types."""

import shutil
from collections import Counter
from collections.abc import Sequence
from contextlib import ExitStack
from pathlib import Path
from typing import Any

from rosbags.interfaces import Connection
from rosbags.rosbag2 import Reader, StoragePlugin, Writer

from sceneparser_ros.core.errors import InputError
from sceneparser_ros.core.files import real_path
from sceneparser_ros.core.signals import uninterrupted
from sceneparser_ros.sensors.bag_types import refuse_existing_bag, ros2_types
from sceneparser_ros.sensors.bags import bag_errors, bag_parts, definition_of, deserialize
from sceneparser_ros.sensors.message_versions import is_ours

# The writer insists on a type hash, which Humble does not record. Version 00 means "unset".
_NO_HASH = "RIHS00_" + "0" * 64


def upgrade_bag(source: Path, out: Path) -> Counter[str]:
    """Returns how many messages were rewritten on each topic. After an error, `out` is removed."""
    if not source.exists():
        raise InputError("no such file or folder")
    if source.suffix == ".bag" and source.is_file():
        raise InputError("a ROS 1 bag holds none of our messages")
    refuse_existing_bag(out)
    if real_path(out).is_relative_to(real_path(source)):
        raise InputError(f"{out} is inside the bag, which is never altered")
    with ExitStack() as stack:
        with bag_errors():
            readers = [stack.enter_context(Reader(part)) for part in bag_parts(source)]
        if not any(is_ours(link.msgtype) for reader in readers for link in reader.connections):
            raise InputError("it holds none of our messages, so it needs no upgrade")
        writer = Writer(out, version=8, storage_plugin=_storage_of(source))
        with ExitStack() as undo:
            with uninterrupted():
                writer.open()
                undo.callback(shutil.rmtree, out)
                undo.callback(writer.abort)
            rewritten = _copy(readers, writer)
            with uninterrupted():
                writer.close()
                undo.pop_all()
    return rewritten


def _storage_of(source: Path) -> StoragePlugin:
    """The bag's own, since Humble plays no MCAP without a plugin."""
    files = list(source.iterdir()) if source.is_dir() else [source]
    sqlite = any(file.name.endswith((".db3", ".db3.zstd")) for file in files)
    return StoragePlugin.SQLITE3 if sqlite else StoragePlugin.MCAP


def _copy(readers: Sequence[Reader], writer: Writer) -> Counter[str]:
    rewritten: Counter[str] = Counter()
    for reader in readers:
        for key, value in (reader.storage.metadata.custom or {}).items():
            writer.set_custom_data(key, value)
        copies = {link.id: _connection(writer, link) for link in reader.connections}
        messages = reader.messages()
        while True:
            with bag_errors():  # around the reading alone: a full disk is no damaged bag
                record = next(messages, None)
                if record is None:
                    break
                link, time_ns, data = record
                if is_ours(link.msgtype):
                    message = deserialize(data, link.msgtype, definition_of(link))
                    data = bytes(ros2_types().serialize_cdr(message, link.msgtype))
                    rewritten[link.topic] += 1
            writer.write(copies[link.id], time_ns, data)
    return rewritten


def _connection(writer: Writer, link: Connection) -> Connection:
    """The writer's connection with this one's topic, type and QoS, which is added if it is new."""
    for added in writer.connections:
        if (added.topic, added.msgtype, added.ext) == (link.topic, link.msgtype, link.ext):
            return added
    description: dict[str, Any] = {"msgdef": link.msgdef.data, "rihs01": link.digest or _NO_HASH}
    if is_ours(link.msgtype):
        if link.msgtype not in ros2_types().fielddefs:
            raise InputError(f"{link.msgtype} was written by a later release")
        description = {"typestore": ros2_types()}
    return writer.add_connection(link.topic, link.msgtype, **link.ext._asdict(), **description)
