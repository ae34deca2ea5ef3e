"""Fast, certified support vector machines."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

from fastsmo._audit import audit
from fastsmo._config import show_config
from fastsmo._hard_margin import NotSeparableError
from fastsmo._kkt import check_kkt
from fastsmo._qp import QPResult, solve_qp
from fastsmo._report import KKTReport
from fastsmo._solve import Fit, solve

if TYPE_CHECKING:
    from fastsmo import plot
    from fastsmo._classifiers import SVC, NuSVC
    from fastsmo._libsvm_files import load_libsvm, save_libsvm
    from fastsmo._one_class import OneClassSVM
    from fastsmo._regressors import SVR, NuSVR
    from fastsmo._search import SVCCV
    from fastsmo._storage import load, save

__version__ = "0.1.0"

# These load scikit-learn, which takes a second, so they are imported when first used.
_LAZY = {
    "SVC": "_classifiers",
    "SVCCV": "_search",
    "NuSVC": "_classifiers",
    "SVR": "_regressors",
    "NuSVR": "_regressors",
    "OneClassSVM": "_one_class",
    "load": "_storage",
    "save": "_storage",
    "load_libsvm": "_libsvm_files",
    "save_libsvm": "_libsvm_files",
}

__all__ = [
    "SVC",
    "SVCCV",
    "SVR",
    "Fit",
    "KKTReport",
    "NotSeparableError",
    "NuSVC",
    "NuSVR",
    "OneClassSVM",
    "QPResult",
    "audit",
    "check_kkt",
    "load",
    "load_libsvm",
    "plot",
    "save",
    "save_libsvm",
    "show_config",
    "solve",
    "solve_qp",
]


def __getattr__(name: str) -> Any:
    if name == "plot":
        return import_module("fastsmo.plot")
    if name not in _LAZY:
        raise AttributeError(f"module 'fastsmo' has no attribute {name!r}")
    return getattr(import_module(f"fastsmo.{_LAZY[name]}"), name)


def __dir__() -> list[str]:
    return sorted({*__all__, "__version__"})
