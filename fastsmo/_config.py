"""Describes this build and this process."""

from importlib.metadata import version

import fastsmo
from fastsmo import _runtime, _simd
from fastsmo._settings import thread_count


def show_config() -> None:
    """Print the versions, the instruction set and the number of threads in use."""
    print(f"fastsmo {fastsmo.__version__}")
    print(f"SIMD: {_simd.in_use()} (this CPU runs {', '.join(_simd.available())})")
    print(f"OpenMP: {'yes' if _runtime.HAS_OPENMP else 'no'}")
    print(f"threads: {_runtime.Team(thread_count(None)).threads}")
    for package in ("numpy", "scipy", "scikit-learn"):
        print(f"{package} {version(package)}")
