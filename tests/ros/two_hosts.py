"""Two network namespaces joined by a veth pair, inside a third that has no way out."""

import os
import subprocess
import sys
import time
from collections import Counter
from collections.abc import Callable, Iterator, Mapping
from contextlib import ExitStack, contextmanager
from pathlib import Path
from uuid import uuid4

ROBOT_ADDRESS = "10.0.0.1"
OTHER_ADDRESS = "10.0.0.2"
SMALL = 100  # bytes
_PEER = Path(__file__).with_name("dds_peer.py")
_SETTINGS = (
    "FASTDDS_",
    "FASTRTPS_",
    "ROS2_EASY_MODE",
    "ROS_AUTOMATIC_DISCOVERY_RANGE",
    "ROS_DISCOVERY_SERVER",
    "ROS_DOMAIN_ID",
    "ROS_LOCALHOST_ONLY",
    "ROS_STATIC_PEERS",
    "SKIP_DEFAULT_XML_FILE",
)


class Process:
    """Is ended when the stack closes."""

    def __init__(
        self, stack: ExitStack, command: list[str], environment: Mapping[str, str] | None = None
    ) -> None:
        pipe = subprocess.PIPE
        self._popen = subprocess.Popen(command, stdin=pipe, stdout=pipe, text=True, env=environment)
        stack.enter_context(self._popen)
        stack.callback(self._popen.kill)
        self.pid = self._popen.pid

    def tell(self, line: object) -> None:
        print(line, file=self._popen.stdin, flush=True)

    def expect(self, word: str) -> None:
        """Skips what Fast DDS logs to the same stream."""
        assert self._popen.stdout
        found = any(word in line for line in self._popen.stdout)
        assert found, f"{self._popen.args!r} ended"


class Camera(Process):
    def send(self, size: int = SMALL) -> None:
        self.tell(size)
        self.expect("sent")


class Listener(Process):
    log: Path

    def frames(self, size: int = SMALL) -> Counter[str]:
        """How many frames of that size have come from each camera."""
        *whole_lines, _ = self.log.read_text().split("\n")
        prefix = f"{size} "
        return Counter(line.removeprefix(prefix) for line in whole_lines if line.startswith(prefix))


class Host:
    """A network namespace and a mount namespace, which last as long as the stack."""

    def __init__(self, stack: ExitStack, folder: Path, unshare: list[str]) -> None:
        self._stack = stack
        self._folder = folder
        holder = Process(stack, [*unshare, "--net", "--mount", "sh", "-c", "echo made && read _"])
        holder.expect("made")
        self.pid = holder.pid
        self.enter = ["nsenter", f"--target={self.pid}", "--user", "--preserve-credentials"]
        self.enter += ["--net", "--mount"]

    def run(self, command: str) -> None:
        subprocess.run([*self.enter, "sh", "-ec", command], check=True)

    def set_up(self, device: str, address: str) -> None:
        # Shared memory crosses network namespaces, and Fast DDS 3 uses it if machine ids agree.
        self.run("mount -t tmpfs tmpfs /dev/shm")
        if Path("/etc/machine-id").exists():
            self.run(f"echo {uuid4().hex} >/dev/shm/id; mount --bind /dev/shm/id /etc/machine-id")
        self.run(f"ip address add {address}/24 dev {device}")
        self.run(f"ip link set lo up; ip link set {device} up")
        self.run(f"ip route add default dev {device}")

    def camera(self, name: str, settings: Mapping[str, str]) -> Camera:
        return Camera(self._stack, *self._peer(["camera", name], settings))

    def listener(self, settings: Mapping[str, str]) -> Listener:
        log = self._folder / f"{uuid4().hex}.log"
        listener = Listener(self._stack, *self._peer(["listener", str(log)], settings))
        listener.log = log
        listener.expect("listening")
        return listener

    def _peer(
        self, arguments: list[str], settings: Mapping[str, str]
    ) -> tuple[list[str], dict[str, str]]:
        """The command and its environment. It runs in the folder that the settings call PWD."""
        environment = {k: v for k, v in os.environ.items() if not k.startswith(_SETTINGS)}
        environment |= {"ROS_LOG_DIR": str(self._folder), "PWD": str(self._folder), **settings}
        in_folder = ["env", f"--chdir={environment['PWD']}"]
        return [*self.enter, *in_folder, sys.executable, str(_PEER), *arguments], environment


@contextmanager
def two_hosts(folder: Path) -> Iterator[tuple[Host, Host]]:
    """A robot, and another host on its network."""
    with ExitStack() as stack:
        outer = Host(stack, folder, ["unshare", "--map-root-user"])
        robot = Host(stack, folder, [*outer.enter, "unshare"])
        other = Host(stack, folder, [*outer.enter, "unshare"])
        outer.run(f"ip link add robot netns {robot.pid} type veth peer other netns {other.pid}")
        robot.set_up("robot", ROBOT_ADDRESS)
        other.set_up("other", OTHER_ADDRESS)
        yield robot, other


def until(done: Callable[[], object], step: Callable[[], object], seconds: float = 30) -> None:
    deadline = time.monotonic() + seconds
    while not done() and time.monotonic() < deadline:
        step()
        time.sleep(0.05)
