"""save and load: an .npz of arrays, and a JSON header that says what they are. See docs/formats.md."""

import inspect
import json
import math
from importlib import import_module
from typing import Any

import numpy as np

from fastsmo._checks.inputs import integer
from fastsmo._checks.state import State, array
from fastsmo._checks.stored import VERSION, blank, public_base, public_class
from fastsmo._files.archive import write_arrays
from fastsmo._files.atomic import FilePath, atomic_write
from fastsmo._files.header import reading
from fastsmo._model.scalers import SCALERS, restore_scaler

SPLITTERS = (
    "GroupKFold",
    "GroupShuffleSplit",
    "KFold",
    "LeaveOneGroupOut",
    "LeaveOneOut",
    "LeavePGroupsOut",
    "LeavePOut",
    "PredefinedSplit",
    "RepeatedKFold",
    "RepeatedStratifiedKFold",
    "ShuffleSplit",
    "StratifiedGroupKFold",
    "StratifiedKFold",
    "StratifiedShuffleSplit",
    "TimeSeriesSplit",
)
SKIPPED_STEPS = None, "passthrough"


def save(model: Any, path: FilePath) -> None:
    """Write a fitted model to this path, as an .npz file with no pickle inside.

    Parameters
    ----------
    model : estimator, Pipeline, search, Fit or QPResult
        A pipeline may have scikit-learn's `StandardScaler`, `MinMaxScaler`, `MaxAbsScaler`, `RobustScaler` and
        `Normalizer` before one of our estimators. Of a search such as `GridSearchCV`, the best model is written.
        Attributes that you added, metadata requests and a pipeline's `memory` are left out.
    path : str or path-like
        No suffix is added. If `save` fails, an earlier file there stays as it was.

    Raises
    ------
    TypeError
        If the model, or a step of it, is of another class. The message names it.
    ValueError
        If the model holds something that is code and not data, such as a kernel function.

    Examples
    --------
    >>> from sklearn.pipeline import make_pipeline
    >>> from sklearn.preprocessing import StandardScaler
    >>> import fastsmo
    >>> pipeline = make_pipeline(StandardScaler(), fastsmo.SVC()).fit([[0, 0], [1, 1]], ["no", "yes"])
    >>> fastsmo.save(pipeline, "model.npz")
    >>> fastsmo.load("model.npz").predict([[2, 2]]).tolist()
    ['yes']
    """
    arrays: dict[str, np.ndarray] = {}
    header = json.dumps(_encode_model(model, "", arrays), allow_nan=False).encode()
    with atomic_write(path) as file:
        write_arrays(file, {"fastsmo_version": np.array(VERSION), "header": np.frombuffer(header, np.uint8)} | arrays)


def load(path: FilePath) -> Any:
    """Read what `save` wrote. This runs no code from the file. To predict and no more, `load_predictor` is quicker.

    Parameters
    ----------
    path : str or path-like
        A file of this format version or any earlier one.

    Returns
    -------
    estimator, Pipeline, Fit or QPResult
        With the parameters, the certificate and the very bits that were saved. A model that was trained on a GPU or a
        cluster keeps its `device`, and predicts on the CPU where that is missing.

    Raises
    ------
    ValueError
        If the file is damaged, is of another kind, or has a newer format version.

    Examples
    --------
    >>> import fastsmo
    >>> fastsmo.save(fastsmo.SVC(C=10).fit([[0, 0], [1, 1]], ["no", "yes"]), "model.npz")
    >>> model = fastsmo.load("model.npz")
    >>> model.C, model.kkt_.ok, model.predict([[2, 2]]).tolist()
    (10, True, ['yes'])
    """
    with reading(path, _build) as model:
        return model


def _sklearn(module: str, name: str) -> Any:
    """Only pipelines and searches need it, and a file of any other kind must not wait for it to load."""
    return getattr(import_module(f"sklearn.{module}"), name)


def _is_sklearn(value: Any, module: str, *names: str) -> bool:
    """Of one of these very classes: a subclass may do anything."""
    return type(value).__name__ in names and type(value) is _sklearn(module, type(value).__name__)


def _class_name(value: Any) -> str:
    return f"{type(value).__module__}.{type(value).__name__}"


