"""The cross-validation functions against scikit-learn's, which fit each fold alone."""

import numpy as np
import pytest
import reference
from numpy.testing import assert_allclose
from reference import blobs
from sklearn import model_selection
from sklearn.model_selection import KFold, LeaveOneOut, StratifiedKFold

import fastsmo
from fastsmo import SVC, SVR, NuSVC, OneClassSVM
from fastsmo._selection import interception, responses

TIGHT = {"tol": 1e-10}


def both(lone_fits, name, *arguments, alone=0, **options):
    ours = getattr(fastsmo, name)(*arguments, **options)
    assert len(lone_fits) == alone
    return ours, getattr(model_selection, name)(*arguments, **options)


def test_cross_validate(lone_fits):
    X, y = blobs(100, classes=3)
    wanted = dict.fromkeys(("return_train_score", "return_estimator", "return_indices"), True)
    options = {"scoring": ["accuracy", "f1_macro"], "params": {"sample_weight": 1 + np.arange(100) % 3}, **wanted}
    ours, theirs = both(lone_fits, "cross_validate", SVC(**TIGHT), X, y, **options)
    assert list(ours) == list(theirs) and (ours["fit_time"] > 0).all()
    for name in ("test_accuracy", "train_accuracy", "test_f1_macro"):
        assert_allclose(ours[name], theirs[name])
    for model, alone in zip(ours["estimator"], theirs["estimator"], strict=True):
        assert vars(model).keys() == vars(alone).keys() and model.shape_fit_ == alone.shape_fit_ and model.kkt_.ok
        assert (model.support_ == alone.support_).all()
        assert_allclose(model.decision_function(X), alone.decision_function(X), atol=1e-7)


@pytest.mark.parametrize("estimator", [SVC(**TIGHT), NuSVC(**TIGHT), SVR(**TIGHT)], ids=str)
def test_leave_one_out_learns_nothing_from_its_seed(lone_fits, estimator):
    method = "predict" if isinstance(estimator, SVR) else "decision_function"
    ours, theirs = both(lone_fits, "cross_val_predict", estimator, *blobs(70), cv=LeaveOneOut(), method=method)
    assert_allclose(ours, theirs, atol=1e-6)


@pytest.mark.parametrize("method", ["predict", "decision_function", "predict_proba", "predict_log_proba"])
def test_cross_val_predict(lone_fits, monkeypatch, method):
    monkeypatch.setattr(responses, "OUTPUTS_AT_A_TIME", 100)
    estimator = SVC(probability=True, random_state=0, **TIGHT)
    ours, theirs = both(lone_fits, "cross_val_predict", estimator, *blobs(90, classes=4), method=method, cv=3)
    assert_allclose(ours, theirs, atol=1e-6)


def test_no_y_is_needed_for_one_class(lone_fits):
    ours, theirs = both(lone_fits, "cross_val_predict", OneClassSVM(**TIGHT), blobs(90)[0])
    assert (ours == theirs).all() and set(ours) == {-1, 1}


def test_many_folds_are_taken_some_at_a_time(lone_fits, monkeypatch):
    monkeypatch.setattr(interception, "ROWS_AT_A_TIME", 1)
    ours, theirs = both(
        lone_fits, "cross_val_score", SVR(**TIGHT), *blobs(70), cv=LeaveOneOut(), scoring="neg_mean_squared_error"
    )
    assert_allclose(ours, theirs, atol=1e-7)


@pytest.mark.parametrize("cv", [3, KFold(3), StratifiedKFold(3, shuffle=True, random_state=0)], ids=str)
@pytest.mark.parametrize("groups", [None, np.arange(61) % 2])
def test_permutation_test_score(lone_fits, cv, groups):
    X, y = blobs(61, classes=3)
    arguments = "permutation_test_score", SVC(kernel="precomputed", **TIGHT), reference.gram(X, gamma=0.3), y
    with pytest.warns(UserWarning, match="groups") if groups is not None else np.errstate():
        ours, theirs = both(lone_fits, *arguments, cv=cv, groups=groups, n_permutations=20, alone=3)
    for found, expected in zip(ours, theirs, strict=True):
        assert_allclose(found, expected)
