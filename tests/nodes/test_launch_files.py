"""The test build of ROS has no `launch`, so these check what can be checked without it."""

import ast
import os
import re
import runpy
import subprocess
import sys
from unittest.mock import Mock, patch

import pytest
import yaml

from helpers import ROOT

pytest.importorskip("rcl_interfaces", reason="needs ROS: use `make test`")
from sceneparser_ros.core.config import ModelConfig, PipelineConfig
from sceneparser_ros.nodes.parameters import DynamicParams, NodeConfig, ProbeConfig

GROUPS = {
    "sceneparser": (NodeConfig, DynamicParams, ModelConfig, PipelineConfig),
    "planner_probe": (ProbeConfig,),
}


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


OLD_NAME = "FASTRTPS_DEFAULT_PROFILES_FILE"
NEW_NAME = "FASTDDS_DEFAULT_PROFILES_FILE"
TRANSPORTS = "FASTDDS_BUILTIN_TRANSPORTS"
RANGE = "ROS_AUTOMATIC_DISCOVERY_RANGE"
PARTICIPANT = '<participant profile_name="own" is_default_profile="true"/>'
WRITER = '<data_writer profile_name="own" is_default_profile="true"/>'


def variables_set_by_the_profile_s_launch_file(environment: dict[str, str]) -> dict[str, str]:
    launch = Mock(LaunchDescription=list)
    launch.OpaqueFunction = lambda function: function
    launch.SetEnvironmentVariable = lambda name, value: (name, value)
    launch.FindPackageShare.return_value.perform.return_value = str(ROOT)
    modules = dict.fromkeys(["launch", "launch.actions", "launch_ros.substitutions"], launch)
    with patch.dict(sys.modules, modules), patch.dict(os.environ, environment, clear=True):
        file = runpy.run_path(str(ROOT / "launch/dds_profile.launch.py"))
        [function] = file["generate_launch_description"]()
        return dict(function(None))


@pytest.mark.parametrize(
    ("environment", "files", "gets_ours"),
    [
        ({}, {}, True),
        ({OLD_NAME: "own.xml"}, {}, False),
        ({NEW_NAME: "own.xml"}, {}, False),
        ({}, {"DEFAULT_FASTRTPS_PROFILES.xml": PARTICIPANT}, False),
        ({}, {"DEFAULT_FASTDDS_PROFILES.xml": PARTICIPANT}, False),
        ({}, {"DEFAULT_FASTRTPS_PROFILES.xml": WRITER}, True),
        ({"SKIP_DEFAULT_XML_FILE": "1"}, {"DEFAULT_FASTRTPS_PROFILES.xml": PARTICIPANT}, True),
        ({TRANSPORTS: "SHM"}, {}, True),
        ({TRANSPORTS: "NONE"}, {}, False),
        ({TRANSPORTS: "UDPv4?sockets_size=1MB"}, {}, False),
        ({"FASTDDS_ENVIRONMENT_FILE": "e.json"}, {"e.json": f'{{"{TRANSPORTS}": "UDPv6"}}'}, False),
        ({"FASTDDS_ENVIRONMENT_FILE": "e.json", TRANSPORTS: "UDPv4"}, {"e.json": "{"}, False),
        ({TRANSPORTS: "UDPv4", RANGE: "LOCALHOST", "ROS_DISTRO": "jazzy"}, {}, True),
        ({TRANSPORTS: "UDPv4", RANGE: "LOCALHOST", "ROS_DISTRO": "humble"}, {}, False),
        ({TRANSPORTS: "UDPv4", "ROS_LOCALHOST_ONLY": "1", "ROS_DISTRO": "humble"}, {}, True),
        ({TRANSPORTS: "UDPv4", "ROS_LOCALHOST_ONLY": "1", "ROS_DISTRO": "lyrical"}, {}, False),
    ],
)
def test_a_driver_gets_our_profile_only_where_it_overrides_nothing(
    environment, files, gets_ours, tmp_path, monkeypatch
):
    monkeypatch.chdir(tmp_path)
    for name, text in files.items():
        (tmp_path / name).write_text(text)
    ours = dict.fromkeys([OLD_NAME, NEW_NAME], str(ROOT / "config/fastdds.xml"))
    assert variables_set_by_the_profile_s_launch_file(environment) == (ours if gets_ours else {})


@pytest.mark.parametrize(
    ("environment", "expected"),
    [
        ({}, "LOCALHOST,/venv/fastdds.xml"),
        ({RANGE: "SUBNET"}, "LOCALHOST,/venv/fastdds.xml"),
        ({RANGE: "OFF"}, "OFF,/venv/fastdds.xml"),
        ({OLD_NAME: "own.xml"}, ",own.xml"),
        ({TRANSPORTS: "SHM"}, ","),
    ],
)
def test_the_development_environment_only_narrows_discovery(environment, expected, tmp_path):
    script = f'source "$0"; echo "${RANGE},${OLD_NAME}"'
    command = ["/bin/bash", "-c", script, ROOT / "tools/ros/discovery.sh"]
    environment = environment | {"VIRTUAL_ENV": "/venv"}
    printed = subprocess.check_output(command, env=environment, cwd=tmp_path, text=True)
    assert printed.strip() == expected
