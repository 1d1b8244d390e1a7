"""Reading YAML that people wrote."""

from pathlib import Path
from typing import Any

from ruamel.yaml import YAML
from ruamel.yaml.error import YAMLError

from sceneparser_ros.core.errors import InputError

MAX_FILE_BYTES = 1 << 16


def read_yaml(path: Path) -> dict[str, Any]:
    if path.stat().st_size > MAX_FILE_BYTES:
        raise InputError(f"a configuration may have {MAX_FILE_BYTES:,} bytes at most")
    values = parse_yaml(path.read_bytes())
    if not isinstance(values, dict):
        raise InputError("expected lines of the form `key: value`")
    return {str(key): value for key, value in values.items()}


def parse_yaml(text: str | bytes) -> Any:
    try:
        return YAML(typ="safe", pure=True).load(text)
    except (YAMLError, RecursionError, ValueError) as error:
        raise InputError(" ".join(str(error).split("\n\n")[0].split())[:300]) from None
