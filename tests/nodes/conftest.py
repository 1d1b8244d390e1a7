import os
import socket

import pytest


@pytest.fixture
def rig(tmp_path):
    """This process as a ROS node, which starts the installed nodes as further processes."""
    if [name for _, name in socket.if_nameindex()] != ["lo"]:
        pytest.skip("ROS tests run only in a loopback-only network namespace: use `make test`")
    from ros.rig import Rig

    os.environ["ROS_LOG_DIR"] = str(tmp_path)
    with Rig(tmp_path) as made:
        yield made
