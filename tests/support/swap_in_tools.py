"""A pytest plugin that gives scikit-learn's tests of its tools our tools and SVMs. test_sklearn_tools.py runs it."""

import sklearn.model_selection
import sklearn.multiclass
import sklearn.multioutput
import sklearn.svm

import fastsmo
from fastsmo._estimators import kernel_svm

TOL = 1e-11  # some tests compare a fold with a lone fit far more closely than the default tol promises
SWAPPED = {
    sklearn.model_selection: (
        *("GridSearchCV", "RandomizedSearchCV", "cross_validate"),
        *("cross_val_score", "cross_val_predict", "permutation_test_score"),
    ),
    sklearn.multiclass: ("OneVsRestClassifier",),
    sklearn.multioutput: ("MultiOutputRegressor",),
    sklearn.svm: ("SVC", "SVR", "LinearSVC"),
}


def pytest_configure():
    ours = {(module, name): getattr(fastsmo, name) for module, names in SWAPPED.items() for name in names}
    for (module, name), value in ours.items():
        setattr(module, name, value)
    make_settings = kernel_svm.make_settings
    kernel_svm.make_settings = lambda *, tol, **others: make_settings(tol=min(tol, TOL), **others)
