"""Fast, certified support vector machines."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

from fastsmo._functions.audit import audit
from fastsmo._functions.config import show_config
from fastsmo._functions.kkt import check_kkt
from fastsmo._functions.qp import QPResult, solve_qp
from fastsmo._functions.solve import Fit, solve
from fastsmo._training.hard_margin import NotSeparableError
from fastsmo._training.report import KKTReport

if TYPE_CHECKING:
    from fastsmo import plot
    from fastsmo._estimators.classifiers import SVC, NuSVC
    from fastsmo._estimators.one_class import OneClassSVM
    from fastsmo._estimators.regressors import SVR, NuSVR
    from fastsmo._files.libsvm_model import load_libsvm, save_libsvm
    from fastsmo._files.storage import load, save
    from fastsmo._selection.svccv import SVCCV

__version__ = "0.1.0"

# These load scikit-learn, which takes a second, so they are imported when first used.
_LAZY = {
    "SVC": "_estimators.classifiers",
    "SVCCV": "_selection.svccv",
    "NuSVC": "_estimators.classifiers",
    "SVR": "_estimators.regressors",
    "NuSVR": "_estimators.regressors",
    "OneClassSVM": "_estimators.one_class",
    "load": "_files.storage",
    "save": "_files.storage",
    "load_libsvm": "_files.libsvm_model",
    "save_libsvm": "_files.libsvm_model",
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
