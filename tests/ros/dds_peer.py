"""A best-effort camera or listener. Usage: dds_peer.py camera NAME, or dds_peer.py listener FILE"""

import array
import sys
from pathlib import Path

import rclpy
from rclpy.node import Node
from rclpy.qos import qos_profile_sensor_data
from sensor_msgs.msg import Image


def camera(node: Node, name: str) -> None:
    """Publishes a frame for each size in bytes that it reads, and answers when that is done."""
    publisher = node.create_publisher(Image, "image", qos_profile_sensor_data)
    for line in sys.stdin:
        message = Image(data=array.array("B", bytes(int(line))))
        message.header.frame_id = name
        publisher.publish(message)
        print("sent", flush=True)


def listener(node: Node, file: str) -> None:
    """Writes a line for each frame: its size in bytes, and its camera's name."""
    with Path(file).open("w") as log:

        def note(message: Image) -> None:
            print(len(message.data), message.header.frame_id, file=log, flush=True)

        node.create_subscription(Image, "image", note, qos_profile_sensor_data)
        print("listening", flush=True)
        rclpy.spin(node)


if __name__ == "__main__":
    role, argument = sys.argv[1:]
    rclpy.init()
    peer = Node(role, enable_rosout=False, start_parameter_services=False)
    {"camera": camera, "listener": listener}[role](peer, argument)
