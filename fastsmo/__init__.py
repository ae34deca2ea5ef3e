"""Fast, certified support vector machines."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

from fastsmo import _old_names  # noqa: F401  (old pickles need it)
from fastsmo._checks import threads  # noqa: F401  (threadpoolctl must know of us before it is asked for a limit)

if TYPE_CHECKING:
    from fastsmo import plot as plot
    from fastsmo import svmutil as svmutil
    from fastsmo._estimators.classifiers import SVC as SVC
    from fastsmo._estimators.classifiers import NuSVC as NuSVC
    from fastsmo._estimators.compression import compress as compress
    from fastsmo._estimators.libsvm import load_libsvm as load_libsvm
    from fastsmo._estimators.linear import LinearSVC as LinearSVC
    from fastsmo._estimators.linear import LinearSVR as LinearSVR
    from fastsmo._estimators.linear import l1_min_c as l1_min_c
    from fastsmo._estimators.one_class import OneClassSVM as OneClassSVM
    from fastsmo._estimators.regressors import SVR as SVR
    from fastsmo._estimators.regressors import NuSVR as NuSVR
    from fastsmo._files.libsvm_model import save_libsvm as save_libsvm
    from fastsmo._files.predictor import load_predictor as load_predictor
    from fastsmo._files.storage import load as load
    from fastsmo._files.storage import save as save
    from fastsmo._functions.audit import audit as audit
    from fastsmo._functions.config import show_config as show_config
    from fastsmo._functions.kernel_matrix import KernelMatrix as KernelMatrix
    from fastsmo._functions.kkt import check_kkt as check_kkt
    from fastsmo._functions.many import solve_many as solve_many
    from fastsmo._functions.qp import QPResult as QPResult
    from fastsmo._functions.qp import solve_qp as solve_qp
    from fastsmo._functions.solve import Fit as Fit
    from fastsmo._functions.solve import solve as solve
    from fastsmo._kernels.scope import sharing as sharing
    from fastsmo._patch import load_ipython_extension as load_ipython_extension
    from fastsmo._patch import patch_sklearn as patch_sklearn
    from fastsmo._patch import unload_ipython_extension as unload_ipython_extension
    from fastsmo._patch import unpatch_sklearn as unpatch_sklearn
    from fastsmo._selection.convert import from_sklearn as from_sklearn
    from fastsmo._selection.convert import to_sklearn as to_sklearn
    from fastsmo._selection.outputs import MultiOutputRegressor as MultiOutputRegressor
    from fastsmo._selection.outputs import OneVsRestClassifier as OneVsRestClassifier
    from fastsmo._selection.searches import GridSearchCV as GridSearchCV
    from fastsmo._selection.searches import RandomizedSearchCV as RandomizedSearchCV
    from fastsmo._selection.svccv import SVCCV as SVCCV
    from fastsmo._selection.validation import cross_val_predict as cross_val_predict
    from fastsmo._selection.validation import cross_val_score as cross_val_score
    from fastsmo._selection.validation import cross_validate as cross_validate
    from fastsmo._selection.validation import permutation_test_score as permutation_test_score
    from fastsmo._training.hard_margin import NotSeparableError as NotSeparableError
    from fastsmo._training.report import KKTReport as KKTReport

__version__ = "0.1.0"

# Each name is imported when it is first used. The estimators load scikit-learn, which takes a second.
_NAMES = {
    "_estimators.classifiers": ("SVC", "NuSVC"),
    "_estimators.compression": ("compress",),
    "_estimators.libsvm": ("load_libsvm",),
    "_estimators.linear": ("LinearSVC", "LinearSVR", "l1_min_c"),
    "_estimators.one_class": ("OneClassSVM",),
    "_estimators.regressors": ("SVR", "NuSVR"),
    "_files.libsvm_model": ("save_libsvm",),
    "_files.predictor": ("load_predictor",),
    "_files.storage": ("load", "save"),
    "_functions.audit": ("audit",),
    "_functions.config": ("show_config",),
    "_functions.kernel_matrix": ("KernelMatrix",),
    "_functions.kkt": ("check_kkt",),
    "_functions.many": ("solve_many",),
    "_functions.qp": ("QPResult", "solve_qp"),
    "_functions.solve": ("Fit", "solve"),
    "_patch": ("patch_sklearn", "unpatch_sklearn", "load_ipython_extension", "unload_ipython_extension"),
    "_kernels.scope": ("sharing",),
    "_selection.convert": ("from_sklearn", "to_sklearn"),
    "_selection.outputs": ("MultiOutputRegressor", "OneVsRestClassifier"),
    "_selection.searches": ("GridSearchCV", "RandomizedSearchCV"),
    "_selection.svccv": ("SVCCV",),
    "_selection.validation": ("cross_val_predict", "cross_val_score", "cross_validate", "permutation_test_score"),
    "_training.hard_margin": ("NotSeparableError",),
    "_training.report": ("KKTReport",),
}
_HOMES = {name: module for module, names in _NAMES.items() for name in names}

_MODULES = ("plot", "svmutil")

__all__ = sorted([*_HOMES, *_MODULES])


def __getattr__(name: str) -> Any:
    if name in _MODULES:
        return import_module(f"fastsmo.{name}")
    if name not in _HOMES:
        raise AttributeError(f"module 'fastsmo' has no attribute {name!r}")
    value = globals()[name] = getattr(import_module(f"fastsmo.{_HOMES[name]}"), name)
    return value


def __dir__() -> list[str]:
    return sorted({*__all__, "__version__"})
