"""Asking a chat model for a pydantic model, and reading what it gives."""

from typing import Any, TypeVar

from pydantic import BaseModel, ValidationError

from sceneparser_ros.core.errors import NonsenseError

Reply = TypeVar("Reply", bound=BaseModel)


def reply_format(kind: type[BaseModel]) -> dict[str, Any]:
    """OpenAI's strict mode wants every key required, no other allowed, and no defaults."""
    schema = kind.model_json_schema()
    for record in (schema, *schema.get("$defs", {}).values()):
        record.update(required=list(record["properties"]), additionalProperties=False)
        for field in record["properties"].values():
            field.pop("default", None)
    name = kind.__name__.strip("_").lower()
    return {"type": "json_schema", "json_schema": {"name": name, "strict": True, "schema": schema}}


def read_reply(text: str, kind: type[Reply]) -> Reply:
    """Some servers ignore the schema, and models put prose or a code fence around their JSON."""
    try:
        return kind.model_validate_json(text[text.find("{") : text.rfind("}") + 1])
    except ValidationError:
        raise NonsenseError(
            f"the reply is not in the form that was asked for: {text[:80]!r}"
        ) from None
