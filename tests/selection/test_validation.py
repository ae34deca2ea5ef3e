"""The cross-validation functions against scikit-learn's, which fit each fold alone."""

import numpy as np
import pytest
import reference
from numpy.testing import assert_allclose
from reference import blobs
from sklearn import model_selection
from sklearn.metrics import roc_auc_score
from sklearn.model_selection import KFold, LeaveOneOut, StratifiedKFold

import fastsmo
from fastsmo import SVC, SVR, NuSVC, OneClassSVM
from fastsmo._selection import metrics, validation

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
    monkeypatch.setattr(metrics, "OUTPUTS_AT_A_TIME", 100)
    estimator = SVC(probability=True, random_state=0, **TIGHT)
    ours, theirs = both(lone_fits, "cross_val_predict", estimator, *blobs(90, classes=4), method=method, cv=3)
    assert_allclose(ours, theirs, atol=1e-6)


def test_no_y_is_needed_for_one_class(lone_fits):
    ours, theirs = both(lone_fits, "cross_val_predict", OneClassSVM(**TIGHT), blobs(90)[0])
    assert (ours == theirs).all() and set(ours) == {-1, 1}


def test_many_folds_are_taken_some_at_a_time(lone_fits, monkeypatch):
    monkeypatch.setattr(validation, "ROWS_AT_A_TIME", 1)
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
        ours, theirs = both(lone_fits, *arguments, cv=cv, groups=groups, n_permutations=20)
    for found, expected in zip(ours, theirs, strict=True):
        assert_allclose(found, expected)


@pytest.mark.parametrize("options", [{"C": 1e-3}, {"gamma": 1e-6}, {"C": 1e-3, "class_weight": "balanced"}], ids=str)
def test_leave_one_out_on_noise_has_the_auc_of_cold_fits(options):
    X, y = np.random.default_rng(0).normal(size=(100, 150)), np.arange(100) < 35
    ours, cold = (
        roc_auc_score(y, tool(SVC(**options), X, y, cv=LeaveOneOut(), method="decision_function"))
        for tool in (fastsmo.cross_val_predict, model_selection.cross_val_predict)
    )
    assert ours == pytest.approx(cold, abs=0.02)


@pytest.mark.parametrize("estimator", [SVC(), SVC(class_weight="balanced"), NuSVC(nu=0.9), SVR()], ids=str)
def test_a_held_out_label_changes_nothing_in_its_own_fold(estimator):
    X, y = blobs(240, gap=1)
    method = "predict" if isinstance(estimator, SVR) else "decision_function"
    expected = fastsmo.cross_val_predict(estimator, X, y, cv=LeaveOneOut(), method=method)
    for row in (0, 100, 239):
        flipped = np.where(np.arange(240) == row, 1 - y, y)
        found = fastsmo.cross_val_predict(estimator, X, flipped, cv=LeaveOneOut(), method=method)
        assert found[row] == pytest.approx(expected[row], abs=1e-7)


def test_each_permutation_of_a_single_split_trains_on_its_own_labels():
    arguments = SVC(**TIGHT), *blobs(80)
    options = {"cv": [(np.arange(50), np.arange(50, 80))], "n_permutations": 20}
    ours = fastsmo.permutation_test_score(*arguments, **options)
    assert_allclose(ours[1], model_selection.permutation_test_score(*arguments, **options)[1])
