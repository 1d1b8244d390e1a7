"""Gives later processes our DDS profile, unless it would alter what the user has chosen."""

import json
import os
import re
from collections.abc import Mapping
from pathlib import Path

from launch.actions import OpaqueFunction, SetEnvironmentVariable
from launch_ros.substitutions import FindPackageShare

from launch import LaunchContext, LaunchDescription

# Kilted renamed the variable, and the file that Fast DDS looks for in the working folder.
PROFILE_VARIABLES = ("FASTRTPS_DEFAULT_PROFILES_FILE", "FASTDDS_DEFAULT_PROFILES_FILE")
PROFILE_FILES = ("DEFAULT_FASTRTPS_PROFILES.xml", "DEFAULT_FASTDDS_PROFILES.xml")
DEFAULT_PARTICIPANT = re.compile(rb"<participant\s[^>]*is_default_profile\s*=\s*[\"']true")
WITHOUT_SHARED_MEMORY = ("NONE", "UDPv4", "UDPv6")


def has_own_profile(environment: Mapping[str, str]) -> bool:
    if any(name in environment for name in PROFILE_VARIABLES):
        return True
    if environment.get("SKIP_DEFAULT_XML_FILE", "").startswith("1"):
        return False
    # A file that only tunes writers or readers is used together with ours.
    files = [Path(name) for name in PROFILE_FILES if os.access(name, os.R_OK)]
    return any(DEFAULT_PARTICIPANT.search(file.read_bytes()) for file in files)


def is_localhost_only(environment: Mapping[str, str]) -> bool:
    distribution = environment.get("ROS_DISTRO")
    if environment.get("ROS_LOCALHOST_ONLY") == "1" and distribution in ("humble", "jazzy"):
        return True
    discovery_range = environment.get("ROS_AUTOMATIC_DISCOVERY_RANGE")
    return discovery_range == "LOCALHOST" and distribution != "humble"


def builtin_transports(environment: Mapping[str, str]) -> str:
    """Fast DDS prefers its environment file to the environment, if it can read that."""
    name = "FASTDDS_BUILTIN_TRANSPORTS"
    try:
        file = Path(environment["FASTDDS_ENVIRONMENT_FILE"])
        return str(json.loads(file.read_text())[name])
    except (KeyError, OSError, TypeError, ValueError):
        return environment.get(name, "DEFAULT")


def uses_shared_memory(environment: Mapping[str, str]) -> bool:
    # For localhost, ROS replaces the built-in transports with shared memory and UDP.
    if is_localhost_only(environment):
        return True
    return not builtin_transports(environment).startswith(WITHOUT_SHARED_MEMORY)


def set_profile(context: LaunchContext) -> list[SetEnvironmentVariable]:
    if has_own_profile(os.environ) or not uses_shared_memory(os.environ):
        return []
    share = FindPackageShare("sceneparser").perform(context)
    return [
        SetEnvironmentVariable(name, f"{share}/config/fastdds.xml") for name in PROFILE_VARIABLES
    ]


def generate_launch_description() -> LaunchDescription:
    return LaunchDescription([OpaqueFunction(function=set_profile)])
