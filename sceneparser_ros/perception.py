"""The Python front end: from frames to scenes and plans."""

from collections.abc import Sequence
from dataclasses import replace
from functools import cached_property
from os import PathLike

from numpy.typing import ArrayLike

from sceneparser_ros.core.config import ModelConfig, PipelineConfig
from sceneparser_ros.core.frame import Frame
from sceneparser_ros.core.hierarchy import Scene
from sceneparser_ros.parsers.base import Parser, clean_targets
from sceneparser_ros.parsers.loading import load
from sceneparser_ros.planning.loading import load_planner, scene_for
from sceneparser_ros.planning.plans import Plan, Planner, check_task


class _Config(ModelConfig, PipelineConfig):
    """Both, so that a misspelt keyword is matched against all of them."""


class Perception:
    """A model with all that the node does around it: filters, 3D and ids. Use it from one thread.

    `model` is what `load` takes, or a loaded parser. `planner` is what `load_planner` takes. The
    other keywords are the model's settings and the node's parameters.
    """

    def __init__(
        self,
        model: str | PathLike[str] | Parser | None = None,
        *,
        planner: str | None = None,
        **settings: object,
    ) -> None:
        from sceneparser_ros.pipeline.pipeline import Pipeline  # which loads OpenCV

        self._config = _Config.checked(**settings)
        self._planner_name = planner
        if not isinstance(model, Parser):
            model = load(model, **self._config.model_dump(include=set(ModelConfig.model_fields)))
        self.pipeline = Pipeline(model, self._config, rotate=self._config.degrees)

    def parse(self, frame: Frame | ArrayLike, targets: Sequence[str] = ()) -> Scene:
        """The frame's scene, or an RGB array's. Check its `status`: a frame can fail."""
        [scene] = self.pipeline.process([self._frame(frame)], clean_targets(targets))
        return scene

    def plan(self, frame: Frame | ArrayLike, task: str) -> Plan:
        """Steps for a task in English. Check the `status`: there are none unless it is ok."""
        check_task(task)
        frame = self._frame(frame)
        scene = scene_for(task, self.pipeline, frame)
        return self._planner.plan(task, scene, frame.rgb)

    @cached_property
    def _planner(self) -> Planner:
        config = self._config
        return load_planner(
            self._planner_name, timeout=config.timeout, max_tokens=config.max_tokens
        )

    def _frame(self, given: Frame | ArrayLike) -> Frame:
        frame = given if isinstance(given, Frame) else Frame.from_arrays(given)
        depth = frame.depth
        scale = self._config.depth_scale
        if depth and scale:
            return replace(frame, depth=replace(depth, read=lambda: depth.metres * scale))
        return frame
