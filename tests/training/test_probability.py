"""probability=True."""

import warnings

import numpy as np
import pytest
import scipy.sparse as sp
from numpy.testing import assert_allclose, assert_array_equal
from reference import blobs, gram
from scipy.optimize import minimize
from scipy.special import expit
from sklearn import datasets, svm
from sklearn.exceptions import ConvergenceWarning, NotFittedError
from sklearn.metrics import log_loss
from sklearn.model_selection import train_test_split
from sklearn.preprocessing import scale

import fastsmo
from fastsmo import SVC, NuSVC
from fastsmo._model.probabilities import probabilities
from fastsmo._training.probability import fit_sigmoids


def assert_rises(model, X):
    order = model.decision_function(X).argsort()
    chances = model.predict_proba(X)[order, 1]
    assert model.probA_[0] < 0 and chances[-1] > chances[0] and (np.diff(chances) >= -1e-12).all()


@pytest.mark.skipif("probability" not in svm.SVC().get_params(), reason="this scikit-learn has no such option")
@pytest.mark.filterwarnings("ignore:The `probability` parameter:FutureWarning")
@pytest.mark.parametrize("name", ["SVC", "NuSVC"])
@pytest.mark.parametrize("load", [datasets.load_wine, datasets.load_breast_cancer, datasets.load_digits])
def test_log_loss_is_as_good_as_scikit_learns(name, load):
    X, y = load(return_X_y=True)
    losses = np.zeros(2)
    for seed in range(3):
        train, test, y_train, y_test = train_test_split(scale(X[:600]), y[:600], test_size=0.5, random_state=seed)
        models = [getattr(library, name)(probability=True, random_state=seed) for library in (fastsmo, svm)]
        losses += [log_loss(y_test, model.fit(train, y_train).predict_proba(test)) for model in models]
    assert losses[0] < 1.05 * losses[1]


def test_sigmoid_has_the_greatest_likelihood():
    rng = np.random.default_rng(0)
    labels, weights = rng.integers(2, size=80), rng.uniform(0.1, 3, 80)
    f = 500 - 30 * labels + 20 * rng.normal(size=80)
    counts = np.bincount(labels)
    target = np.where(labels == 0, (counts[0] + 1) / (counts[0] + 2), 1 / (counts[1] + 2))

    def loss(parameters):
        z = parameters[0] * f + parameters[1]
        return weights @ (target * np.logaddexp(0, z) + (1 - target) * np.logaddexp(0, -z))

    best = minimize(loss, [0, 0], method="Nelder-Mead", options={"xatol": 1e-9, "fatol": 1e-12, "maxiter": 2000})
    assert_allclose(fit_sigmoids(f, target, weights, np.array([0, 80]))[:2, 0], best.x, rtol=1e-4)


@pytest.mark.parametrize("classes", [2, 3, 12])
def test_coupling_recovers_consistent_probabilities(classes):
    truth = np.random.default_rng(0).dirichlet(np.ones(classes), 2000)
    first, second = np.triu_indices(classes, 1)
    odds, platt = np.log(truth[:, first] / truth[:, second]), np.outer([-1, 0], np.ones(len(first)))
    assert_allclose(probabilities(odds.T, platt, classes), truth, atol=0.01)


@pytest.mark.parametrize("cls", [SVC, NuSVC])
@pytest.mark.parametrize("classes", [2, 4])
@pytest.mark.filterwarnings("error")  # so no deprecation
def test_outputs(cls, classes):
    X, y = blobs(120, classes=classes, gap=3)
    model = cls(probability=True, random_state=0).fit(X, y)
    chances = model.predict_proba(X)
    assert chances.shape == (120, classes) and (chances > 0).all()
    assert_allclose(chances.sum(axis=1), 1)
    assert_allclose(model.predict_log_proba(X), np.log(chances))
    assert_allclose(model.predict_proba(X[7:8])[0], chances[7])
    assert model.probA_.shape == model.probB_.shape == model.intercept_.shape
    assert_array_equal(model.decision_function(X), cls().fit(X, y).decision_function(X))
    if classes == 2:
        assert_allclose(chances[:, 1], expit(model.probB_ - model.probA_ * model.decision_function(X)))


def test_random_state_repeats():
    X, y = blobs(90, classes=3)
    states = 1, np.random.RandomState(1), 2
    one, same, other = (SVC(probability=True, random_state=s).fit(X, y).predict_proba(X) for s in states)
    assert_array_equal(one, same)
    assert np.abs(one - other).max() > 1e-4


def test_every_form_of_input_gives_the_same_probabilities():
    X, y = blobs(90, classes=3)
    model = SVC(probability=True, random_state=0, gamma=1.0, tol=1e-9)
    expected = model.fit(X, y).predict_proba(X)
    for kernel, samples in ("rbf", sp.csr_matrix(X)), ("precomputed", gram(X)), (gram, X.tolist()):
        assert_allclose(model.set_params(kernel=kernel).fit(samples, y).predict_proba(samples), expected, atol=1e-5)


