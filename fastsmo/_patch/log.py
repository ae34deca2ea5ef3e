"""The log of which engine ran each fit."""

import logging
from collections.abc import Iterator
from contextlib import contextmanager

logger = logging.getLogger("fastsmo.patch")


def level_asked_for() -> int:
    """Not the root logger's, or a program that logs to a file would find our lines on its workers' standard error."""
    return logger.level or logging.getLogger("fastsmo").level or logging.WARNING


@contextmanager
def shown_on_stderr(level: int) -> Iterator[None]:
    """For a process that did not set up its own logging: a worker, or a program under `fastsmo run -v`."""
    if level > logging.INFO or (logger.isEnabledFor(level) and logger.hasHandlers()):
        yield
        return
    handler = logging.StreamHandler()
    handler.setFormatter(logging.Formatter("%(name)s: %(message)s"))
    old_level = logger.level
    logger.setLevel(level)
    logger.addHandler(handler)
    logger.propagate = False  # or a handler that the program adds later would repeat each line
    try:
        yield
    finally:
        logger.propagate = True
        logger.removeHandler(handler)
        logger.setLevel(old_level)
