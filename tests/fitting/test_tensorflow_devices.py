import os
import subprocess
import sys

import pytest

from srtool.errors import SrtoolError
from srtool.fitting.backend import open_backend

FIRST_FIT = """
import sys
import numpy as np
import srtool.fitting.tensorflow, srtool.search
from srtool.fitting.backend import Data, Schedule, open_backend
from srtool.fitting.tape import FREE, ONE, Batch, pack

assert "tensorflow" not in sys.modules
backend = open_backend("tensorflow")
data = Data(np.ones((1, 3)), np.ones(3), np.ones(3))
backend.fit(Batch.of([pack(ONE, 0, FREE, 0, 0)]), data, Schedule(1, "gd"))
print(backend.device)
"""


@pytest.fixture
def config():
    open_backend("tensorflow", "cpu")
    return sys.modules["tensorflow"].config


def test_without_a_gpu_it_says_so_and_logs_nothing():
    environment = {k: v for k, v in os.environ.items() if not k.startswith("TF_")}
    environment["CUDA_VISIBLE_DEVICES"] = ""
    run = subprocess.run(
        [sys.executable, "-c", FIRST_FIT], capture_output=True, text=True, env=environment
    )
    assert (run.stdout, run.stderr) == ("TensorFlow on CPU (no GPU found)\n", "")


def test_asking_for_a_missing_gpu_fails(config, monkeypatch):
    monkeypatch.setattr(config, "get_visible_devices", lambda kind: [])
    with pytest.raises(SrtoolError, match="sees no GPU"):
        open_backend("tensorflow", "gpu")


def test_a_visible_gpu_is_named_and_grows_its_memory_unless_the_cpu_is_asked_for(
    config, monkeypatch
):
    gpu, growing = config.PhysicalDevice("/physical_device:GPU:0", "GPU"), {}
    monkeypatch.setattr(config, "get_visible_devices", lambda kind: [gpu])
    monkeypatch.setattr(config.experimental, "set_memory_growth", growing.__setitem__)
    monkeypatch.setattr(config.experimental, "get_device_details", lambda _: {"device_name": "A1"})
    assert open_backend("tensorflow").device == "TensorFlow on GPU (A1)"
    assert growing == {gpu: True}
    assert open_backend("tensorflow", "cpu").device == "TensorFlow on CPU"


@pytest.mark.parametrize(("device", "extra"), [("auto", "tensorflow"), ("gpu", "gpu")])
def test_without_tensorflow_the_error_gives_the_install_command(monkeypatch, device, extra):
    monkeypatch.setitem(sys.modules, "tensorflow", None)
    with pytest.raises(SrtoolError, match=rf"pip install 'srtool\[{extra}\]'"):
        open_backend("tensorflow", device)
