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

    The file does not say how many features there are. So X may have any number of columns, those that it or the model
    lacks count as zeros, and there is no `n_features_in_`. A precomputed kernel needs every column up to the last
    support vector's.

    Parameters
    ----------
    path : str or path-like
        It may be compressed with gzip, bzip2 or xz. A vector's indices may be in any order. A last line with no line
        end gives a warning, as that is the only sign of a file that was cut within it.
    zero_based : bool, default=False
        Whether index 0 is column 0, as scikit-learn's `dump_svmlight_file` writes by default. Otherwise index 1 is,
        and a model that uses index 0 is refused.

    Returns
    -------
    estimator
        The file has no C, ν, ε or certificate, so those parameters keep their defaults, `kkt_` is None and `n_iter_`
        is 0. `support_` just counts from 0, unless the kernel is precomputed. `classes_` is sorted, but a tied vote
        goes to the label that the file lists first. `support_vectors_` and `dual_coef_` are sparse if under a quarter
        of the vectors' entries are nonzero.

    Raises
    ------
    ValueError
        If the file is cut short, inconsistent or not a model.

    Notes
    -----
    The probability lines of regression and one-class models are skipped; ``fastsmo predict -b 1`` uses them. A model
    of one class always predicts it. A classifier's or one-class model's `rho` may be infinite or NaN, as LIBSVM writes
    it at ν = 1; that output then has one sign.

    Examples
    --------
    >>> import fastsmo
    >>> fastsmo.save_libsvm(fastsmo.SVC().fit([[0, 0], [1, 1]], [-1, 1]), "model.txt")
    >>> fastsmo.load_libsvm("model.txt").predict([[2, 2]]).tolist()
    [1]
    """
    record = read_model(path, zero_based=zero_based)
    kernel = record.model.kernel
    parameters = {name: getattr(kernel, name) for name in kernel.parameters}
    estimator = ESTIMATORS[record.svm_type](kernel=kernel.name, **parameters)
    estimator._adopt_record(record)
    return estimator
