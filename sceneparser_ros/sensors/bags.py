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
from rosbags.typesys import Stores, get_types_from_msg, get_typestore
from rosbags.typesys.store import Typestore

from sceneparser_ros.core.errors import InputError, SceneParserError
from sceneparser_ros.sensors.bag_types import full_name, ros2_types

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


class _Mcap:
    """rosbags refuses an MCAP that holds ROS 1 messages, or whose recorder was killed."""

    def __init__(self, path: Path) -> None:
        self._path, self.topics, self.start_ns = path, dict[str, Topic](), 0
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
                self._note(summary.schemas.get(channel.schema_id), channel, count)
            return
        try:
            for schema, channel, message in self._records(None):
                self.start_ns = self.start_ns or message.log_time
                self._note(schema, channel, 1)
        except Exception:  # reading its messages reports the cut, after the last good one
            if not self.topics:
                raise

    def _note(self, schema: Any, channel: Any, count: int) -> None:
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
                text = link.msgdef.data if link.msgdef.format.name == "MSG" else ""
                self.topics[link.topic] = Topic(link.msgtype, count, ros1, text)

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
def _reading() -> Iterator[None]:
    try:
        yield
    except SceneParserError:
        raise
    except Exception as error:  # damage surfaces as any error of any of the readers' libraries
        raise InputError(f"not a bag, or one that is cut off or damaged ({error!r:.120})") from None


class Bag:
    """A .bag, .mcap or .db3 file, or a folder of them with or without metadata.yaml."""

    def __init__(self, path: Path) -> None:
        files = [path]
        if path.is_dir() and not (path / "metadata.yaml").exists():
            files = [file for file in path.iterdir() if file.suffix in (".mcap", ".db3")]
            files.sort(key=lambda file: [int(n) for n in re.findall(r"\d+", file.stem)])
        with _reading():
            self._files = [
                (_Mcap if f.suffix == ".mcap" and f.is_file() else _Rosbag)(f) for f in files
            ]
        self.start_ns = min(file.start_ns for file in self._files)
        self.topics: dict[str, Topic] = {}
        for name, topic in (pair for file in self._files for pair in file.topics.items()):
            if count := topic.messages + getattr(self.topics.get(name), "messages", 0):
                self.topics[name] = topic._replace(messages=count)

    def of_kind(self, *kinds: str) -> list[str]:
        return sorted(name for name, topic in self.topics.items() if topic.kind in kinds)

    def read(self, topics: Collection[str]) -> Iterator[tuple[str, int, Any]]:
        """Each message with its topic and recording time."""
        with _reading():
            for file in self._files if topics else []:
                for name, time, data in file.read(topics):
                    kind, _, ros1, definition = self.topics[name]
                    store = _types(kind, ros1, definition)
                    yield (
                        name,
                        time,
                        (store.deserialize_ros1 if ros1 else store.deserialize_cdr)(data, kind),
                    )

    def first(self, topic: str) -> Any:
        return next(self.read([topic]))[2]