@pytest.mark.parametrize("cls", [SVC, NuSVC])
def test_rows_of_zero_weight_play_no_part(cls):
    X, y = blobs(120, classes=3)
    kept, model = np.arange(120) % 4 > 0, cls(probability=True, random_state=0, gamma=0.3, tol=1e-9)
    assert_allclose(model.fit(X, y, kept).predict_proba(X), model.fit(X[kept], y[kept]).predict_proba(X), atol=1e-6)


def test_sample_weights_shift_the_prior_and_class_weights_do_not():
    X, y = blobs(400, gap=1)
    weights, model = np.where(y, 3.0, 1.0), SVC(probability=True, random_state=0)
    chances = model.fit(X, y, weights).predict_proba(X)[:, 1]
    assert np.average(chances, weights=weights) == pytest.approx(0.75, abs=0.04)
    chances = model.set_params(class_weight={1: 3.0}).fit(X, y).predict_proba(X)[:, 1]
    assert chances.mean() == pytest.approx(0.5, abs=0.04)


def test_class_of_zero_weight_has_no_chance():
    X, y = blobs(160, classes=4)
    kept, model = y % 2 == 1, SVC(probability=True, random_state=0, gamma=0.3)
    chances = model.fit(X, y, kept).predict_proba(X)
    assert chances[:, [0, 2]].max() < 2e-3  # the coupling's tolerance
    assert_allclose(chances[:, [1, 3]], model.fit(X[kept], y[kept]).predict_proba(X), atol=0.01)


@pytest.mark.parametrize("sizes", [(1, 1), (2, 2), (3, 3), (1, 30), (2, 30), (30, 3)])
@pytest.mark.parametrize("kernel", ["linear", "rbf"])
@pytest.mark.parametrize("gap", [0, 4])
def test_tiny_classes_rise_with_the_decision_value(sizes, kernel, gap):
    y = np.repeat([0, 1], sizes)
    for seed in range(4):
        X = np.random.default_rng(seed).normal(size=(len(y), 40)) + gap * y[:, None]
        for model in SVC(), NuSVC(nu=min(sizes) / len(y)):
            model.set_params(kernel=kernel, probability=True, random_state=seed).fit(X, y)
            assert_rises(model, X)
            if gap:
                assert_array_equal(model.predict_proba(X).argmax(axis=1), y)


def test_labels_that_tell_nothing():
    for seed in range(5):
        X, y = blobs(60, gap=1e-9, seed=seed)
        assert_rises(SVC(probability=True, random_state=seed).fit(X, y), X)
    constant = SVC(probability=True).fit(np.ones((40, 2)), np.arange(40) % 4 == 0)
    assert_allclose(constant.predict_proba([[1, 1]]), [[0.75, 0.25]], atol=0.02)


def test_largest_feasible_nu_stays_feasible_in_the_folds():
    y = np.repeat([0, 1], [7, 33])
    X = np.random.default_rng(0).normal(size=(40, 3)) + 2 * y[:, None]
    assert_rises(NuSVC(nu=14 / 40, probability=True, random_state=0).fit(X, y), X)


def test_hard_margin():
    X, y = blobs(60, gap=9)
    assert_rises(SVC(C=np.inf, kernel="linear", probability=True, random_state=0).fit(X, y), X)


@pytest.mark.parametrize("spread", [0, 1e-12, 1e-7, 1e-3])
@pytest.mark.parametrize("kernel", ["linear", "rbf", "poly"])
def test_tiny_near_duplicate_rows(spread, kernel):
    X, y = 1e-4 * (1 + spread * np.random.default_rng(0).normal(size=(12, 3))), np.arange(12) % 3
    with warnings.catch_warnings():
        warnings.simplefilter("ignore", ConvergenceWarning)
        model = NuSVC(kernel=kernel, gamma=1.0, probability=True, random_state=0).fit(X, y)
    assert np.isfinite(model.decision_function(X)).all()
    assert_allclose(model.predict_proba(X).sum(axis=1), 1)


def test_warns_if_only_the_inner_fits_stop_short():
    X, y = blobs(100)
    model = SVC(warm_start=True).fit(X, y).set_params(probability=True, max_iter=3, tol=0.01)
    with pytest.warns(ConvergenceWarning, match="inner fits"):
        model.fit(X, y)


def test_needs_the_option_at_fit():
    X, y = blobs(40)
    model = SVC(probability=True).fit(X, y).set_params(probability=False).fit(X, y)
    assert not hasattr(model, "predict_proba") and not hasattr(model, "predict_log_proba")
    assert model.probA_.size == model.probB_.size == 0
    with pytest.raises(NotFittedError, match="fitted with probability=False"):
        model.set_params(probability=True).predict_proba(X)
