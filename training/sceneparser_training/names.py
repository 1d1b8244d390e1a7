"""A YAML file of objects, their parts and each part's action."""

from pathlib import Path

from sceneparser_ros.core.config import BaseConfig
from sceneparser_ros.core.errors import naming
from sceneparser_ros.core.synonyms import action_name, object_name, plain
from sceneparser_training.yaml_files import read_yaml


class Names(BaseConfig):
    objects: dict[str, dict[str, str] | None] = {}  # noqa: RUF012
    others: list[str] = []  # noqa: RUF012

    def parts(self) -> dict[str, dict[str, str]]:
        """Object -> part -> action, in our own words for them."""
        return {
            object_name(name): {plain(part): action_name(a) for part, a in (parts or {}).items()}
            for name, parts in self.objects.items()
        }


def read_names(path: Path | None) -> Names:
    with naming(path):
        return Names.checked(**read_yaml(path) if path else {})
