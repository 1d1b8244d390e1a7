"""Messages from ROS 1 and ROS 2 bags, without ROS."""

import re
import weakref
from collections.abc import Collection, Iterator
from contextlib import ExitStack, contextmanager
from functools import cache, partial
from pathlib import Path
from typing import Any, NamedTuple

from mcap.reader import NonSeekingReader, make_reader
from rosbags import rosbag1, rosbag2
from rosbags.interfaces import Connection
from rosbags.typesys import Stores, get_types_from_msg, get_typestore
from rosbags.typesys.store import Typestore

from sceneparser_ros.core.errors import InputError, SceneParserError
from sceneparser_ros.sensors.bag_types import full_name, ros2_types
from sceneparser_ros.sensors.message_versions import deserialize_any_version, is_ours, to_current

_Raw = tuple[str, int, bytes]  # topic, recording time, data


class Topic(NamedTuple):
    kind: str  # as ROS 2 spells it, such as sensor_msgs/msg/Image
    messages: int
    ros1: bool
    definition: str


@cache
def _types(kind: str, ros1: bool, definition: str) -> Typestore:
    """Only the types that are read are built, so unknown ones on other topics do no harm."""
    if definition:
        store = get_typestore(Stores.EMPTY)
        store.register(get_types_from_msg(definition, kind))
        return store
    return get_typestore(Stores.ROS1_NOETIC) if ros1 else ros2_types()


def deserialize(data: bytes, kind: str, definition: str, ros1: bool = False) -> Any:
    """Our own messages come in the current types, whichever release stored them."""
    if is_ours(kind) and not definition:
        return deserialize_any_version(data, kind)
    store = _types(kind, ros1, definition)
    if ros1:
        return store.deserialize_ros1(data, kind)
    return to_current(store.deserialize_cdr(data, kind))


def definition_of(connection: Connection) -> str:
    """Empty unless the bag holds it as a .msg text."""
    return connection.msgdef.data if connection.msgdef.format.name == "MSG" else ""


class _Mcap:
    """rosbags refuses an MCAP that holds ROS 1 messages, or whose recorder was killed."""

    def __init__(self, path: Path) -> None:
        self._path = path
        self.topics: dict[str, Topic] = {}
        self.start_ns = 0
        with path.open("rb") as file:
            magic = file.read(8)
            file.seek(-8, 2)
            whole = file.read() == magic
            file.seek(0)
            summary = make_reader(file).get_summary() if whole else None
        # Without an index, as rosbag2's `fastwrite` has none, sorting would load the whole file.
        self._indexed = bool(summary and summary.chunk_indexes)
        if summary and summary.statistics and summary.channels:
            self.start_ns = summary.statistics.message_start_time
            for channel in summary.channels.values():
                count = summary.statistics.channel_message_counts.get(channel.id, 0)
                self._add_topic(summary.schemas.get(channel.schema_id), channel, count)
            return
        try:
            for schema, channel, message in self._records(None):
                self.start_ns = self.start_ns or message.log_time
                self._add_topic(schema, channel, 1)
        except Exception:  # reading its messages reports the cut, after the last good one
            if not self.topics:
                raise

    def _add_topic(self, schema: Any, channel: Any, count: int) -> None:
        if schema and channel.message_encoding in ("ros1", "cdr"):
            count += self.topics[channel.topic].messages if channel.topic in self.topics else 0
            text = schema.data.decode() if schema.encoding in ("ros1msg", "ros2msg") else ""
            ros1 = channel.message_encoding == "ros1"
            self.topics[channel.topic] = Topic(full_name(schema.name), count, ros1, text)

    def _records(self, topics: Collection[str] | None) -> Iterator[Any]:
        with self._path.open("rb") as file:
            reader = make_reader(file) if self._indexed else NonSeekingReader(file)
            yield from reader.iter_messages(topics, log_time_order=self._indexed)

    def read(self, topics: Collection[str]) -> Iterator[_Raw]:
        for _, channel, message in self._records(topics):
            yield channel.topic, message.log_time, message.data


class _Rosbag:
    def __init__(self, path: Path) -> None:
        ros1 = path.suffix == ".bag" and path.is_file()
        self._new: Any = partial((rosbag1 if ros1 else rosbag2).Reader, path)
        self._idle: list[Any] = []
        self._opened = ExitStack()
        weakref.finalize(self, self._opened.close)
        self.topics: dict[str, Topic] = {}
        with self._reader() as reader:
            self.start_ns = reader.start_time
            for link in reader.connections:
                count = link.msgcount + getattr(self.topics.get(link.topic), "messages", 0)
                self.topics[link.topic] = Topic(link.msgtype, count, ros1, definition_of(link))

    @contextmanager
    def _reader(self) -> Iterator[Any]:
        """It is kept for the next read: opening loads the index, and unpacks a compressed bag."""
        reader = self._idle.pop() if self._idle else self._opened.enter_context(self._new())
        try:
            yield reader
        finally:
            self._idle.append(reader)

    def read(self, topics: Collection[str]) -> Iterator[_Raw]:
        with self._reader() as reader:
            if links := [link for link in reader.connections if link.topic in topics]:
                for link, time, data in reader.messages(links):
                    yield link.topic, time, data


@contextmanager
def bag_errors() -> Iterator[None]:
    try:
        yield
    except SceneParserError:
        raise
    except Exception as error:  # damage surfaces as any error of any of the readers' libraries
        raise InputError(f"not a bag, or one that is cut off or damaged ({error!r:.120})") from None


def bag_parts(path: Path) -> list[Path]:
    """The bag itself or, for a folder without metadata.yaml, its files in order."""
    if not path.is_dir() or (path / "metadata.yaml").exists():
        return [path]
    files = [file for file in path.iterdir() if file.suffix in (".mcap", ".db3")]
    return sorted(files, key=lambda file: [int(n) for n in re.findall(r"\d+", file.stem)])


def _open(path: Path) -> _Mcap | _Rosbag:
    return _Mcap(path) if path.suffix == ".mcap" and path.is_file() else _Rosbag(path)


class Bag:
    """A .bag, .mcap or .db3 file, or a folder of them with or without metadata.yaml."""

    def __init__(self, path: Path) -> None:
        parts = bag_parts(path)
        with bag_errors():
            self._files = [_open(part) for part in parts]
        self.start_ns = min(file.start_ns for file in self._files)
        self.topics: dict[str, Topic] = {}
        for file in self._files:
            for name, topic in file.topics.items():
                if count := topic.messages + getattr(self.topics.get(name), "messages", 0):
                    self.topics[name] = topic._replace(messages=count)

    def of_kind(self, *kinds: str) -> list[str]:
        return sorted(name for name, topic in self.topics.items() if topic.kind in kinds)

    def read(self, topics: Collection[str]) -> Iterator[tuple[str, int, Any]]:
        """Each message with its topic and recording time."""
        if not topics:
            return
        with bag_errors():
            for file in self._files:
                for name, time, data in file.read(topics):
                    topic = file.topics[name]  # the file's own: each may be another release's
                    yield name, time, deserialize(data, topic.kind, topic.definition, topic.ros1)

    def first(self, topic: str) -> Any:
        return next(self.read([topic]))[2]
