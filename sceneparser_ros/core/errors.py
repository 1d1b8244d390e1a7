"""Errors whose message is meant for the user, as one line with no traceback."""

from collections.abc import Iterator
from contextlib import contextmanager


class SceneParserError(Exception):
    """Something that the user can put right."""


class InputError(SceneParserError, ValueError):
    """An image, file, target or setting that cannot be used."""


class ModelError(SceneParserError):
    """A model that cannot be loaded."""


class NonsenseError(ModelError):
    """A model answered, but not as it was asked to."""


class CancelledError(SceneParserError):
    """The caller cancelled the parse."""


@contextmanager
def naming(source: object) -> Iterator[None]:
    """Put the source's name before any `InputError`, since readers give only the cause."""
    try:
        yield
    except InputError as error:
        raise InputError(f"{source}: {error}") from None


def describe(error: Exception) -> str:
    """Our own errors speak for themselves. Others need their type."""
    return str(error) if isinstance(error, SceneParserError) else repr(error)