def _encode_model(model: Any, place: str, arrays: dict[str, np.ndarray], step: str | None = None) -> Any:
    """What `save` was given, or the last step of a pipeline."""
    kind = type(model)
    base = public_base(kind)
    if base is kind and (step is None or hasattr(model, "get_params")):
        if not model._has_state():
            model._require_fitted()
        return _encode(model, place, arrays)
    if _is_sklearn(model, "pipeline", "Pipeline"):
        return _encode_pipeline(model, place, arrays)
    if base is None and hasattr(model, "best_estimator_"):
        return _encode_model(model.best_estimator_, place, arrays, step)
    if base is None and hasattr(model, "refit"):
        raise ValueError(f"Cannot save this {kind.__name__}: it has no best model. Fit it, with refit=True.")
    what = f"not {_class_name(model)}" if step is None else f"but the last step, {step!r}, is {_class_name(model)}"
    is_their_svm = kind.__module__.startswith("sklearn.svm.")
    advice = "Convert it first, with from_sklearn." if is_their_svm else "Pickle a subclass, a wrapper or an ensemble."
    raise TypeError(f"save takes fastsmo's own estimators, their pipelines and results of solve, {what}. {advice}")


def _encode_pipeline(pipeline: Any, place: str, arrays: dict[str, np.ndarray]) -> Any:
    steps = []
    for k, (name, step) in enumerate(pipeline.steps):
        own_place = f"{place}.steps.{k}".lstrip(".")
        if k == len(pipeline.steps) - 1:
            step = _encode_model(step, own_place, arrays, name)
        elif _is_sklearn(step, "preprocessing", *SCALERS):
            step = _encode_scaler(step, own_place, arrays)
        elif step not in SKIPPED_STEPS:
            raise TypeError(
                f"Cannot save this pipeline: its step {name!r} is {_class_name(step)}, and the file holds only "
                f"scikit-learn's {', '.join(SCALERS)}. Pickle it instead."
            )
        steps.append([name, step])
    # `memory` is left out: it names a folder of pickles, which a refit would open.
    return {"pipeline": {"parameters": {"verbose": bool(pipeline.verbose)}, "steps": steps}}


def _encode_scaler(scaler: Any, place: str, arrays: dict[str, np.ndarray]) -> Any:
    _sklearn("utils.validation", "check_is_fitted")(scaler)
    name = type(scaler).__name__
    names = *SCALERS[name].columns, "n_samples_seen", "n_features_in", "feature_names_in"
    record = {
        "type": name,
        "parameters": scaler.get_params(),
        "fitted": {key: getattr(scaler, f"{key}_", None) for key in names},
        "output": getattr(scaler, "_sklearn_output_config", {}).get("transform"),  # set_output has no public getter
    }
    restore_scaler(record)  # so that no file is written that would not open
    encoded = _encode(record, place, arrays)["fields"]
    return {"scaler": encoded | {"parameters": encoded["parameters"]["fields"]}}


def _encode(value: Any, place: str, arrays: dict[str, np.ndarray]) -> Any:
    """JSON's own values stand for themselves, and any other is {its kind: its content}."""

    def fields(values: dict[str, Any]) -> dict[str, Any]:
        return {key: _encode(item, f"{place}.{key}".lstrip("."), arrays) for key, item in values.items()}

    def items(values: Any) -> list[Any]:
        return [_encode(item, f"{place}.{k}", arrays) for k, item in enumerate(values)]

    kind = type(value)
    if kind is float and not math.isfinite(value):
        return {"float": str(value)}
    if value is None or kind in (bool, int, float, str):
        return value
    if kind.__module__ == "torch" and kind.__name__ == "device":
        return str(value)
    if kind is list:
        return items(value)
    if kind is tuple:
        return {"tuple": items(value)}
    if kind is range:
        return {"range": [value.start, value.stop, value.step]}
    if isinstance(value, dict):
        if all(type(key) is str and key.isidentifier() for key in value):
            return {"fields": fields(value)}
        return {"dict": items([key, item] for key, item in value.items())}
    if isinstance(value, np.generic) and not isinstance(value.item(), np.generic):
        return _encode(value.item(), place, arrays)
    if isinstance(value, np.ma.MaskedArray):
        return {"masked": items([value.data, np.ma.getmaskarray(value)])}
    if isinstance(value, np.ndarray) and not value.dtype.hasobject:
        arrays[place] = value
        return {"array": place}
    if isinstance(value, np.ndarray) and value.ndim == 1:
        return {"objects": items(value)}
    if kind is np.random.RandomState and value.get_state(legacy=False)["bit_generator"] == "MT19937":
        return {"random_state": items(value.get_state())}
    if kind.__module__.startswith("sklearn.model_selection.") and kind.__name__ in SPLITTERS:
        known = vars(value) | getattr(value, "cvargs", {})  # where a repeated splitter keeps n_splits
        arguments = {name: known[name] for name in inspect.signature(kind).parameters}
        return {"splitter": {"type": kind.__name__, "parameters": fields(arguments)}}
    if public_base(kind) is kind:
        parameters = value.get_params(deep=False) if hasattr(value, "get_params") else {}
        record = {"type": kind.__name__, "parameters": fields(parameters)}
        return {"model": record | {"fitted": _encode(value._describe(), f"{place}.fitted".lstrip("."), arrays)}}
    what = "a callable" if callable(value) else f"of type {kind.__name__}"
    name = place.removeprefix("fitted.").removeprefix("model.")
    raise ValueError(
        f"Cannot save this model: {name} is {what}, and the file holds only plain data. Pickle it instead."
    )


