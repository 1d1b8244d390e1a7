"""Our Fast DDS profile, and the variants of it that ROS or a user would make."""

import re
from pathlib import Path
from uuid import uuid4

Environment = dict[str, str]  # environment variables

OURS = (Path(__file__).parents[2] / "config/fastdds.xml").read_text()
BLANK = """<dds xmlns="http://www.eprosima.com/XMLSchemas/fastRTPS_Profiles"><profiles>
<transport_descriptors></transport_descriptors>
<participant profile_name="sceneparser" is_default_profile="true">
<rtps><userTransports></userTransports></rtps></participant></profiles></dds>"""
OPEN_UDP = "<type>UDPv4</type>"
LOOPBACK_UDP = OPEN_UDP + "<interfaceWhiteList><address>127.0.0.1</address></interfaceWhiteList>"
SHM = "<type>SHM</type>"
LOCALHOST = {"ROS_AUTOMATIC_DISCOVERY_RANGE": "LOCALHOST"}


def with_transports(profile: str, **transports: str) -> str:
    """The profile with these appended to its list, and without Fast DDS's built-in ones."""
    for name, body in transports.items():
        label = f"<transport_id>{name}</transport_id>"
        descriptor = f"<transport_descriptor>{label}{body}</transport_descriptor>"
        profile = re.sub("(?=</transport_descriptors>)", descriptor, profile)
        profile = re.sub("(?=</userTransports>)", label, profile)
    profile = re.sub("<useBuiltinTransports>.*?</useBuiltinTransports>", "", profile)
    return re.sub("(?=</rtps>)", "<useBuiltinTransports>false</useBuiltinTransports>", profile)


def humble_localhost_only(profile: str) -> str:
    """What Humble's rmw_fastrtps makes of a profile under ROS_LOCALHOST_ONLY=1."""
    return with_transports(profile, humble_udp=LOOPBACK_UDP, humble_shm=SHM)


def using(folder: Path, profile: str) -> Environment:
    path = folder / f"{uuid4().hex}.xml"
    path.write_text(profile)
    return dict.fromkeys(
        ["FASTRTPS_DEFAULT_PROFILES_FILE", "FASTDDS_DEFAULT_PROFILES_FILE"], str(path)
    )
