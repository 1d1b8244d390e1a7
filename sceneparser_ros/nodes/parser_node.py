"""Camera images in, scenes out."""

import gc
import importlib.util
from collections.abc import Callable
from functools import partial
from typing import Any

from lifecycle_msgs.srv import ChangeState
from rclpy.lifecycle import LifecycleNode, TransitionCallbackReturn

from sceneparser_ros.core.config import ModelConfig, PipelineConfig
from sceneparser_ros.core.errors import InputError, ModelError, describe, naming
from sceneparser_ros.nodes import parameters
from sceneparser_ros.nodes.outputs import Outputs
from sceneparser_ros.nodes.parameters import DynamicParams, NodeConfig
from sceneparser_ros.nodes.requests import Requests
from sceneparser_ros.nodes.running import (
    exempt_from_collection,
    halt_if_ending,
    run_node,
    steady_timer,
)
from sceneparser_ros.nodes.session import Session
from sceneparser_ros.parsers.base import Parser
from sceneparser_ros.parsers.loading import load
from sceneparser_ros.pipeline.pipeline import Pipeline

SUCCESS = TransitionCallbackReturn.SUCCESS
FAILURE = TransitionCallbackReturn.FAILURE
_FIXED = (NodeConfig, ModelConfig, PipelineConfig)  # while the node is configured
_PER_CAMERA = ("ignore_mask", "rotate", "depth_scale", "tf_namespace")


class ParserNode(LifecycleNode):
    """Configuring loads the model, and activating starts to listen."""

    def __init__(self) -> None:
        super().__init__("sceneparser")
        parameters.declare_all(self, DynamicParams, *_FIXED)
        self._pipelines: dict[str, Pipeline] = {}
        self._outputs: dict[str, Outputs] = {}
        self._session: Session | None = None
        self._requests = Requests(self, lambda: self._session.live if self._session else None)
        steady_timer(self, 0.05, self._requests.settle)
        parameters.vet_changes(self, self._change)
        for service in self.services:
            if service.srv_type is ChangeState:
                service.callback = partial(_change_state, service.callback)

    def on_configure(self, state: Any) -> Any:
        try:
            setup = parameters.read(self, NodeConfig)
            options = parameters.read(self, PipelineConfig)
            if setup.detections and importlib.util.find_spec("vision_msgs") is None:
                raise InputError("detections needs the ROS package vision_msgs")
            targets = parameters.read(self, DynamicParams).targets
            parser = load(setup.model, **parameters.read(self, ModelConfig).model_dump())
            halt_if_ending()
            parser.check_targets(targets)
            cameras = setup.cameras or [""]
            self._pipelines = {name: self._pipeline(name, parser, options) for name in cameras}
            for name in cameras:
                self._outputs[name] = Outputs(self, name, detections=setup.detections)
        except Exception as error:  # rclpy would swallow the reason
            self.get_logger().error(describe(error))
            self.on_cleanup(state)
            return FAILURE
        exempt_from_collection()
        return SUCCESS

    def on_activate(self, state: Any) -> Any:
        try:
            self._session = Session(self, self._pipelines, self._outputs)
            self._tune(parameters.read(self, DynamicParams))
        except Exception as error:
            self.get_logger().error(describe(error))
            self.on_deactivate(state)
            return FAILURE
        return SUCCESS

    def on_deactivate(self, state: Any, timeout: float | None = None) -> Any:
        if self._session:
            self._session.close(timeout)
            self._session = None
        return SUCCESS

    def on_cleanup(self, state: Any) -> Any:
        for outputs in self._outputs.values():
            outputs.destroy()
        self._pipelines = {}
        self._outputs = {}
        gc.unfreeze()
        gc.collect()  # the model holds cycles, and the next one may need its memory
        return SUCCESS

    def on_shutdown(self, state: Any) -> Any:
        self.on_deactivate(state)
        return self.on_cleanup(state)

    def destroy_node(self) -> None:
        self.on_deactivate(None, timeout=0.5)
        # rclpy leaves these two, and with them the node's shared memory.
        self._requests.destroy()
        self._state_machine.destroy_when_not_in_use()
        super().destroy_node()

    def _pipeline(self, camera: str, parser: Parser, options: PipelineConfig) -> Pipeline:
        """Each camera is mounted in its own way, and may be of its own make."""
        if not camera:
            return Pipeline(parser, options)
        own = {}
        for name in _PER_CAMERA:
            if not self.has_parameter(f"{camera}.{name}"):
                parameters.declare(self, f"{camera}.{name}", "", f"{name} for the camera {camera}")
            if (value := self.get_parameter(f"{camera}.{name}").value) != "":
                own[name] = value
        with naming(camera):
            rotate = ModelConfig.checked(rotate=own.pop("rotate", "auto")).degrees
            return Pipeline(
                parser, PipelineConfig.checked(**options.model_dump() | own), rotate=rotate
            )

    def _change(self, changes: list[Any]) -> None:
        fixed = {name for group in _FIXED for name in group.model_fields}
        for change in changes if self._pipelines else ():
            if change.name.rpartition(".")[2] in fixed:
                raise InputError(f"{change.name} can change only while the node is unconfigured")
        for group in _FIXED:
            group.checked(**{c.name: c.value for c in changes if c.name in group.model_fields})
        tuning = parameters.read(self, DynamicParams, changes)
        for pipeline in self._pipelines.values():
            pipeline.parser.check_targets(tuning.targets)
        self._tune(tuning)

    def _tune(self, tuning: DynamicParams) -> None:
        if session := self._session:
            session.live.targets = tuning.targets
            session.live.on_demand = tuning.on_demand
            session.raw_answers = tuning.raw_answers


def _change_state(change: Callable[[Any, Any], Any], request: Any, response: Any) -> Any:
    """rclpy refuses a transition that is not open if it comes by label, but raises for an id."""
    try:
        return change(request, response)
    except RuntimeError:
        return ChangeState.Response(success=False)


def _start(node: ParserNode) -> None:
    if parameters.read(node, NodeConfig).autostart:
        for transition in (node.trigger_configure, node.trigger_activate):
            if transition() != SUCCESS:
                raise ModelError("the parser could not start")


def main() -> None:
    run_node(ParserNode, _start)
