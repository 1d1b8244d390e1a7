"""How frames become scenes. The command line's flags and the node's parameters come from here."""

from typing import Literal

from pydantic import Field

from sceneparser_ros.parsers.settings import Checked


class Options(Checked):
    target_frame: str = Field(default="", description="tf frame of 3D results; empty: the camera's")
    fixed_frame: str = Field(
        default="", description="tf frame in which objects stay put; empty: odom, or tf's root"
    )
    tf_namespace: str = Field(
        default="", description="where this robot's tf topics are; empty: nearest to the camera's"
    )
    rectified: Literal["auto", "always", "never"] = Field(
        default="auto", description="are images undistorted: always, never, or auto: if _rect"
    )
    depth_scale: float = Field(
        default=0.0, ge=0, description="metres in a unit of depth; 0: 0.001 for 16UC1, 1 for 32FC1"
    )
    max_depth_skew: float = Field(
        default=0.04, ge=0, description="seconds by which depth may differ from its image"
    )
    max_wait: float = Field(
        default=0.2, ge=0, le=5, description="seconds that an image waits for its depth and tf"
    )
    max_age: float = Field(
        default=5.0, gt=0, description="seconds for which a result is followed through later frames"
    )
    min_score: float = Field(default=0.0, ge=0, le=1, description="drop nodes that score lower")
    ignore_mask: str = Field(
        default="", description="an image that is white where the camera sees the robot itself"
    )
