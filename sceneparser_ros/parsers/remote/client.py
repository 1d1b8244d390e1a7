"""A small client for the chat completions API."""

import base64
import io
import os
import time
from concurrent.futures import Future, wait
from contextlib import suppress
from threading import Event, Thread
from typing import Any, NamedTuple
from urllib.parse import unquote, urlsplit

import requests
from PIL import Image
from pydantic import BaseModel, Field, ValidationError
from requests.adapters import HTTPAdapter
from urllib3 import Retry
from urllib3.exceptions import HTTPError, InvalidHeader, MaxRetryError

from sceneparser_ros.core.arrays import Rgb
from sceneparser_ros.core.errors import InputError, ModelError, NonsenseError
from sceneparser_ros.parsers.base import raise_if_cancelled

KEY_VARIABLE = "SCENEPARSER_API_KEY"
PAUSES = (0.5, 1.0)  # seconds before each retry, unless the server names its own
MAX_REPLY_BYTES = 8 << 20
_OPENAI = "api.openai.com"
_TICK = 0.05  # seconds between looks at the cancel event


class _Response(NamedTuple):
    status: int | None  # None: the server was not reached
    data: bytes
    retry_after: str = ""

    @property
    def is_passing(self) -> bool:
        return self.status is None or self.status in (408, 429) or self.status >= 500

    def pause(self, usual: float) -> float:
        with suppress(ValueError):  # gateways send fractions, which urllib3 refuses
            return max(0.0, float(self.retry_after))
        with suppress(InvalidHeader):
            return Retry().parse_retry_after(self.retry_after)
        return usual


class Reply(NamedTuple):
    text: str
    cut_off: bool
    tokens: int


class _Message(BaseModel):
    content: str | None = None
    refusal: str | None = None


class _Choice(BaseModel):
    message: _Message
    finish_reason: str | None = None


class _Usage(BaseModel):
    completion_tokens: int = 0


class _Completion(BaseModel):
    choices: list[_Choice] = Field(min_length=1)
    usage: _Usage | None = None


class _Model(BaseModel):
    id: str


class _Models(BaseModel):
    data: list[_Model]


def image_part(rgb: Rgb) -> dict[str, Any]:
    file = io.BytesIO()
    Image.fromarray(rgb).save(file, "JPEG", quality=95, subsampling=0)
    url = "data:image/jpeg;base64," + base64.b64encode(file.getvalue()).decode()
    return {"type": "image_url", "image_url": {"url": url}}


def _without_thinking(content: str | None) -> str:
    """A server that has no parser for the model's reasoning leaves it, drafts and all, in front."""
    text = (content or "").rpartition("</think>")[2].strip()
    return "" if text.startswith("<think>") else text


