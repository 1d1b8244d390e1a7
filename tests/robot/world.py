"""Solids seen by a depth camera, by ray casting, and the messages that a driver would send."""

from typing import NamedTuple

import numpy as np
from scipy.spatial.transform import Rotation

from sceneparser_ros import Affordance, Object, Part, Scene
from sceneparser_ros.core.boxes import centre
from sceneparser_ros.core.camera import Camera, ray_grid
from sceneparser_ros.geometry.transforms import apply
from sceneparser_ros.parsers.base import Parser
from sceneparser_ros.pipeline.messages import vector_message
from sceneparser_ros.sensors.bag_types import make

CAMERA = Camera((640, 480), (600.0, 600.0), (320.0, 240.0))


def pose(xyz=(0, 0, 0), degrees=(0, 0, 0)):
    matrix = np.eye(4)
    matrix[:3, :3], matrix[:3, 3] = Rotation.from_euler("xyz", degrees, True).as_matrix(), xyz
    return matrix


class Block(NamedTuple):
    middle: tuple
    size: tuple

    def hit(self, origin, rays):
        with np.errstate(all="ignore"):
            ends = [
                (np.add(self.middle, np.multiply(self.size, s)) - origin) / rays
                for s in (-0.5, 0.5)
            ]
        near, far = np.minimum(*ends).max(-1), np.maximum(*ends).min(-1)
        return np.where((near < far) & (near > 0), near, np.inf)


class Rod(NamedTuple):
    """A round bar along y."""

    middle: tuple
    radius: float
    length: float

    def hit(self, origin, rays):
        start = origin - self.middle
        a, b = (rays[..., ::2] ** 2).sum(-1), rays[..., ::2] @ start[::2]
        with np.errstate(all="ignore"):
            root = np.sqrt(b**2 - a * (start[::2] @ start[::2] - self.radius**2))
            ends = [(s * self.length - start[1]) / rays[..., 1] for s in (-0.5, 0.5)]
        near, far = (
            np.maximum((-b - root) / a, np.minimum(*ends)),
            np.minimum((root - b) / a, np.maximum(*ends)),
        )
        return np.where(near < far, near, np.inf)


def render(solids, placed, camera=CAMERA):
    """Each solid's own depth [solids, height, width], when their frame is at `placed`."""
    back = np.linalg.inv(placed)
    return np.array([solid.hit(back[:3, 3], ray_grid(camera) @ back[:3, :3].T) for solid in solids])


def box_of(depths):
    ys, xs = np.nonzero(np.isfinite(depths).any(axis=0))
    return xs.min(), ys.min(), xs.max() + 1, ys.max() + 1


class Thing(NamedTuple):
    """In its frame, as in a camera's, x is right, y down and z away."""

    body: list
    handle: list
    around: list
    grip: tuple  # on the handle's near face
    width: float

    def seen(self, placed, camera=CAMERA):
        """The depth image, and the 2D tree whose point is at the grip or in the handle's hole."""
        body, handle, around = (render(solids, placed, camera) for solids in self[:3])
        box, hollow = box_of(handle), len(self.handle) > 1
        point = centre(box) if hollow else camera.pixels(self.grip_at(placed)[None])[0]
        part = Part(
            part_name="handle",
            bbox=box,
            affordances=[Affordance(action="grasp", point=point)],
        )
        item = Object(name="thing", bbox=box_of(np.concatenate([body, handle])), parts=[part])
        return np.concatenate([body, handle, around]).min(axis=0), item

    def off_the_handle(self, point, placed):
        """Metres from the nearest visible sample of it."""
        depth = render(self.handle, placed).min(axis=0)
        surface = (ray_grid(CAMERA) * depth[..., None])[np.isfinite(depth)]
        return np.linalg.norm(surface - point, axis=1).min()

    def grip_at(self, placed):
        return apply(placed, np.array(self.grip))


WALL = Block((0, 0, 0.4), (9, 9, 0.1))
DRAWER = Thing(
    [Block((0, 0, 0.01), (0.3, 0.34, 0.02))],
    [Block((0, 0, -0.03), (0.016, 0.14, 0.012))],
    [Block((0, 0, 0.07), (9, 9, 0.1))],
    (0, 0, -0.036),
    0.016,
)
MUG = Thing(
    [Rod((0, 0, 0), 0.04, 0.1)],
    [
        Block((0.074, 0, 0), (0.012, 0.076, 0.012)),
        Block((0.058, -0.032, 0), (0.04, 0.012, 0.012)),
        Block((0.058, 0.032, 0), (0.04, 0.012, 0.012)),
    ],
    [Block((0, 0.1, 0), (9, 0.1, 0.6)), WALL],
    (0.074, 0, -0.006),
    0.012,
)


class Knows(Parser):
    """A parser that gives these trees in turn, for tests of all that comes after parsing."""

    name = "known"

    def __init__(self, trees):
        self._trees = iter(trees)

    def _parse(self, requests, cancel):
        return [
            Scene(objects=[o.model_copy(deep=True) for o in next(self._trees)]) for _ in requests
        ]


def header(seconds, frame, make=make):
    sec, nanosec = divmod(round(seconds * 1e9), 10**9)
    return make(
        "std_msgs/Header",
        stamp=make("builtin_interfaces/Time", sec=sec, nanosec=nanosec),
        frame_id=frame,
    )


def image(pixels, encoding="rgb8", seconds=1, frame="optical", **fields):
    data = np.frombuffer(pixels.tobytes(), np.uint8)
    shape = {"height": len(pixels), "width": pixels.shape[1], "step": pixels[0].nbytes}
    return make(
        "sensor_msgs/Image",
        header=header(seconds, frame),
        encoding=encoding,
        data=data,
        **shape | fields,
    )


def millimetres(metres):
    return (np.nan_to_num(metres, posinf=0) * 1000).round().astype(np.uint16)


def standing(table, height=40):
    """Millimetres, in which a drawn table's items are 0.8 m away and stand out from it."""
    depth = np.full((480, 640), 800 + height, np.uint16)
    for x1, y1, x2, y2 in (map(round, item.box) for item in table.items):
        depth[y1:y2, x1:x2] = 800
    return depth


def info(camera=CAMERA, frame="optical", make=make, **fields):
    (fx, fy), (cx, cy) = camera.focal, camera.centre
    model = "equidistant" if camera.fisheye else "plumb_bob"
    known = {
        "k": [fx, 0.0, cx - 0.5, 0.0, fy, cy - 0.5, 0.0, 0.0, 1.0],
        "d": list(camera.distortion),
    }
    known |= {"width": camera.size[0], "height": camera.size[1], "distortion_model": model}
    return make("sensor_msgs/CameraInfo", header=header(0, frame, make), **known | fields)


def tf(parent, child, matrix, seconds=0, make=make):
    turn = Rotation.from_matrix(matrix[:3, :3]).as_quat()
    transform = make(
        "geometry_msgs/Transform",
        translation=vector_message(make, "Vector3", matrix[:3, 3]),
        rotation=vector_message(make, "Quaternion", turn),
    )
    fields = {
        "header": header(seconds, parent, make),
        "child_frame_id": child,
        "transform": transform,
    }
    return make("tf2_msgs/TFMessage", transforms=[make("geometry_msgs/TransformStamped", **fields)])
