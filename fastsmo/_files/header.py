"""Reads a saved file's JSON header, with the arrays that it names put in place. See docs/formats.md."""

import json
import struct
import zipfile
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import TYPE_CHECKING, Any

import numpy as np

from fastsmo._checks.stored import require_known_version
from fastsmo._files.archive import Archive

if TYPE_CHECKING:
    from fastsmo._files.atomic import FilePath

# What zipfile, json and NumPy raise, besides ValueError, when a file's parts are not what they should be.
DAMAGE = (zipfile.BadZipFile, struct.error, EOFError, OSError, RuntimeError)
DAMAGE_IN_HEADER = (TypeError, LookupError, AttributeError, OverflowError)
OBJECTS = "masked", "random_state", "splitter", "scaler", "pipeline", "model"

# Makes one of OBJECTS from its content. Each reader has its own, since most of them take more than NumPy to make.
Builder = Callable[[str, Any], Any]


@contextmanager
def reading(path: "FilePath", build: Builder) -> Iterator[Any]:
    """What the file holds. Whatever is wrong with it, here or in the block, becomes a ValueError that names it."""
    with open(path, "rb") as file:
        try:
            archive = Archive(file)
            require_known_version(archive["fastsmo_version"].item())
            header = json.loads(archive["header"].tobytes())
            if list(header) not in (["model"], ["pipeline"]):
                raise ValueError("its header describes no model.")
            yield _decode(header, archive, build)
            return
        except ValueError as error:
            cause = str(error)
        except DAMAGE as error:
            cause = f"it is damaged ({str(error) or type(error).__name__})."
        except DAMAGE_IN_HEADER as error:
            cause = f"an entry is missing or of the wrong kind ({error})."
    raise ValueError(f"Cannot load {path}: {cause}")


def _decode(value: Any, archive: Archive, build: Builder) -> Any:
    def decode(part: Any) -> Any:
        return _decode(part, archive, build)

    def decode_fields(fields: dict[Any, Any]) -> dict[str, Any]:
        return {key: decode(item) for key, item in fields.items()}

    if isinstance(value, list):
        return [decode(item) for item in value]
    if not isinstance(value, dict):
        return value
    match list(value.items()):
        case [("float", "inf" | "-inf" | "nan" as text)]:
            return float(text)
        case [("tuple", list(items))]:
            return tuple(decode(items))
        case [("range", [start, stop, step])]:
            return range(start, stop, step)
        case [("fields", dict(fields))]:
            return decode_fields(fields)
        case [("dict", list(pairs))]:
            return dict(decode(pairs))
        case [("array", str(name))]:
            return archive[name]
        case [("objects", list(items))]:
            return np.fromiter(decode(items), object, len(items))
        case [(kind, list(items))] if kind in OBJECTS:
            return build(kind, decode(items))
        case [(kind, {"parameters": dict(parameters), **record})] if kind in OBJECTS:
            return build(kind, decode_fields(record) | {"parameters": decode_fields(parameters)})
    raise ValueError(f"its header has an entry of no known kind: {json.dumps(value)[:60]}")
