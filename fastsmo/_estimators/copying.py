"""A deep copy of an estimator, with other objects in the place of some of its parts."""

import io
import pickle
from abc import ABC, abstractmethod
from types import FunctionType, ModuleType
from typing import Any

CODE = type, FunctionType, ModuleType  # it is not copied, so it need not be picklable


class Copier(ABC):
    """Pickling visits everything that an object holds, and lets us put something else in any part's place."""

    def __init__(self) -> None:
        self._replaced: dict[int, tuple[Any, Any]] = {}  # by id: the part, so that the id stays its own, and its copy

    @abstractmethod
    def replaces(self, part: Any) -> bool: ...

    @abstractmethod
    def replacement(self, part: Any) -> Any: ...

    def remember(self, part: Any, replacement: Any) -> None:
        self._replaced[id(part)] = part, replacement

    def copy(self, value: Any) -> Any:
        copier = self
        stream = io.BytesIO()

        class Writer(pickle.Pickler):
            def persistent_id(self, part: Any) -> int | None:
                return copier._key_of(part)

        class Reader(pickle.Unpickler):
            def persistent_load(self, key: int) -> Any:
                return copier._replaced[key][1]

        Writer(stream, pickle.HIGHEST_PROTOCOL).dump(value)
        stream.seek(0)
        return Reader(stream).load()

    def _key_of(self, part: Any) -> int | None:
        if id(part) not in self._replaced:
            if isinstance(part, CODE):
                self.remember(part, part)
            elif self.replaces(part):
                self.remember(part, self.replacement(part))
            else:
                return None
        return id(part)
