"""What `save` and pickles store: a class's public name, its parameters, and plain, versioned state.

Each class says what its own state is. No inner class or module is named, so they are free to change.
"""

import sys
from typing import Any, ClassVar

from fastsmo._checks.inputs import integer
from fastsmo._checks.state import State

VERSION = 3
KEY = "_fastsmo"  # of our part of a pickle's state; the rest is parameters and the user's own attributes
PICKLING_MODULE = "fastsmo._pickling"  # where pickles look for our functions; _old_names.py answers to it


def require_known_version(version: int) -> None:
    if integer("the format version", version, 1) > VERSION:
        raise ValueError(
            f"it was written in format version {version} by a newer fastsmo, "
            f"and this one reads up to version {VERSION}. Upgrade fastsmo."
        )


def require_readable(name: str, version: int) -> None:
    try:
        require_known_version(version)
    except ValueError as error:
        raise ValueError(f"Cannot unpickle this {name}: {error}") from None


def public_class(name: str) -> Any:
    kind = getattr(sys.modules["fastsmo"], name, None)
    if not (isinstance(kind, type) and public_base(kind) is kind):
        raise ValueError(f"fastsmo stores no class called {name!r}. A newer version may.")
    return kind


def public_base(kind: type) -> type | None:
    """The stored class of ours that this one is, or derives from."""
    return next((base for base in kind.__mro__ if vars(base).get("_is_public")), None)


def blank(name: str) -> Any:
    """An empty object of a public class."""
    return object.__new__(public_class(name))


blank.__module__ = PICKLING_MODULE


class Stored:
    """A base for the classes whose files and pickles must keep opening. Each public one sets `_is_public`."""

    _is_public: ClassVar[bool] = False
    _fitted_attributes: ClassVar[tuple[str, ...]]  # all that the state stands for; only a fitted object has the first

    def _describe(self, *, sharing: bool = False) -> State:
        """The fitted state. With `sharing`, it may refer to more than its own, which a pickle stores once."""
        raise NotImplementedError

    def _restore(self, state: State) -> None:
        """Take up a state of any version, after checking it."""
        raise NotImplementedError

    def _has_state(self) -> bool:
        return self._fitted_attributes[0] in vars(self)

    def __reduce_ex__(self, protocol: Any) -> Any:
        if public_base(type(self)) is type(self):
            return blank, (type(self).__name__,), self.__getstate__()
        return super().__reduce_ex__(protocol)

    def __getstate__(self) -> dict[str, Any]:
        state = dict(vars(self))
        fitted = None
        if self._has_state():
            fitted = self._describe(sharing=True)
            state = {name: value for name, value in state.items() if name not in self._fitted_attributes}
        requests = _describe_requests(self, state.pop("_metadata_request", None))
        return state | {KEY: {"version": VERSION, "fitted": fitted, "requests": requests}}

    def __setstate__(self, state: dict[str, Any]) -> None:
        state = dict(state)
        base = public_base(type(self))
        ours = state.pop(KEY, None)
        vars(self).update(state)
        if ours is None or base is None:
            return
        require_readable(base.__name__, ours["version"])
        # A parameter that is newer than the pickle takes its default.
        for name, default in (vars(base)["__init__"].__kwdefaults__ or {}).items():
            vars(self).setdefault(name, default)
        if ours["fitted"] is not None:
            self._restore(ours["fitted"])
        if ours["requests"]:
            _restore_requests(self, ours["requests"])


def copy_requests(source: Any, target: Any) -> None:
    """Give an estimator what another was told by set_fit_request and its kin."""
    if requests := _describe_requests(target, vars(source).get("_metadata_request")):
        _restore_requests(target, requests)


def _describe_requests(estimator: Any, request: Any) -> dict[str, dict[str, Any]]:
    """The arguments of set_fit_request and its kin, in place of scikit-learn's private record of them."""
    if request is None:
        return {}
    # None is the default. Stating it would switch off scikit-learn's automatic requests.
    requests = {
        method: {name: alias for name, alias in record.requests.items() if alias is not None}
        for method, record in vars(request).items()
        if hasattr(estimator, f"set_{method}_request")
    }
    return {method: aliases for method, aliases in requests.items() if aliases}


def _restore_requests(estimator: Any, requests: dict[str, dict[str, Any]]) -> None:
    # Only an estimator has requests, so scikit-learn is loaded.
    with sys.modules["sklearn"].config_context(enable_metadata_routing=True):
        for method, aliases in requests.items():
            getattr(estimator, f"set_{method}_request")(**aliases)
