"""Python runs this before a program under `fastsmo run`, and before each Python process that the program starts.

It waits for `sklearn.svm` to be imported. Until then it loads nothing, not even NumPy, so a program can still set
OMP_NUM_THREADS or sys.path in its first lines.
"""

from __future__ import annotations

import os
import sys
from importlib import import_module
from importlib.machinery import ModuleSpec, PathFinder
from importlib.util import find_spec
from types import ModuleType

FOLDER = os.path.dirname(__file__)
RUN_VARIABLE = "FASTSMO_RUN"


class Watcher:
    """A finder that lets the others find `sklearn.svm`, and applies the patch once that module has run."""

    def find_spec(self, name: str, path: list[str] | None, target: ModuleType | None = None) -> ModuleSpec | None:
        if name != "sklearn.svm":
            return None
        others = sys.meta_path[sys.meta_path.index(self) + 1 :]  # type: ignore[arg-type]
        spec = next(filter(None, (finder.find_spec(name, path, target) for finder in others)), None)
        if spec is None or spec.loader is None:
            return spec
        execute = spec.loader.exec_module

        def execute_and_patch(module: ModuleType) -> None:
            execute(module)
            _patch()

        spec.loader.exec_module = execute_and_patch  # type: ignore[method-assign]
        return spec


def _patch() -> None:
    package = find_spec("fastsmo")
    # The program may have started the Python of another environment, which has no fastsmo or another one.
    is_ours = package and package.origin and os.path.samefile(os.path.dirname(package.origin), f"{FOLDER}/../..")
    if is_ours and RUN_VARIABLE in os.environ:
        import_module("fastsmo._patch").patch_and_share(verbose=os.environ[RUN_VARIABLE] == "verbose")


sys.path[:] = [entry for entry in sys.path if entry != FOLDER]
sys.meta_path.insert(0, Watcher())  # type: ignore[arg-type]
if __name__ == "sitecustomize" and PathFinder.find_spec(__name__):  # the one that this file hid
    del sys.modules[__name__]
    import_module(__name__)