class Client:
    """For a URL such as http://localhost:8000/v1#model. A server's only model needs no name."""

    def __init__(self, url: str, timeout: float) -> None:
        try:
            parts = urlsplit(url)
        except ValueError:
            raise InputError("the server's URL is malformed") from None
        if "@" in parts.netloc or parts.query:  # the URL is logged, and travels in every result
            raise InputError(
                f"the URL may hold no password or query; put the key in {KEY_VARIABLE}"
            )
        path = parts.path.rstrip("/").removesuffix("/chat/completions") or "/v1"
        self._base = f"{parts.scheme}://{parts.netloc}{path}"
        self._timeout = timeout
        # A key meant for OpenAI is never sent to another server.
        is_openai = (parts.scheme, parts.hostname) == ("https", _OPENAI)
        fallback = os.environ.get("OPENAI_API_KEY", "") if is_openai else ""
        self._key = os.environ.get(KEY_VARIABLE, fallback).strip()
        if not (self._key.isascii() and self._key.isprintable()):
            raise InputError(f"{KEY_VARIABLE} holds a character that no key has")
        self._session = requests.Session()
        self._session.auth = self._sign  # or requests puts a password from ~/.netrc in its place
        self._session.mount(self._base, HTTPAdapter(pool_maxsize=64))
        self._limit = "max_tokens"
        self._greedy = {"temperature": 0}
        self.model = unquote(parts.fragment) or self._only_model()
        self.name = f"{self._base}#{self.model}"

    def complete(
        self,
        messages: list[dict[str, Any]],
        max_tokens: int,
        cancel: Event | None = None,
        **options: Any,
    ) -> Reply:
        """One reply, greedy if the model allows. Any fault of the server's is a `ModelError`.

        If it is a `NonsenseError`, only this question is at fault, and others may be answered.
        """
        deadline = time.monotonic() + self._timeout
        body = {"model": self.model, "messages": messages, self._limit: max_tokens} | options
        request: dict[str, Any] | None = body | self._greedy
        while request:
            response = self._call("chat/completions", request, cancel, deadline)
            request = self._mended(request, response)
        try:
            completion = _Completion.model_validate_json(data := self._content(response))
        except ValidationError:
            raise self._error("the reply is not a chat completion", data) from None
        choice = completion.choices[0]
        usage = completion.usage or _Usage()
        text = _without_thinking(choice.message.content)
        cut_off = choice.finish_reason == "length"
        if choice.finish_reason in ("abort", "error"):  # vLLM's, with whatever it had written
            raise self._error(f"the server gave up on the reply ({choice.finish_reason})")
        if not text:
            spent = f"all of max_tokens={max_tokens} went before an answer began"
            why = choice.message.refusal or (spent if cut_off else choice.finish_reason)
            raise self._error(f"the reply is empty ({why})", kind=NonsenseError)
        return Reply(self._redact(text), cut_off, usage.completion_tokens)

    def _mended(self, request: dict[str, Any], response: _Response) -> dict[str, Any] | None:
        """The request without a parameter that the server has refused, if it has."""
        said = response.data.lower() if response.status == 400 else b""
        rest = dict(request)
        limit = next(
            (key for key in request if key in ("max_tokens", "max_completion_tokens")), None
        )
        # OpenAI's reasoning models, under any host's name, refuse the first two.
        if b"use 'max_completion_tokens'" in said and limit == "max_tokens":
            self._limit = "max_completion_tokens"
            rest[self._limit] = rest.pop(limit)
        elif b"unsupported" in said and b"'temperature'" in said and "temperature" in request:
            self._greedy = {}
            del rest["temperature"]
        elif b"context length" in said and limit:
            del rest[limit]  # vLLM then allows what room the prompt leaves, which is less
        else:
            return None
        return rest

    def _only_model(self) -> str:
        data = self._content(self._call("models", None, None, time.monotonic() + self._timeout))
        try:
            names = [model.id for model in _Models.model_validate_json(data).data]
        except ValidationError:
            raise self._error("the reply is not a list of models", data) from None
        if len(names) != 1:
            raise self._error(f"add #MODEL to the URL; the server has {', '.join(names[:20])}")
        return names[0]

    def _call(
        self, path: str, body: dict[str, Any] | None, cancel: Event | None, deadline: float
    ) -> _Response:
        """Retries are made here, so that none is sent, and paid for, once nobody is waiting."""
        for usual in PAUSES:
            response = self._attempt(path, body, cancel, deadline)
            if not response.is_passing or time.monotonic() + response.pause(usual) > deadline:
                return response
            (cancel or Event()).wait(response.pause(usual))
            raise_if_cancelled(cancel)
        return self._attempt(path, body, cancel, deadline)

    def _attempt(
        self, path: str, body: dict[str, Any] | None, cancel: Event | None, deadline: float
    ) -> _Response:
        """On a thread, since a socket's time-out bounds each read but not the whole reply."""
        result: Future[_Response] = Future()

        def send() -> None:
            try:
                result.set_result(self._send(path, body))
            except Exception as error:
                result.set_exception(error)

        Thread(target=send, daemon=True).start()
        while not wait([result], _TICK).done:
            raise_if_cancelled(cancel)
            if time.monotonic() > deadline:
                raise self._error(f"no reply within timeout={self._timeout:g} seconds")
        return result.result()

    def _send(self, path: str, body: dict[str, Any] | None) -> _Response:
        try:
            with self._session.request(
                "POST" if body else "GET",
                f"{self._base}/{path}",
                json=body,
                timeout=self._timeout + 1,
                allow_redirects=False,  # the images are for this server only
                stream=True,
            ) as response:
                data: bytes = response.raw.read(MAX_REPLY_BYTES, decode_content=True)
        except (OSError, HTTPError) as error:
            cause: BaseException = error
            while cause.__context__:
                cause = cause.__context__
            if isinstance(error.__context__, MaxRetryError):
                return _Response(None, str(cause).encode())
            # Not tried again: the server may be working on it still, and charging for it.
            raise self._error(f"the connection failed: {cause}") from None
        return _Response(response.status_code, data, response.headers.get("Retry-After", ""))

    def _sign(self, request: requests.PreparedRequest) -> requests.PreparedRequest:
        if self._key:
            request.headers["Authorization"] = f"Bearer {self._key}"
        return request

    def _content(self, response: _Response) -> bytes:
        if response.status == 200:
            return response.data
        what = f"HTTP {response.status}" if response.status else "the connection failed"
        if response.status == 401:
            what += f" (the key is read from {KEY_VARIABLE})"
        elif response.retry_after:
            what += f" (Retry-After: {response.retry_after:.40})"
        raise self._error(what, response.data)

    def _redact(self, text: str) -> str:
        # Local servers are often given a dummy key, such as "x", which any text may hold.
        return text.replace(self._key, "<key>") if len(self._key) >= 8 else text

    def _error(
        self, what: str, data: bytes = b"", kind: type[ModelError] = ModelError
    ) -> ModelError:
        said = " ".join(self._redact(data.decode(errors="replace")).split())[:200]
        return kind(f"{self._base}: {self._redact(what)}" + (f": {said}" if said else ""))
