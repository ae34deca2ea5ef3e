"""How many threads this call may use, as a guest in someone else's process."""

import math
import os
import sys
import threading
from collections.abc import Mapping
from functools import cache
from numbers import Integral
from pathlib import Path
from typing import Any

from fastsmo._checks.imports import when_imported
from fastsmo._engine._runtime import allow_cores

BINDING_VARIABLES = ("OMP_PROC_BIND", "OMP_PLACES", "GOMP_CPU_AFFINITY", "KMP_AFFINITY")
# A container's CPU time and the period that it is for, in each version of control groups.
QUOTA_FILES = (
    ("/sys/fs/cgroup/cpu.max",),
    ("/sys/fs/cgroup/cpu/cpu.cfs_quota_us", "/sys/fs/cgroup/cpu/cpu.cfs_period_us"),
)


def thread_count(n_jobs: Any) -> int:
    """None and -1 mean every core that this call may use; -2 all but one, and so on."""
    if n_jobs is not None and (not isinstance(n_jobs, Integral) or n_jobs == 0):
        raise ValueError(f"n_jobs must be None or a nonzero integer; got {n_jobs!r}.")
    if n_jobs == 1:
        return 1
    if n_jobs is not None and int(n_jobs) > 0:
        return min(int(n_jobs), 4 * usable_cores())
    return max(1, min(_limit.threads or sys.maxsize, _share_of(usable_cores())) + 1 + int(n_jobs or -1))


def _share_of(cores: int) -> int:
    """joblib and Dask give a worker process its share through OMP_NUM_THREADS, but not a worker thread."""
    in_main_thread = threading.current_thread() is threading.main_thread()
    joblib = sys.modules.get("joblib.parallel")
    if joblib and joblib.get_active_backend()[0].nesting_level and not (in_main_thread and _exported_limit()):
        return 1
    if in_main_thread or "distributed" not in sys.modules:
        return cores
    distributed = sys.modules["distributed"]
    try:
        distributed.get_worker()
    except ValueError:
        return cores
    workers = [worker for worker in distributed.Worker._instances if worker.status != distributed.Status.closed]
    return max(1, cores // max(1, sum(worker.state.nthreads for worker in workers)))


@cache
def usable_cores() -> int:
    """Within the process's affinity and its container's quota."""
    places = _openmp_places() if any(name in os.environ for name in BINDING_VARIABLES) else set()
    if not places:
        return _within_quota(len(os.sched_getaffinity(0)) if sys.platform == "linux" else os.cpu_count() or 1)
    # OpenMP has bound this thread to one place, and new threads would inherit that.
    places |= os.sched_getaffinity(0)
    allow_cores(places)
    return _within_quota(len(places))


def _within_quota(cores: int) -> int:
    """The limits of joblib.cpu_count, which a predictor cannot import."""
    for names in QUOTA_FILES if sys.platform == "linux" else ():
        words = [word for name in names if os.path.exists(name) for word in Path(name).read_text("ascii").split()]
        if len(words) == 2 and words[0].isdecimal():  # "max" and "-1" mean no limit
            cores = min(cores, math.ceil(int(words[0]) / int(words[1])))
    return max(1, min(cores, int(os.environ.get("LOKY_MAX_CPU_COUNT", cores))))


def _openmp_places() -> set[int]:
    """The cores that the OpenMP libraries in this process found before they bound any thread."""
    import ctypes

    import threadpoolctl

    cores: set[int] = set()
    for library in threadpoolctl.ThreadpoolController().select(internal_api="openmp").lib_controllers:
        openmp = library.dynlib
        for place in range(openmp.omp_get_num_places() if sys.platform == "linux" else 0):
            ids = (ctypes.c_int * openmp.omp_get_place_num_procs(place))()
            openmp.omp_get_place_proc_ids(place, ids)
            cores.update(ids)
    return cores


def _exported_limit() -> int | None:
    first = _users_environment().get("OMP_NUM_THREADS", "").partition(",")[0].strip()
    return int(first) if first.isdecimal() else None


def _users_environment() -> Mapping[str, str]:
    """A LocalCluster exports its workers' limits in the process that starts them. Then it is as that process began."""
    if "distributed" not in sys.modules:
        return os.environ
    exported = sys.modules["dask"].config.get("distributed.nanny.pre-spawn-environ", {})
    is_exported = all(name in os.environ for name, value in exported.items() if value is not None)
    if not is_exported or os.environ.get("OMP_NUM_THREADS") != str(exported.get("OMP_NUM_THREADS")):
        return os.environ
    import psutil  # Dask needs it too

    return psutil.Process().environ()


class _Limit(threading.local):
    """As in OpenMP, the variable is read once, and a limit set later holds for the thread that set it."""

    threads = _exported_limit()


def _register(threadpoolctl: Any) -> None:
    """Lets threadpoolctl limit our threads along with OpenMP's."""

    class Controller(threadpoolctl.LibController):
        user_api = "openmp"
        internal_api = "fastsmo"
        filename_prefixes = ("_runtime.",)
        check_symbols = ("fastsmo_spread",)

        def get_num_threads(self) -> int:
            return _limit.threads or usable_cores()

        def set_num_threads(self, num_threads: int) -> None:
            _limit.threads = num_threads

        def get_version(self) -> None:
            return None

    threadpoolctl.register(Controller)


_limit = _Limit()
when_imported("threadpoolctl", _register)
if hasattr(os, "register_at_fork"):
    os.register_at_fork(after_in_child=usable_cores.cache_clear)  # a child is often given cores of its own
