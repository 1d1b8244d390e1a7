"""Packages that a robot need not install."""

from importlib.util import find_spec

from sceneparser_ros.core.errors import SceneParserError


def require(extra: str, *modules: str) -> None:
    if missing := [module for module in modules if find_spec(module) is None]:
        raise SceneParserError(f"{missing[0]} is missing: pip install 'sceneparser[{extra}]'")
