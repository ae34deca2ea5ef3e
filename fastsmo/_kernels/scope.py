"""`sharing`, and the one store that a process has while any scope is open.

The store belongs to the process, not to a context, since the threads that joblib and others start inherit nothing.
"""

import os
import threading
import time
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager, nullcontext
from dataclasses import dataclass, field
from typing import Any
from weakref import WeakSet

from fastsmo._checks.inputs import number
from fastsmo._kernels.store import Store

DEFAULT_CACHE_SIZE = 1000.0
LINGER_SECONDS = 2.0  # that a worker process keeps its store while it has no task


@dataclass(eq=False)
class _Scope:
    cache_size: float | None
    thread: int = field(default_factory=threading.get_ident)


_lock = threading.Lock()
_scopes: list[_Scope] = []
_store: Store | None = None
_guests: dict[float, WeakSet[Any]] = {}  # in a worker, by cache_size: the estimators that came from a scope


@contextmanager
def sharing(cache_size: float | None = None) -> Iterator[None]:
    """A scope in which fits and predictions reuse each other's kernel work, whoever calls them.

    Rows are known by their content, in any order. Every fit is still certified, and agrees within `tol` with the
    same fit outside. The scope covers every thread of the process. Unless you have configured joblib, it asks
    joblib for threads, which share one store; a worker process has a store of its own.

    Parameters
    ----------
    cache_size : float, optional
        The most memory that the scope keeps, in MB. It is returned on exit. Scopes that are open together share
        one store, of the smallest size that any of them names; if none names one, of 1,000 MB.

    Examples
    --------
    >>> import fastsmo
    >>> from sklearn.calibration import CalibratedClassifierCV
    >>> from sklearn.datasets import load_digits
    >>> with fastsmo.sharing():
    ...     model = CalibratedClassifierCV(fastsmo.SVC()).fit(*load_digits(return_X_y=True))
    """
    with open_store(cache_size), preferring_threads():
        yield


def preferring_threads() -> Any:
    import joblib

    # With this preference, joblib would forget an n_jobs that it has been given.
    is_configured = joblib.parallel.get_active_backend()[1] is not None
    return nullcontext() if is_configured else joblib.parallel_config(prefer="threads")


@contextmanager
def open_store(cache_size: float | None = None) -> Iterator[None]:
    """`sharing` that leaves joblib as it is."""
    scope = _Scope(None if cache_size is None else number("cache_size", cache_size, 0))
    try:
        with _lock:
            _scopes.append(scope)
            _fit_store_to_scopes()
        yield
    finally:
        with _lock:
            _scopes[:] = [other for other in _scopes if other is not scope]
            _fit_store_to_scopes()


def _fit_store_to_scopes() -> None:
    global _store
    size = 2**20 * min((scope.cache_size for scope in _scopes if scope.cache_size), default=DEFAULT_CACHE_SIZE)
    if not _scopes:
        _store = None
    elif _store is None:
        _store = Store(size)
    elif size != _store.size:
        _store.resize(size)


def current_store() -> Store | None:
    return _store


def invitation() -> float | None:
    """The cache_size to send along with an unfitted estimator, if it is being pickled for a worker process.

    joblib's back ends pickle their tasks in threads of their own. What a scope's own thread pickles is the user's.
    """
    store = _store
    if store is None or any(scope.thread == threading.get_ident() for scope in _scopes[:]):
        return None
    return store.size / 2**20


def accept(cache_size: float | None, guest: Any) -> None:
    """In a worker process, keep a scope open while this estimator lives, and a little longer for the next task."""
    if cache_size is None:
        return
    from multiprocessing import parent_process

    if parent_process() is None:
        return
    with _lock:
        is_first = cache_size not in _guests
        _guests.setdefault(cache_size, WeakSet()).add(guest)
    if is_first:
        scope = ExitStack()
        scope.enter_context(open_store(cache_size))
        threading.Thread(target=_close_when_idle, args=(scope, cache_size), name="fastsmo-scope", daemon=True).start()


def _close_when_idle(scope: ExitStack, cache_size: float) -> None:
    with scope:
        busy_at = time.monotonic()
        while True:
            time.sleep(LINGER_SECONDS / 20)
            with _lock:
                if _guests[cache_size]:
                    busy_at = time.monotonic()
                elif time.monotonic() > busy_at + LINGER_SECONDS:
                    del _guests[cache_size]
                    return


def _start_afresh() -> None:
    """Another thread may have held a lock at the fork, and only the forking thread's scopes can ever close."""
    global _lock, _store
    _lock = threading.Lock()
    _store = None
    _guests.clear()
    _scopes[:] = [scope for scope in _scopes if scope.thread == threading.get_ident()]
    _fit_store_to_scopes()


if hasattr(os, "register_at_fork"):
    os.register_at_fork(after_in_child=_start_afresh)
