import os
import subprocess
import sys
from unittest.mock import Mock

import pytest
import torch

from sceneparser_ros import ModelError
from sceneparser_ros.models import devices


def gpu(monkeypatch, *, available, error):
    monkeypatch.setattr(devices, "_DRIVER_FILES", [__file__])
    monkeypatch.setattr(torch.cuda, "is_available", lambda: available)
    monkeypatch.setattr(torch.cuda, "device_count", lambda: int(available))
    monkeypatch.setattr(torch, "ones", Mock(side_effect=RuntimeError(f"CUDA error: {error}\nmore")))


@pytest.mark.parametrize("available", [False, True])
def test_a_gpu_that_torch_cannot_use_gets_a_warning(monkeypatch, caplog, available):
    gpu(monkeypatch, available=available, error="no kernel image is available for execution")
    assert devices.pick_device("auto") == torch.device("cpu")
    assert "cannot use this machine's NVIDIA GPU" in caplog.text


def test_a_gpu_that_fails_otherwise_is_an_error(monkeypatch):
    gpu(monkeypatch, available=True, error="out of memory")
    with pytest.raises(ModelError, match="out of memory; try device=cpu"):
        devices.pick_device("auto")


@pytest.mark.skipif(
    "libgomp" not in "".join(os.listdir(torch.__path__[0] + "/lib")), reason="another OpenMP"
)
@pytest.mark.parametrize(("given", "spins"), [({}, "1000"), ({"GOMP_SPINCOUNT": "7"}, "7")])
def test_torch_s_threads_do_not_spin_for_long_unless_told_to(given, spins):
    clean = {key: value for key, value in os.environ.items() if "OMP_" not in key}
    said = subprocess.run(
        [sys.executable, "-c", "import sceneparser_ros, torch"],
        env=clean | given | {"OMP_DISPLAY_ENV": "verbose"},
        capture_output=True,
        text=True,
    )
    assert f"GOMP_SPINCOUNT = '{spins}'" in said.stderr