def _build(kind: str, content: Any) -> Any:
    match kind, content:
        case "masked", [np.ndarray() as data, np.ndarray() as mask] if data.shape == mask.shape:
            return np.ma.MaskedArray(data, mask)
        case "random_state", [_, np.ndarray() as key, int(position), int(has_gauss), float(gauss)]:
            if key.shape != (624,) or not 0 <= position <= 624:  # NumPy trusts the position
                raise ValueError("random_state is not the state of a Mersenne Twister.")
            random = np.random.RandomState()
            random.set_state(("MT19937", key, position, has_gauss, gauss))
            return random
        case "splitter", {"type": name, "parameters": parameters} if name in SPLITTERS:
            return _sklearn("model_selection", name)(**parameters)
        case "scaler", dict():
            return _build_scaler(content)
        case "pipeline", {"steps": steps, "parameters": {"verbose": bool(verbose)}}:
            return _build_pipeline([(name, step) for name, step in steps], verbose)
        case "model", {"type": name, "parameters": parameters, "fitted": state}:
            model = public_class(name)(**parameters) if hasattr(public_class(name), "get_params") else blank(name)
            model._restore(state)
            return model
    raise ValueError(f"its header has an entry that is no valid {kind}.")


def _build_scaler(record: dict[str, Any]) -> Any:
    restore_scaler(record)  # which checks it
    scaler = _sklearn("preprocessing", record["type"])()
    state = record["fitted"]
    # An option that this scikit-learn lacks is no loss while it is off.
    scaler.set_params(**{key: value for key, value in record["parameters"].items() if value or hasattr(scaler, key)})
    for key in SCALERS[record["type"]].columns:
        setattr(scaler, f"{key}_", state[key])
    for key in "n_features_in", "feature_names_in":
        if state[key] is not None:
            setattr(scaler, f"{key}_", state[key])
    if state["n_samples_seen"] is not None:
        scaler.n_samples_seen_ = _samples_seen(state)
    return scaler.set_output(transform=record["output"])


def _samples_seen(state: State) -> Any:
    """One count, or one for each column. partial_fit wants NumPy's types."""
    counts = np.asarray(state["n_samples_seen"])
    shape = (integer("n_features_in", state["n_features_in"], 1),) if counts.ndim else ()
    return array({"n_samples_seen": counts}, "n_samples_seen", shape, "if")[()]


def _build_pipeline(steps: list[tuple[str, Any]], verbose: bool) -> Any:
    *scalers, last = (step for _, step in steps)
    is_model = _is_sklearn(last, "pipeline", "Pipeline") or (public_base(type(last)) and hasattr(last, "get_params"))
    if not (is_model and all(_is_sklearn(s, "preprocessing", *SCALERS) or s in SKIPPED_STEPS for s in scalers)):
        raise ValueError("a pipeline must be scalers and then a model.")
    return _sklearn("pipeline", "Pipeline")(steps, verbose=verbose)
