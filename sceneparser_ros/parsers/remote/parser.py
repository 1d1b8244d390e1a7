"""The parser for a model behind an OpenAI-compatible server."""

import json
import logging
from collections.abc import Sequence
from concurrent.futures import ThreadPoolExecutor
from functools import partial
from threading import Event
from typing import Any

from sceneparser_ros.core.arrays import Rgb
from sceneparser_ros.core.config import ModelConfig
from sceneparser_ros.core.errors import InputError, ModelError
from sceneparser_ros.core.hierarchy import Answer, Scene, Stats
from sceneparser_ros.parsers.answers import answer_from, failed_answer, scene_from
from sceneparser_ros.parsers.base import Parser, Request, raise_if_cancelled
from sceneparser_ros.parsers.remote.client import Client, Reply, image_part
from sceneparser_ros.parsers.remote.conventions import (
    CONVENTIONS,
    GENERAL_LIMITS,
    TOKENS,
    convention_of,
)
from sceneparser_ros.protocol import prompts
from sceneparser_ros.protocol.answers import is_whole, read_nodes
from sceneparser_ros.protocol.grammar import HIERARCHY, Node
from sceneparser_ros.protocol.images import CELL, PixelLimits, model_size, resize

log = logging.getLogger(__name__)

REQUESTS_AT_ONCE = 4

_TASK = """{what}
For each object give its name, its bbox and its functional parts. For each part give its name, \
its bbox, and its affordances: an action as a verb, and the point on the part at which to do it.
{coordinates}
Answer with one JSON object and nothing else, in this form:
{{"objects": [{{"name": "...", "bbox": [...], "parts": [{{"part_name": "...", "bbox": [...], \
"affordances": [{{"action": "...", "point": [...]}}]}}]}}]}}
If there is no such object, answer {{"objects": []}}."""


def _schema(depth: int = 0, **fields: Any) -> dict[str, Any]:
    """The JSON schema of a record with these fields, and its list of nodes at `depth`."""
    if depth < len(HIERARCHY.levels):
        level = HIERARCHY.levels[depth]
        count = {"minItems": level.coordinates, "maxItems": level.coordinates}
        place = {"type": "array", "items": {"type": "number"}} | count
        node = _schema(depth + 1, **{level.label_key: {"type": "string"}, level.place_key: place})
        fields[str(level.list_key)] = {"type": "array", "items": node}
    closed = {"required": list(fields), "additionalProperties": False}
    return {"type": "object", "properties": fields} | closed


class RemoteParser(Parser):
    def __init__(self, url: str, settings: ModelConfig) -> None:
        self._client = Client(url, settings.timeout)
        self.name = self._client.name
        self.batch_size = settings.batch_size or REQUESTS_AT_ONCE
        self._max_tokens = settings.max_tokens
        chosen = settings.coordinates
        self._coordinates = convention_of(self._client.model) if chosen == "auto" else chosen
        self.is_checkpoint = self._coordinates == TOKENS
        usual = PixelLimits().max_pixels if self.is_checkpoint else GENERAL_LIMITS.max_pixels
        self._limits = PixelLimits(max_pixels=settings.max_pixels or usual)
        log.info("model %s, with coordinates as %s", self.name, self._coordinates)

    def _resized(self, rgb: Rgb) -> Rgb:
        return resize(rgb, model_size((rgb.shape[1], len(rgb)), self._limits, CELL))

    def ask_checkpoint(self, rgb: Rgb, question: str, cancel: Event | None = None) -> Reply:
        """Ask as the paper's checkpoints are asked. The last three options are vLLM's."""
        content = [image_part(self._resized(rgb)), {"type": "text", "text": question}]
        reply = self._client.complete(
            [{"role": "system", "content": prompts.SYSTEM}, {"role": "user", "content": content}],
            self._max_tokens,
            cancel,
            repetition_penalty=prompts.REPETITION_PENALTY,
            skip_special_tokens=False,
            spaces_between_special_tokens=False,
        )
        if '"bbox": ""' in reply.text:
            raise ModelError(
                f"{self.name} leaves out the coordinates, which are special tokens; "
                "use vLLM, or llama-server with --special"
            )
        return reply

    def check_targets(self, targets: Sequence[str]) -> None:
        for target in targets:
            if "<|" in target:  # the server would read it as a control token
                raise InputError(f"a target sent to a server cannot hold '<|': {target!r}")

    def _parse(self, requests: Sequence[Request], cancel: Event | None) -> list[Scene]:
        pool = ThreadPoolExecutor(self.batch_size)
        try:
            asked = [[pool.submit(self._ask, r, t, cancel) for t in r.questions] for r in requests]
            scenes = []
            for request, futures in zip(requests, asked, strict=True):
                answers, tokens = zip(*(future.result() for future in futures), strict=True)
                stats = Stats(tokens=sum(tokens))
                scenes.append(scene_from(request.questions, answers, stats, request.size))
            return scenes
        finally:
            pool.shutdown(wait=False, cancel_futures=True)

    def _ask(
        self, request: Request, target: str | None, cancel: Event | None
    ) -> tuple[Answer, int]:
        raise_if_cancelled(cancel)
        reply = Reply("", False, 0)
        try:
            if self.is_checkpoint:
                reply = self.ask_checkpoint(request.rgb, prompts.question(target), cancel)
                nodes = read_nodes(reply.text)
            else:
                pixels = self._resized(request.rgb)
                reply = self._ask_general(pixels, target, cancel)
                nodes = self._read_general(reply.text, pixels)
        except (ModelError, InputError) as error:
            return failed_answer(error, reply.text), reply.tokens
        cut_off = None
        if not is_whole(reply.text):
            limit = f"the answer reached max_tokens={self._max_tokens}"
            cut_off = limit if reply.cut_off else "the answer is unfinished or malformed"
        return answer_from(reply.text, nodes, request.size, cut_off), reply.tokens

    def _ask_general(self, pixels: Rgb, target: str | None, cancel: Event | None) -> Reply:
        what = "Find all objects in this image that one could interact with."
        if target:
            name = json.dumps(target, ensure_ascii=False)
            what = f"Find every object of the category {name} in this image, and use that name."
        coordinates = CONVENTIONS[self._coordinates].describe((pixels.shape[1], len(pixels)))
        text = {"type": "text", "text": _TASK.format(what=what, coordinates=coordinates)}
        schema = {"name": "scene", "strict": True, "schema": _schema()}
        return self._client.complete(
            [{"role": "user", "content": [image_part(pixels), text]}],
            self._max_tokens,
            cancel,
            response_format={"type": "json_schema", "json_schema": schema},
        )

    def _read_general(self, text: str, pixels: Rgb) -> list[Node]:
        bins = partial(CONVENTIONS[self._coordinates].bins, size=(pixels.shape[1], len(pixels)))
        # Past the last bracket, a number may have lost its last digits.
        return read_nodes(
            text[: text.rfind("]") + 1] or text[: text.find("[") + 1] or text, place=bins
        )
