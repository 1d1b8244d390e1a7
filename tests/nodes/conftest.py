import os
import socket
from pathlib import Path

import pytest


@pytest.hookimpl(tryfirst=True)
def pytest_collection_modifyitems(items):
    """Nodes share /tf, /clock, /diagnostics and /dev/shm, so one worker runs all these tests."""
    for item in items:
        if Path(__file__).parent in item.path.parents:
            item.add_marker(pytest.mark.xdist_group("ros"))


@pytest.fixture
def rig(tmp_path):
    """This process as a ROS node, which starts the installed nodes as further processes."""
    if [name for _, name in socket.if_nameindex()] != ["lo"]:
        pytest.skip("ROS tests run only in a loopback-only network namespace: use `make test`")
    from ros.rig import Rig

    os.environ["ROS_LOG_DIR"] = str(tmp_path)
    with Rig(tmp_path) as made:
        yield made
