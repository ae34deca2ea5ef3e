"""save and load: an .npz of arrays, and a JSON header that says what they are. See docs/formats.md."""

import inspect
import json
import math
import struct
import zipfile
from importlib import import_module
from typing import Any

import numpy as np

from fastsmo._checks.stored import VERSION, blank, public_base, public_class, require_known_version
from fastsmo._files.archive import Archive, write_arrays
from fastsmo._files.atomic import FilePath, atomic_write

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
# What zipfile, json and NumPy raise, besides ValueError, when a file's parts are not what they should be.
DAMAGE = (zipfile.BadZipFile, struct.error, EOFError, OSError, RuntimeError)
DAMAGE_IN_HEADER = (TypeError, LookupError, AttributeError, OverflowError, np.ma.MaskError)


def save(model: Any, path: FilePath) -> None:
    """Write a fitted estimator or a result of `solve` or `solve_qp` to this path, as an .npz with no pickle.

    Raises:
        ValueError: If the model holds something that is code and not data, such as a kernel function.
    """
    kind = type(model)
    if public_base(kind) is not kind:
        raise TypeError(
            f"save takes fastsmo's own estimators and results of solve, not {kind.__module__}.{kind.__name__}. "
            "Pickle a subclass, a pipeline or a wrapper."
        )
    if not model._has_state():
        model._require_fitted()
    arrays: dict[str, np.ndarray] = {}
    header = json.dumps(_encode(model, "", arrays), allow_nan=False).encode()
    with atomic_write(path) as file:
        write_arrays(file, {"fastsmo_version": np.array(VERSION), "header": np.frombuffer(header, np.uint8)} | arrays)


def load(path: FilePath) -> Any:
    """Read what `save` wrote. This runs no code from the file.

    Raises:
        ValueError: If the file is damaged, is of another kind, or has a newer format version.
    """
    with open(path, "rb") as file:
        try:
            archive = Archive(file)
            require_known_version(archive["fastsmo_version"].item())
            return _decode_model(json.loads(archive["header"].tobytes())["model"], archive)
        except ValueError as error:
            cause = str(error)
        except DAMAGE as error:
            cause = f"it is damaged ({str(error) or type(error).__name__})."
        except DAMAGE_IN_HEADER as error:
            cause = f"an entry is missing or of the wrong kind ({error})."
    raise ValueError(f"Cannot load {path}: {cause}")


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


def _decode(value: Any, archive: Archive) -> Any:
    if isinstance(value, list):
        return [_decode(item, archive) for item in value]
    if not isinstance(value, dict):
        return value
    match list(value.items()):
        case [("float", "inf" | "-inf" | "nan" as text)]:
            return float(text)
        case [("tuple", list(items))]:
            return tuple(_decode(items, archive))
        case [("range", [start, stop, step])]:
            return range(start, stop, step)
        case [("fields", dict(fields))]:
            return _decode_fields(fields, archive)
        case [("dict", list(pairs))]:
            return dict(_decode(pairs, archive))
        case [("array", str(name))]:
            return archive[name]
        case [("masked", [dict(data), {"array": str(mask)}])]:
            return np.ma.MaskedArray(_decode(data, archive), archive[mask])
        case [("objects", list(items))]:
            return np.fromiter(_decode(items, archive), object, len(items))
        case [("random_state", [_, {"array": str(key)}, int(position), int(has_gauss), float(gauss)])]:
            if archive[key].shape != (624,) or not 0 <= position <= 624:  # NumPy trusts the position
                raise ValueError("random_state is not the state of a Mersenne Twister.")
            random = np.random.RandomState()
            random.set_state(("MT19937", archive[key], position, has_gauss, gauss))
            return random
        case [("splitter", {"type": str(name), "parameters": dict(fields)})] if name in SPLITTERS:
            # Only an SVCCV has one, and scikit-learn comes with that.
            return getattr(import_module("sklearn.model_selection"), name)(**_decode_fields(fields, archive))
        case [("model", dict(record))]:
            return _decode_model(record, archive)
    raise ValueError(f"its header has an entry of no known kind: {json.dumps(value)[:60]}")


def _decode_fields(fields: dict[str, Any], archive: Archive) -> dict[str, Any]:
    return {key: _decode(item, archive) for key, item in fields.items()}


def _decode_model(record: dict[str, Any], archive: Archive) -> Any:
    kind = public_class(record["type"])
    has_parameters = hasattr(kind, "get_params")
    model = kind(**_decode_fields(record["parameters"], archive)) if has_parameters else blank(record["type"])
    model._restore(_decode(record["fitted"], archive))
    return model
