"""Puts our engine beneath scikit-learn's own SVM classes, in place of LIBSVM and LIBLINEAR."""

import logging
import os
from contextlib import ExitStack
from typing import Any

from fastsmo._kernels.scope import open_store
from fastsmo._patch import switch
from fastsmo._patch.log import shown_on_stderr

RUN_VARIABLE = "FASTSMO_RUN"  # `fastsmo run` sets it, and startup/sitecustomize.py reads it

_scope = ExitStack()  # the sharing scope of a whole program or notebook


def patch_sklearn() -> None:
    """Make the seven estimators of `sklearn.svm` fit with fastsmo's engine, wherever they are used.

    They keep their classes, parameters, attributes and errors. The patch reaches estimators and subclasses that
    already exist, every thread, and joblib's workers. A second call changes nothing. The logger "fastsmo.patch"
    says, at level INFO, which engine ran each fit.

    Warns
    -----
    UserWarning
        If this version of scikit-learn is not one that the patch knows. It is then left as it is.

    Examples
    --------
    >>> from sklearn.datasets import load_iris
    >>> from sklearn.svm import SVC
    >>> import fastsmo
    >>> X, y = load_iris(return_X_y=True)
    >>> fastsmo.patch_sklearn()
    >>> fastsmo.audit(SVC(tol=1e-9).fit(X, y), X, y, tol=1e-9).ok
    True
    >>> fastsmo.unpatch_sklearn()
    """
    switch.hold(patch_sklearn)


def unpatch_sklearn() -> None:
    """Give scikit-learn its own engines back. Estimators that were fitted under the patch keep working.

    Examples
    --------
    >>> import fastsmo
    >>> fastsmo.patch_sklearn()
    >>> fastsmo.unpatch_sklearn()
    """
    switch.release_all()
    _scope.close()
    os.environ.pop(RUN_VARIABLE, None)


def patch_and_share(*, verbose: bool = False) -> None:
    """Until the process ends, or unpatch_sklearn() is called."""
    if verbose:
        _scope.enter_context(shown_on_stderr(logging.INFO))
    patch_sklearn()
    _scope.enter_context(open_store())  # not sharing(), whose threads would slow the program's other joblib work


def load_ipython_extension(shell: Any) -> None:
    """`%load_ext fastsmo` applies `patch_sklearn` and opens a sharing scope, for the rest of the session."""
    patch_and_share()


def unload_ipython_extension(shell: Any) -> None:
    """`%unload_ext fastsmo` undoes `%load_ext fastsmo`."""
    unpatch_sklearn()
