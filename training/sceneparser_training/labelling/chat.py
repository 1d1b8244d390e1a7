"""A multimodal model on an OpenAI-compatible server as the proposer, as GPT-5 is in the paper."""

import json
from collections.abc import Sequence
from typing import TypeVar

import numpy as np
from PIL import Image, ImageOps
from pydantic import BaseModel

from sceneparser_ros.parsers.remote.client import Client, image_part
from sceneparser_ros.parsers.remote.replies import read_reply, reply_format
from sceneparser_training.labelling.roles import Cutout, Phrase, Use
from sceneparser_training.labelling.store import Store
from sceneparser_training.names import Names

_SIDE = 1024
_MAX_TOKENS = 8192  # reasoning models spend most of those unseen
MOST = 32  # of any list in a reply

_OBJECTS = """List the kinds of object in this image that a person or a robot could interact with{}.
Give each a short name, and a referring expression that would help a detector to find it."""
_PARTS = "This image shows an object called {}. List the names of its visible functional parts."
_USES = """This image shows an object called {}, with these parts: {}.
List what can be done with it. For each, give the action as a verb, describe in a few words the \
region at which it is done, and name the part that this is on, or null."""
_FORM = "\nAnswer with one JSON object and nothing else, in this form:\n"


class _Objects(BaseModel):
    objects: list[Phrase]


class _Parts(BaseModel):
    parts: list[str]


class _Uses(BaseModel):
    affordances: list[Use]


Reply = TypeVar("Reply", bound=BaseModel)
_EXAMPLES: dict[type[BaseModel], str] = {
    _Objects: '{"objects": [{"name": "...", "expression": "..."}]}',
    _Parts: '{"parts": ["..."]}',
    _Uses: '{"affordances": [{"action": "...", "region": "...", "part": "..."}]}',
}


class ChatProposer:
    def __init__(self, url: str, timeout: float, names: Names, store: Store) -> None:
        self._client = Client(url, timeout)
        self._store = store
        self._among = (
            f", of these kinds only: {json.dumps([*names.objects])}" if names.objects else ""
        )
        self.name = self._client.name

    def objects(self, image: Image.Image) -> list[Phrase]:
        return self._ask(image, _OBJECTS.format(self._among), _Objects).objects[:MOST]

    def parts(self, cutout: Cutout) -> list[str]:
        question = _PARTS.format(json.dumps(cutout.name))
        return self._ask(cutout.picture, question, _Parts).parts[:MOST]

    def uses(self, cutout: Cutout, parts: Sequence[str]) -> list[Use]:
        question = _USES.format(json.dumps(cutout.name), json.dumps(parts))
        return self._ask(cutout.picture, question, _Uses).affordances[:MOST]

    def _ask(self, image: Image.Image, question: str, kind: type[Reply]) -> Reply:
        small = ImageOps.contain(image, (_SIDE, _SIDE)) if max(image.size) > _SIDE else image
        text = question + _FORM + _EXAMPLES[kind]
        messages = [
            {
                "role": "user",
                "content": [image_part(np.asarray(small)), {"type": "text", "text": text}],
            }
        ]

        def ask() -> str:
            return self._client.complete(
                messages, _MAX_TOKENS, response_format=reply_format(kind)
            ).text

        return read_reply(self._store.once(self._client.model, messages, ask), kind)
