"""Where kernel products are computed. A back end's library is imported only when it has work to do."""

from importlib import import_module

from fastsmo._kernels.backends.base import Backend, Products

__all__ = ["Backend", "Products", "backend_for", "backend_to_predict"]

# By the start of a device's name: its module, and the cycles of CPU work from which one request repays the trip.
DEVICES = {"cuda": ("pytorch", 3e6), "torch": ("pytorch", 0.0), "dask": ("cluster", 3e7)}
CPU = Backend()


def backend_for(device: str) -> Backend:
    if device == "cpu":
        return CPU
    module, least_cycles = DEVICES[device.partition(":")[0]]
    return import_module(f"{__name__}.{module}").make_backend(device, least_cycles)


def backend_to_predict(device: str, cycles: float) -> Backend:
    """The CPU if the work is small, or the device is not there: a stored model must predict anywhere."""
    if device == "cpu" or cycles <= 30 * DEVICES[device.partition(":")[0]][1]:
        return CPU
    try:
        return backend_for(device)
    except (ImportError, RuntimeError):
        return CPU
