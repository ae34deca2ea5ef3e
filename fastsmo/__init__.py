"""Fast, certified support vector machines."""

import re
from importlib import import_module
from pkgutil import get_data
from typing import Any

from fastsmo import _old_names  # noqa: F401  (old pickles need it)
from fastsmo._checks import threads  # noqa: F401  (threadpoolctl must know of us before it is asked for a limit)

__version__ = "0.1.0"

# Each name is imported when it is first used, since the estimators load scikit-learn, which takes a second.
# lazy_loader does the same, but load_predictor must need NumPy alone.
_STUB = get_data(__name__, "__init__.pyi").decode()
_HOMES = {name: home for home, name in re.findall(r"from (\S+) import (\w+)", _STUB)}

__all__ = sorted(_HOMES)


def __getattr__(name: str) -> Any:
    if name not in _HOMES:
        raise AttributeError(f"module 'fastsmo' has no attribute {name!r}")
    if _HOMES[name] == __name__:
        return import_module(f"{__name__}.{name}")
    value = globals()[name] = getattr(import_module(_HOMES[name]), name)
    return value


def __dir__() -> list[str]:
    return sorted({*__all__, "__version__"})
