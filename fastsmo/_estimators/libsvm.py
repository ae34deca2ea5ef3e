"""A LIBSVM model file as a fitted estimator."""

from typing import Any

from fastsmo._estimators.classifiers import SVC, NuSVC
from fastsmo._estimators.one_class import OneClassSVM
from fastsmo._estimators.regressors import SVR, NuSVR
from fastsmo._files.atomic import FilePath
from fastsmo._files.libsvm_model import read_model

ESTIMATORS: dict[str, Any] = {kind._svm_type: kind for kind in (SVC, NuSVC, OneClassSVM, SVR, NuSVR)}


def load_libsvm(path: FilePath, *, zero_based: bool = False) -> Any:
    """Read a LIBSVM model file as a fitted SVC, NuSVC, OneClassSVM, SVR or NuSVR that predicts as LIBSVM does.

    Index j + 1 is column j; with `zero_based`, index j is. X may have any number of columns, and
    those that it or the model lacks count as zeros. The file has no C, ν, ε or certificate, so those
    parameters keep their defaults, and `kkt_` is None.

    Raises:
        ValueError: If the file is cut short, inconsistent or not a model.
    """
    record = read_model(path, zero_based=zero_based)
    kernel = record.model.kernel
    parameters = {name: getattr(kernel, name) for name in kernel.parameters}
    estimator = ESTIMATORS[record.svm_type](kernel=kernel.name, **parameters)
    estimator._adopt_record(record)
    return estimator
