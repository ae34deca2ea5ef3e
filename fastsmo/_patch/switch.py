"""Turns the patch on and off.

scikit-learn's SVMs check their input, and then call three compiled modules that take arrays and return arrays. Each is
a global of `sklearn.svm._base`, and a module of ours with the same functions takes its place. No class is touched.
"""

import threading
from collections.abc import Callable, Iterable, Sized
from dataclasses import dataclass
from functools import wraps
from typing import Any

import joblib

from fastsmo._checks.warn import warn
from fastsmo._kernels.scope import accept, invitation
from fastsmo._patch.log import level_asked_for, logger, shown_on_stderr

KNOWN_VERSIONS = "1.6", "1.7", "1.8", "1.9", "1.10"  # the compiled modules are private, so each version is checked

_lock = threading.RLock()
_holders: set[object] = set()  # the patch is on while there are any: the user, or a worker's running tasks
_replaced: list[tuple[object, str, object, object]] = []  # owner, name, their value, ours


def hold(holder: object) -> None:
    # Not at the top: under `fastsmo run`, the import of sklearn.svm calls this function.
    import sklearn.svm

    if ".".join(sklearn.__version__.split(".")[:2]) not in KNOWN_VERSIONS:
        message = (
            f"fastsmo can patch scikit-learn {KNOWN_VERSIONS[0]} to {KNOWN_VERSIONS[-1]}, and this is version "
            f"{sklearn.__version__}, so its own engines run every fit. Upgrade fastsmo, or import fastsmo's estimators."
        )
        logger.info(message)
        warn(message)
        return
    from fastsmo._patch import liblinear, libsvm, libsvm_sparse

    with _lock:
        if not _holders:
            _replace(sklearn.svm._base, "libsvm", libsvm)
            _replace(sklearn.svm._base, "libsvm_sparse", libsvm_sparse)
            _replace(sklearn.svm._base, "liblinear", liblinear)
            _replace(joblib.Parallel, "__call__", _carrying_the_patch(joblib.Parallel.__call__))
        _holders.add(holder)


def release(holder: object) -> None:
    with _lock:
        _holders.discard(holder)
        if not _holders:
            release_all()


def release_all() -> None:
    with _lock:
        _holders.clear()
        while _replaced:
            owner, name, theirs, ours = _replaced.pop()
            if getattr(owner, name) is ours:  # or another library has wrapped it since, and its wrapper must stay
                setattr(owner, name, theirs)


def _replace(owner: object, name: str, ours: object) -> None:
    _replaced.append((owner, name, getattr(owner, name), ours))
    setattr(owner, name, ours)


def _carrying_the_patch(run: Callable[..., Any]) -> Callable[..., Any]:
    """joblib reuses its worker processes, so the patch travels with each task, and ends with it."""

    @wraps(run)
    def run_patched(parallel: joblib.Parallel, iterable: Iterable[Any]) -> Any:
        if not _holders:
            return run(parallel, iterable)
        tasks = ((Task(function), arguments, keywords) for function, arguments, keywords in iterable)
        return run(parallel, list(tasks) if isinstance(iterable, Sized) else tasks)  # a length shows as progress

    return run_patched


@dataclass(eq=False)
class Task:
    """A function that becomes a SentTask if it leaves this process."""

    function: Callable[..., Any]

    def __call__(self, /, *arguments: Any, **keywords: Any) -> Any:
        return self.function(*arguments, **keywords)

    def __reduce__(self) -> tuple[Any, ...]:
        return SentTask, (self.function, level_asked_for(), invitation())


@dataclass(eq=False)
class SentTask:
    function: Callable[..., Any]
    log_level: int
    cache_size: float | None  # of the sender's sharing scope

    def __post_init__(self) -> None:
        accept(self.cache_size, self)

    def __call__(self, /, *arguments: Any, **keywords: Any) -> Any:
        call = object()
        hold(call)
        try:
            with shown_on_stderr(self.log_level):
                return self.function(*arguments, **keywords)
        finally:
            release(call)
