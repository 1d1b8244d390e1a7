"""Camera images in, object -> part -> affordance trees out.

frame = sceneparser_ros.Frame.from_arrays(rgb, depth=metres, intrinsics=K)
scene = sceneparser_ros.Perception("builtin").parse(frame, targets=["cup"])
"""

import os

from sceneparser_ros.core.errors import InputError, ModelError, SceneParserError
from sceneparser_ros.core.frame import Frame
from sceneparser_ros.core.hierarchy import Affordance, Object, Part, Scene
from sceneparser_ros.parsers.base import Parser, Request
from sceneparser_ros.parsers.loading import load
from sceneparser_ros.perception import Perception
from sceneparser_ros.planning.loading import load_planner
from sceneparser_ros.planning.plans import Plan, Planner, Step

# torch's threads spin for milliseconds while they wait for each other. Where other programs want
# the cores too, as on a robot, that makes a parse ten times slower. It is read when torch loads.
if "OMP_WAIT_POLICY" not in os.environ:
    os.environ.setdefault("GOMP_SPINCOUNT", "1000")

__all__ = [
    "Affordance",
    "Frame",
    "InputError",
    "ModelError",
    "Object",
    "Parser",
    "Part",
    "Perception",
    "Plan",
    "Planner",
    "Request",
    "Scene",
    "SceneParserError",
    "Step",
    "load",
    "load_planner",
]
