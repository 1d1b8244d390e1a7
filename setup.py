"""Finds the three Python packages; pyproject.toml holds everything else."""

from setuptools import find_namespace_packages, find_packages, setup

# These travel with the wheel: message definitions, to write bags without ROS, and recipes.
DATA = {"sceneparser_ros.definitions": "msg", "sceneparser_training.configs": "training/configs"}
ROOTS = {
    "sceneparser_ros": ".",
    "sceneparser_eval": "evaluation",
    "sceneparser_training": "training",
}

setup(
    packages=[
        *DATA,
        "sceneparser_training.configs.ablations",
        "sceneparser_ros.parsers.builtin.taught",
        *find_namespace_packages(include=["sceneparser_ros.sensors.released_messages*"]),
    ]
    + [p for name, root in ROOTS.items() for p in find_packages(root, include=[f"{name}*"])],
    package_dir=DATA | {name: f"{root}/{name}".removeprefix("./") for name, root in ROOTS.items()},
    package_data={"": ["py.typed", "*.safetensors", "*.html", "*.json", "*.msg", "*.yaml"]},
)
