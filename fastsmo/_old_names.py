"""The modules that pickles name, though the code has moved. Each forwards the names that it once had."""

import sys
from importlib import import_module
from types import ModuleType
from typing import Any

MOVED = {
    "_pickling": {"blank": "_checks.stored", "stored_report": "_training.report"},
    "_settings": {"Progress": "_checks.settings"},
    "_hard_margin": {"NotSeparableError": "_training.hard_margin"},
    "_report": {"KKTReport": "_training.report"},
    "_classifiers": {"SVC": "_estimators.classifiers", "NuSVC": "_estimators.classifiers"},
    "_regressors": {"SVR": "_estimators.regressors", "NuSVR": "_estimators.regressors"},
    "_one_class": {"OneClassSVM": "_estimators.one_class"},
    "_search": {"SVCCV": "_selection.svccv"},
    "_solve": {"Fit": "_functions.solve", "solve": "_functions.solve"},
    "_qp": {"QPResult": "_functions.qp", "solve_qp": "_functions.qp"},
    "_kkt": {"check_kkt": "_functions.kkt"},
    "_audit": {"audit": "_functions.audit"},
    "_config": {"show_config": "_functions.config"},
    "_storage": {"save": "_files.storage", "load": "_files.storage"},
    "_libsvm_files": {"save_libsvm": "_files.libsvm_model", "load_libsvm": "_estimators.libsvm"},
}


class _Forwarder(ModuleType):
    def __getattr__(self, name: str) -> Any:
        homes = MOVED[self.__name__.removeprefix("fastsmo.")]
        if name not in homes:
            raise AttributeError(f"module {self.__name__!r} has no attribute {name!r}")
        return getattr(import_module(f"fastsmo.{homes[name]}"), name)


sys.modules.update({f"fastsmo.{old}": _Forwarder(f"fastsmo.{old}") for old in MOVED})
