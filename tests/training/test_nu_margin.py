"""NuSVC where the margin is thin, or where there is none."""

import pickle

import numpy as np
import pytest
import scipy.sparse as sp
import sklearn.svm
from numpy.testing import assert_allclose, assert_array_equal
from reference import violation
from sklearn.datasets import load_breast_cancer
from sklearn.exceptions import ConvergenceWarning
from sklearn.model_selection import cross_val_score

import fastsmo
from fastsmo import SVC, NuSVC

CANCER, BENIGN = load_breast_cancer(return_X_y=True)


def survey(n, seed):
    """Three answers of 0, 1 or 2, and a label that they only partly explain."""
    random = np.random.default_rng(seed)
    X = random.integers(0, 3, (n, 3)).astype(float)
    return X, (X[:, 0] + X[:, 1] + 1.5 * random.normal(size=n) > 2).astype(int)


def raised(model, X, y, **keywords):
    with pytest.warns(UserWarning, match="overlap too much to have a margin at nu=0.5.*the fit is for nu"):
        return model.fit(X, y, **keywords)


@pytest.mark.parametrize("container", [np.asarray, sp.csr_matrix])
@pytest.mark.parametrize("kernel", ["rbf", "linear"])
@pytest.mark.parametrize("seed", range(3))
def test_classes_with_no_margin_get_a_nearby_nu_that_has_one(seed, kernel, container):
    (X, y), (unseen, truth) = survey(1000, seed), survey(5000, 99)
    model = raised(NuSVC(kernel=kernel), container(X), y)
    assert model.kkt_.ok and model.nu == 0.5 < model.nu_[0] < 0.75
    assert violation(model, X, y) <= model.tol and fastsmo.audit(model, X, y).ok
    assert model.score(unseen, truth) > SVC(kernel=kernel).fit(X, y).score(unseen, truth) - 0.03
    direct = NuSVC(kernel=kernel, nu=model.nu_[0], tol=1e-8).fit(X, y)
    assert_allclose(model.decision_function(unseen), direct.decision_function(unseen), atol=0.03)


def test_only_the_pairs_with_no_margin_change_and_files_keep_their_nu(tmp_path):
    X, y = survey(1000, 0)
    X, y = np.r_[X, X[:500] + 5], np.r_[y, np.full(500, 2)]
    model = raised(NuSVC(gamma=0.5), X, y)
    assert model.nu_[0] > 0.5 and model.nu_[1] == model.nu_[2] == 0.5
    fastsmo.save(model, tmp_path / "model.npz")
    for copy in fastsmo.load(tmp_path / "model.npz"), pickle.loads(pickle.dumps(model)), model.to_sklearn():
        assert_array_equal(copy.nu_, model.nu_)
        assert fastsmo.audit(copy, X, y).ok


@pytest.mark.filterwarnings("ignore:The classes overlap")
def test_searches_and_probabilities_get_it_too():
    X, y = survey(1000, 0)
    assert_allclose(fastsmo.cross_val_score(NuSVC(), X, y), cross_val_score(NuSVC(), X, y), atol=0.02)
    model = NuSVC(probability=True, random_state=0).fit(X, y)
    assert np.mean(model.predict_proba(X).argmax(axis=1) == y) > 0.67


@pytest.mark.filterwarnings("error")
@pytest.mark.parametrize(("kernel", "nu"), [("rbf", 0.02), ("rbf", 0.1), ("linear", 0.02)])
def test_a_thin_margin_gives_reliable_decision_values_at_the_default_tol(kernel, nu):
    X, y = CANCER[::3], BENIGN[::3]
    X = X if kernel == "rbf" else 1e-3 * X
    model = NuSVC(kernel=kernel, nu=nu).fit(X, y)
    assert model.kkt_.ok and model.nu_[0] == nu
    margin = nu * len(y) / np.abs(model.dual_coef_).sum()
    assert margin < 1e-2 and violation(model, X, y) < 0.1 * margin
    backwards = NuSVC(kernel=kernel, nu=nu).fit(X[::-1], y[::-1])
    assert_allclose(model.decision_function(X), backwards.decision_function(X), atol=0.1, rtol=0.05)


def test_max_iter_counts_the_steps_of_every_stage():
    X, y = CANCER[::3], BENIGN[::3]
    limit = NuSVC(nu=0.02).fit(X, y).n_iter_[0] // 2
    with pytest.warns(ConvergenceWarning, match="max_iter"):
        model = NuSVC(nu=0.02, max_iter=limit).fit(X, y)
    assert not model.kkt_.ok and model.n_iter_[0] <= limit


def test_with_no_margin_at_any_nu_the_heavier_class_wins_and_nothing_is_proven():
    X = np.array([[-1.0], [1.0]] * 20 + [[0.0]] * 10)
    with pytest.warns(ConvergenceWarning) as caught:
        model = NuSVC(kernel="linear", nu=0.2).fit(X, X[:, 0] == 0)
    assert "no margin at any nu" in str(caught[0].message)
    assert not model.kkt_.ok and model.fit_status_ == 1 and not model.predict(X).any()


def test_audit_does_not_pass_a_coin_flip():
    X, y = survey(1000, 0)
    assert not fastsmo.audit(sklearn.svm.NuSVC(tol=5e-4).fit(X, y), X, y).ok


def test_audit_knows_that_scikit_learn_ignores_class_weights():
    X, y = survey(300, 0)
    assert fastsmo.audit(sklearn.svm.NuSVC(nu=0.8, tol=1e-5, class_weight={0: 1.2}).fit(X, y), X, y).ok
