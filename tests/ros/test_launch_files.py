"""The test build of ROS has no `launch`, so these check what can be checked without it."""

import ast
import re

import pytest
import yaml

from helpers import ROOT

pytest.importorskip("rcl_interfaces", reason="needs ROS: use `make test`")
from sceneparser_ros.nodes.parameters import Probe, Setup, Tuning
from sceneparser_ros.parsers.settings import Settings
from sceneparser_ros.pipeline.options import Options

GROUPS = {"sceneparser": (Setup, Tuning, Settings, Options), "planner_probe": (Probe,)}


@pytest.mark.parametrize("path", sorted((ROOT / "launch").glob("*.*")), ids=lambda path: path.name)
def test_a_launch_file_parses_and_names_files_that_exist(path):
    text = path.read_text()
    assert ast.parse(text).body if path.suffix == ".py" else yaml.safe_load(text)["launch"]
    named = re.findall(r"sceneparser\)/([\w./]+)", text)
    named += [f"config/{name}" for name in re.findall(r'config\("(.*?)"\)', text)]
    assert [name for name in named if not (ROOT / name).exists()] == []


def test_the_recorder_s_pattern_takes_its_topics_and_not_their_other_transports():
    *arguments, recorder = yaml.safe_load((ROOT / "launch/record.launch.yaml").read_text())[
        "launch"
    ]
    given = {entry["arg"]["name"]: entry["arg"].get("default") for entry in arguments}
    given |= {"bag": "bag", "depth": "relative/depth"}
    command = re.sub(r"\$\(var (\w+)\)", lambda name: given[name[1]], recorder["executable"]["cmd"])
    pattern = command.partition(" --regex ")[2]
    wanted = ["/tf", "/tf_static", "/sceneparser/scene", given["image"], "/relative/depth"]
    others = [f"{given['image']}/compressed", "/robot/tf", "/sceneparser/overlay"]
    assert [topic for topic in wanted + others if re.search(pattern, topic)] == wanted


@pytest.mark.parametrize("node", GROUPS)
def test_the_parameter_file_holds_defaults_and_the_docs_every_parameter(node):
    given = yaml.safe_load((ROOT / "config/sceneparser.yaml").read_text())[f"/**/{node}"]
    values, docs = given["ros__parameters"], "".join(p.read_text() for p in ROOT.glob("docs/*.md"))
    for group in GROUPS[node]:
        own = {name: values.pop(name) for name in group.model_fields if name in values}
        assert group.checked(**own) == group()
        assert [name for name in group.model_fields if f"`{name}`" not in docs] == []
    assert values == {}
