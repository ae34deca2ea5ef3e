"""Where kernel products are computed. A back end's library is imported only when it has work to do."""

from importlib import import_module

from fastsmo._kernels.backends.base import Backend, Products

__all__ = ["Backend", "Products", "backend_for", "backend_to_predict", "repays_training"]

# By the start of a device's name: its module, and the cycles of CPU work from which one request repays the trip.
DEVICES = {"cuda": ("pytorch", 3e6), "torch": ("pytorch", 0.0), "dask": ("cluster", 3e7)}
# Setting a device up costs as much as so many requests. A fit computes only a part of its whole matrix.
SETUP_TO_PREDICT = 30
SETUP_TO_TRAIN = 100
CPU = Backend()


def _least_cycles(device: str) -> float:
    return DEVICES[device.partition(":")[0]][1]


def backend_for(device: str) -> Backend:
    if device == "cpu":
        return CPU
    module, least_cycles = DEVICES[device.partition(":")[0]]
    return import_module(f"{__name__}.{module}").make_backend(device, least_cycles)


def repays_training(device: str, cycles: float) -> bool:
    """Whether fits should use the device, if the CPU would take so many cycles for their whole Gram matrix."""
    return device != "cpu" and cycles > SETUP_TO_TRAIN * _least_cycles(device)


def backend_to_predict(device: str, cycles: float) -> Backend:
    """The CPU if the work is small, or the device is not there: a stored model must predict anywhere."""
    if device == "cpu" or cycles <= SETUP_TO_PREDICT * _least_cycles(device):
        return CPU
    try:
        return backend_for(device)
    except (ImportError, RuntimeError):
        return CPU
