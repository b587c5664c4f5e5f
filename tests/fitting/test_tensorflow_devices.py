import sys

import pytest

from srtool.errors import SrtoolError
from srtool.fitting.backend import open_backend


@pytest.fixture
def config():
    open_backend("tensorflow", "cpu")
    return sys.modules["tensorflow"].config


def test_without_a_gpu_it_says_so_and_fails_only_if_one_was_asked_for(config, monkeypatch):
    monkeypatch.setattr(config, "get_visible_devices", lambda kind: [])
    assert open_backend("tensorflow").device == "TensorFlow on CPU (no GPU found)"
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
