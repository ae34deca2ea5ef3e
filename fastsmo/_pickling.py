"""How estimators and fits are pickled: parameters and plain, versioned state, with none of our inner classes."""

from typing import Any

from fastsmo._files.fitted_state import FORMS, VERSION, public_base, public_class, require_known_version
from fastsmo._model.state import describe_report, restore_report
from fastsmo._training.report import KKTReport

KEY = "_fastsmo"  # of our part of the state; the rest is parameters and the user's own attributes


def blank(name: str) -> Any:
    """An empty object of a public class. Pickles name this function, so it keeps its module, name and argument."""
    return object.__new__(public_class(name))


def reduce_report(report: KKTReport) -> tuple[Any, ...]:
    return stored_report, (VERSION, describe_report(report), report._classes)


def stored_report(version: int, state: dict[str, Any], classes: Any) -> KKTReport:
    """A report pickled on its own. Pickles name this function too."""
    _require_readable("KKTReport", version)
    return restore_report(state, len(state["ok"]), classes)


def _require_readable(name: str, version: int) -> None:
    try:
        require_known_version(version)
    except ValueError as error:
        raise ValueError(f"Cannot unpickle this {name}: {error}") from None


class PlainPickle:
    """A base for the classes whose pickles must keep opening."""

    def __reduce_ex__(self, protocol: Any) -> Any:
        if public_base(type(self)) is type(self):  # by name, so that the class may move to another module
            return blank, (type(self).__name__,), self.__getstate__()
        return super().__reduce_ex__(protocol)

    def __getstate__(self) -> dict[str, Any]:
        state, base = dict(vars(self)), public_base(type(self))
        if base is None:
            return state
        form, fitted = FORMS[base.__name__], None
        if form.witness in state:
            fitted = form.describe(self)
            state = {name: value for name, value in state.items() if name not in form.attributes}
        requests = _describe_requests(self, state.pop("_metadata_request", None))
        return state | {KEY: {"version": VERSION, "fitted": fitted, "requests": requests}}

    def __setstate__(self, state: dict[str, Any]) -> None:
        state, base = dict(state), public_base(type(self))
        ours = state.pop(KEY, None)
        vars(self).update(state)
        if ours is None or base is None:
            return
        _require_readable(base.__name__, ours["version"])
        # A parameter that is newer than the pickle takes its default.
        for name, default in (vars(base)["__init__"].__kwdefaults__ or {}).items():
            vars(self).setdefault(name, default)
        if ours["fitted"] is not None:
            FORMS[base.__name__].restore(self, ours["fitted"])
        if ours["requests"]:
            _restore_requests(self, ours["requests"])


def _describe_requests(estimator: Any, request: Any) -> dict[str, dict[str, Any]]:
    """The arguments of set_fit_request and its kin, in place of scikit-learn's private record of them."""
    if request is None:
        return {}
    return {
        method: dict(record.requests)
        for method, record in vars(request).items()
        if hasattr(estimator, f"set_{method}_request") and record.requests
    }


def _restore_requests(estimator: Any, requests: dict[str, dict[str, Any]]) -> None:
    from sklearn import config_context

    with config_context(enable_metadata_routing=True):
        for method, aliases in requests.items():
            getattr(estimator, f"set_{method}_request")(**aliases)
