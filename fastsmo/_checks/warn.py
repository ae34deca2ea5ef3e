"""Warnings that point at the caller's own line."""

import sys
import warnings
from contextvars import ContextVar

plain_warnings = ContextVar("plain_warnings", default=False)
# While a list is set, warnings go to it in place of the caller. Unlike catch_warnings, that is safe among threads.
held_warnings: ContextVar[list[Warning] | None] = ContextVar("held_warnings", default=None)


def warn(message: str, category: type[Warning] = UserWarning) -> None:
    if (held := held_warnings.get()) is not None:
        held.append(category(message))
        return
    frame = sys._getframe()
    level = 1
    while frame.f_back and frame.f_globals.get("__name__", "").startswith("fastsmo."):
        frame = frame.f_back
        level = level + 1
    warnings.warn(message, category, stacklevel=level)


def warn_unconverged(message: str) -> None:
    """scikit-learn's ConvergenceWarning, except on the command line, which must not wait for scikit-learn to load."""
    if plain_warnings.get():
        warn(message)
        return
    from sklearn.exceptions import ConvergenceWarning

    warn(message, ConvergenceWarning)
