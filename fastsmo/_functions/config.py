"""Describes this build and this process."""

import fastsmo
from fastsmo._checks.threads import thread_count
from fastsmo._engine import _simd


def show_config() -> None:
    """Print the versions, the instruction set and the number of threads in use.

    Examples
    --------
    >>> import fastsmo
    >>> fastsmo.show_config()  # doctest: +ELLIPSIS
    fastsmo ...
    SIMD: ...
    """
    from importlib.metadata import version  # slow to load

    print(f"fastsmo {fastsmo.__version__}")
    print(f"SIMD: {_simd.in_use()} (this CPU runs {', '.join(_simd.available())})")
    print("OpenMP: not needed")
    print(f"threads: {thread_count(None)}")
    for package in ("numpy", "scipy", "scikit-learn"):
        print(f"{package} {version(package)}")
