import pytest
import torch

from fastsmo._kernels import backends
from fastsmo._kernels.backends import pytorch

torch.set_num_threads(1)  # these tiles are tiny


@pytest.fixture(params=["torch:cpu", "cuda"] if torch.cuda.is_available() else ["torch:cpu"])
def device(request, monkeypatch):
    """A device that is given every product, however small. A test fails if it gives the device no work."""
    monkeypatch.setitem(backends.DEVICES, "cuda", ("pytorch", 0.0))
    entries, working_on = [], pytorch.working_on
    monkeypatch.setattr(pytorch, "working_on", lambda where: entries.append(where) or working_on(where))
    yield request.param
    assert entries, "PyTorch was given no work"


@pytest.fixture
def small_tiles(monkeypatch):
    """Small inputs then take many packs and blocks."""
    monkeypatch.setattr(pytorch, "TILE_VALUES", {"cpu": 2000, "cuda": 2000})
    monkeypatch.setattr("fastsmo._kernels.backends.torch_tiles.PACK_ROWS", 32)
