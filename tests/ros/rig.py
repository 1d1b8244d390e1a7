import array
import itertools
import os
import signal
import subprocess
import sys
import time
from pathlib import Path

import rclpy
from ament_index_python import get_package_prefix
from lifecycle_msgs.srv import ChangeState, GetState
from rcl_interfaces.srv import SetParameters
from rclpy.executors import SingleThreadedExecutor
from rclpy.parameter import Parameter
from rclpy.qos import QoSProfile, ReliabilityPolicy
from sensor_msgs.msg import Image

from helpers import STANDIN

_NUMBERS = itertools.count()


def image_message(pixels, encoding="rgb8", stamp=(0, 0), frame="camera"):
    message = Image(height=len(pixels), width=pixels.shape[1], encoding=encoding)
    message.step, message.data = pixels[0].nbytes, array.array("B", pixels.tobytes())
    message.header.stamp.sec, message.header.stamp.nanosec = stamp
    message.header.frame_id = frame
    return message


class Rig:
    def __init__(self, folder):
        self.namespace = f"/test_{os.getpid()}_{next(_NUMBERS)}"
        self._log, self._processes = folder / "nodes.log", []
        self._context = rclpy.Context()
        rclpy.init(context=self._context)
        self.node = rclpy.create_node("rig", context=self._context, namespace=self.namespace)
        self._executor = SingleThreadedExecutor(context=self._context)
        self._executor.add_node(self.node)

    def __enter__(self):
        return self

    def __exit__(self, *_):
        for process in self._processes:
            process.send_signal(signal.SIGINT)
        for process in self._processes:
            try:
                process.wait(5)
            finally:
                process.kill()
        self.node.destroy_node()
        rclpy.shutdown(context=self._context)
        print(self.log)

    @property
    def log(self):
        return self._log.read_text() if self._log.exists() else ""

    def start(self, executable, command=None, **parameters):
        installed = Path(get_package_prefix("sceneparser")) / "lib/sceneparser" / executable
        arguments = ["--ros-args", "-r", f"__ns:={self.namespace}"]
        for name, value in parameters.items():
            arguments += ["-p", f"{name}:={value}"]
        with self._log.open("a") as log:
            process = subprocess.Popen(
                [*(command or [installed]), *arguments], stdout=log, stderr=log
            )
        self._processes.append(process)
        return process

    def publisher(self, topic="image", kind=Image, reliable=True):
        policy = ReliabilityPolicy.RELIABLE if reliable else ReliabilityPolicy.BEST_EFFORT
        return self.node.create_publisher(kind, topic, QoSProfile(depth=5, reliability=policy))

    def collect(self, kind, topic):
        messages = []
        self.node.create_subscription(kind, topic, messages.append, 1000)
        return messages

    def spin(self, seconds):
        end = time.monotonic() + seconds
        while (left := end - time.monotonic()) > 0:
            self._executor.spin_once(left)

    def until(self, condition, doing=None, timeout=60, period=0.05):
        end = time.monotonic() + timeout
        while not (result := condition()):
            assert time.monotonic() < end, "timed out"
            if doing:
                doing()
            self.spin(period)
        return result

    def ask(self, kind, name, **fields):
        client = self.node.create_client(kind, name)
        self.until(client.service_is_ready)
        self.spin(0.1)  # the reply's channel is discovered separately
        return client.call_async(kind.Request(**fields))

    def call(self, kind, name, **fields):
        future = self.ask(kind, name, **fields)
        self.until(future.done)
        return future.result()

    def state(self):
        return self.call(GetState, "sceneparser/get_state").current_state.label

    def transition(self, label):
        request = ChangeState.Request()
        request.transition.label = label
        return self.call(ChangeState, "sceneparser/change_state", transition=request.transition)

    def set(self, name, value, node="sceneparser"):
        change = [Parameter(name, value=value).to_parameter_msg()]
        return self.call(SetParameters, f"{node}/set_parameters", parameters=change).results[0]


def scene_for(rig, camera, received, image):
    def answered():
        return next((scene for scene in received if scene.header == image.header), None)

    return rig.until(answered, lambda: camera.publish(image), period=0.2)


def start_altered(rig, gate, **parameters):
    command = [sys.executable, Path(__file__).with_name("altered_node.py"), gate]
    return rig.start("parser_node", command, model=STANDIN, **parameters)
