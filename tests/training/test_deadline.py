"""Fits that max_time ends. Time here is simulated: a fit takes what its rows say, so every run is the same."""

import math
import pickle
import warnings
from dataclasses import replace
from functools import partial
from itertools import pairwise

import numpy as np
import pytest
import scipy.sparse as sp
from numpy.testing import assert_allclose, assert_array_equal
from sklearn.base import clone
from sklearn.exceptions import ConvergenceWarning
from sklearn.metrics.pairwise import rbf_kernel

import fastsmo
from fastsmo import SVC, SVR, NuSVC, NuSVR, OneClassSVM
from fastsmo._checks import settings as settings_module
from fastsmo._engine._batch import STATUSES
from fastsmo._training import deadline, training
from fastsmo._training.deadline import _is_quick
from fastsmo._training.formulations import CSvc
from fastsmo._training.samples import Samples
from fastsmo._training.subsets import Subsets

pytestmark = pytest.mark.filterwarnings("ignore::sklearn.exceptions.ConvergenceWarning")

ROWS, WHOLE = 4000, 1000.0  # a fit on so many rows takes so many simulated seconds
MODELS = [SVC(), NuSVC(), SVR(), NuSVR(), OneClassSVM(nu=0.2)]
every_model = pytest.mark.parametrize("model", MODELS, ids=lambda model: type(model).__name__)


def table(rows, seed):
    random = np.random.default_rng(seed)
    X = random.normal(size=(rows, 6))
    return X, np.sin(2 * X[:, 0]) * X[:, 1] + np.cos(2 * X[:, 2]) + X[:, 3] * X[:, 4] / 2 + random.normal(size=rows) / 5


(X, T), (Z, U) = table(ROWS, 0), table(3000, 1)


def targets(model, values, classes=2):
    if isinstance(model, SVC | NuSVC):
        return np.searchsorted(np.quantile(T, np.arange(1, classes) / classes), values)
    return values


def outputs(model, rows=Z):
    return model.predict(rows) if isinstance(model, SVR | NuSVR) else model.decision_function(rows)


class Simulation:
    """Stands in for the clock. A fit that would pass its deadline takes only that share of its steps."""

    def __init__(self, monkeypatch):
        self.now = self.began = 1e6
        self.seconds_for = lambda rows: WHOLE * (rows / ROWS) ** 2
        self.fits = []  # the samples of each, and whether it finished
        self.real = training._train
        monkeypatch.setattr(training, "_train", self.train)
        monkeypatch.setattr(deadline, "clock", lambda: self.now)
        monkeypatch.setattr(settings_module, "clock", lambda: self.now)
        monkeypatch.setattr(deadline, "judge", lambda found, _, real=deadline.judge: real(found, math.inf))
        monkeypatch.setattr(deadline, "_is_quick", lambda *_: False)

    def train(self, data, formulation, samples, settings, Cs, start):
        needed = self.seconds_for(len(samples.rows))
        allowed = max(settings.deadline - self.now, 0)
        unhurried = replace(settings, deadline=math.inf, last_call=math.inf)
        found = self.real(data, formulation, samples, unhurried, Cs, start)
        if needed > allowed:
            steps = int(found.figures["steps"].max() * (allowed / needed) ** 2)
            found = self.real(data, formulation, samples, replace(unhurried, max_iter=steps), Cs, start)
            found.figures["status"][found.figures["status"] != 0] = STATUSES.index("max_time")
        self.now += min(needed, allowed)
        self.fits.append((samples, needed <= allowed))
        return found

    def fit(self, model, seconds, *arguments):
        self.began = self.now
        self.fits.clear()
        return clone(model).set_params(max_time=seconds).fit(*arguments)

    @property
    def elapsed(self):
        return self.now - self.began

    @property
    def largest(self):
        """The last samples that were fitted to the end."""
        return [samples for samples, finished in self.fits if finished][-1]


@pytest.fixture
def time(monkeypatch):
    return Simulation(monkeypatch)


@every_model
def test_the_model_is_a_finished_fit_on_more_rows_than_a_quarter_of_the_time_allows(model, time):
    y, weights = targets(model, T, classes=3), np.random.default_rng(0).uniform(0.5, 1.5, ROWS)
    with pytest.warns(ConvergenceWarning, match="max_time") as caught:
        found = time.fit(model, WHOLE / 4, X, y, weights)
    used = time.largest
    assert f"subset of {len(used.rows):,} rows" in str(caught[-1].message)
    assert time.elapsed <= WHOLE / 4 and time.seconds_for(len(used.rows)) > WHOLE / 8
    assert found.fit_status_ == 1 and not found.kkt_.ok and found.shape_fit_ == X.shape
    assert np.isin(found.support_, used.rows).all()
    assert_array_equal(found.support_vectors_, X[found.support_])

    alone = clone(model).set_params(gamma=1 / (6 * X.var())).fit(X[used.rows], y[used.rows], used.weights)
    factor = weights.sum() / used.weights.sum() if isinstance(model, OneClassSVM) else 1
    for fitted in (found, alone):
        fitted.decision_function_shape = "ovo"
    assert_allclose(outputs(found), factor * outputs(alone), atol=0.02 * factor)


@pytest.mark.parametrize("model", MODELS[:4], ids=str)
def test_scores_beat_a_quarter_of_the_time_and_rise_with_it(model, time):
    y, z, scores = targets(model, T), targets(model, U), []
    for seconds in (WHOLE / 64, WHOLE / 16, WHOLE / 4):
        scores.append(time.fit(model, seconds, X, y).score(Z, z))
        rows = int(ROWS * math.sqrt(seconds / 4 / WHOLE))
        rivals = [clone(model).fit(X[k * rows :][:rows], y[k * rows :][:rows]).score(Z, z) for k in range(3)]
        assert scores[-1] > np.mean(rivals)
    assert scores == sorted(scores)


def test_a_one_class_model_has_the_outputs_of_a_fit_on_every_row(time):
    found, whole = time.fit(MODELS[4], WHOLE / 4, X), clone(MODELS[4]).fit(X)
    assert found.dual_coef_.sum() == pytest.approx(0.2 * ROWS)
    assert np.mean(found.predict(Z) == whole.predict(Z)) > 0.97
    assert_allclose(found.offset_, whole.offset_, rtol=0.05)


@every_model
def test_a_fit_that_has_time_is_the_fit_with_no_deadline(model, time):
    y = targets(model, T)
    with warnings.catch_warnings():
        warnings.simplefilter("error")
        found = time.fit(model, 1.15 * WHOLE, X, y)
    assert len(time.fits) > 1 and found.kkt_.ok
    plain = time.fit(model, None, X, y)
    assert len(time.fits) == 1
    assert_array_equal(found.dual_coef_, plain.dual_coef_)
    assert_array_equal(found.intercept_, plain.intercept_)


def test_a_small_fit_has_no_pilots_and_still_gets_a_subset_if_it_proves_slow(time, monkeypatch):
    monkeypatch.setattr(deadline, "_is_quick", _is_quick)
    assert time.fit(NuSVC(), 2 * WHOLE, X, T > 0).kkt_.ok and len(time.fits) == 1
    time.fit(NuSVC(), WHOLE / 10, X, T > 0)
    assert len(time.fits[0][0].rows) == ROWS and time.elapsed <= 2 * WHOLE / 10
    assert time.seconds_for(len(time.largest.rows)) >= WHOLE / 40


COSTS = {
    "linear": lambda share: share,
    "quadratic": lambda share: share**2,
    "cubic": lambda share: share**3,
    "mixed": lambda share: 0.002 + 0.1 * share + 0.898 * share**2,
    "sudden": lambda share: 0.2 * share**2 + 0.8 * share**5,  # which no pilot foretells
}


@pytest.mark.parametrize("cost", COSTS)
def test_the_time_is_well_spent_at_every_deadline(cost, time):
    """ν-SVC can make no use of a search that was cut short, so its model is always that of the largest finished fit."""
    model, y = NuSVC(kernel="linear", nu=0.9), X[:, 0] > 0
    time.seconds_for = lambda rows: WHOLE * COSTS[cost](rows / ROWS)
    sizes = []
    for seconds in WHOLE * np.array([0.05, 0.1, 0.2, 0.4, 0.55, 0.7, 0.85, 1, 1.15, 2, 10, 1000]):
        found = time.fit(model, seconds, X, y)
        sizes.append(len(time.largest.rows))
        assert time.elapsed <= 2 * seconds
        if seconds >= 1.15 * WHOLE:
            assert found.kkt_.ok and time.elapsed <= 1.15 * WHOLE
        else:
            assert time.seconds_for(sizes[-1]) >= seconds / 4
    assert all(later >= 0.85 * earlier for earlier, later in pairwise(sizes))


def test_a_search_that_is_cut_short_is_kept_only_near_its_end(time):
    time.seconds_for = lambda rows: WHOLE if rows == ROWS else WHOLE * (rows / ROWS) ** 2 / 100
    late = time.fit(SVC(), 0.9 * WHOLE, X, T > 0)
    assert len(time.fits[-1][0].rows) == ROWS and time.elapsed == pytest.approx(0.9 * WHOLE)
    assert late.kkt_.duality_gap < 0.1 * late.kkt_.primal_objective
    early = time.fit(SVC(), 0.1 * WHOLE, X, T > 0)
    assert [len(samples.rows) for samples, finished in time.fits if not finished] == [ROWS]
    assert np.isin(early.support_, time.largest.rows).all() and early.score(Z, U > 0) > late.score(Z, U > 0) - 0.02


@pytest.mark.parametrize("kernel", ["rbf", "linear"])
@pytest.mark.parametrize("model", [SVC(), SVR()], ids=str)
def test_the_report_is_about_every_row(model, kernel, time):
    model = clone(model).set_params(kernel=kernel, gamma=0.2)
    y, weights = targets(model, T), np.random.default_rng(0).lognormal(size=ROWS)
    found = time.fit(model, WHOLE / 20, X + 3, y, weights)
    beta = np.zeros(ROWS)
    beta[found.support_] = found.dual_coef_[0]
    assert (np.abs(beta) <= weights).all() and abs(beta.sum()) < 1e-9

    K = rbf_kernel(X + 3, found.support_vectors_, 0.2) if kernel == "rbf" else (X + 3) @ found.support_vectors_.T
    sums = K @ found.dual_coef_[0]
    f = sums + found.intercept_
    loss = 1 - (2 * y - 1) * f if isinstance(model, SVC) else np.abs(y - f) - 0.1
    assert found.kkt_.primal_objective == pytest.approx(beta @ sums / 2 + weights @ loss.clip(0))
    assert found.kkt_.primal_feasibility == pytest.approx(loss[np.abs(beta) < weights].max())
    assert found.kkt_.violation > 1 and not found.kkt_.ok


@every_model
def test_what_there_is_no_time_to_find_is_unknown(model, time, monkeypatch):
    monkeypatch.setattr(deadline, "CYCLES_PER_SECOND", 0)
    y = targets(model, T, classes=3)
    with pytest.warns(ConvergenceWarning, match="violation unknown"):
        found = time.fit(model, WHOLE / 20, X, y)
    for report in (found.kkt_, pickle.loads(pickle.dumps(found)).kkt_, *found.kkt_.pairs.values()):
        assert not report.ok
        assert np.isnan([report.violation, report.primal_feasibility, report.complementary_slackness]).all()
        assert np.isnan([report.primal_objective, report.dual_objective, report.duality_gap]).all()
    assert not fastsmo.audit(found, X, y).ok


def test_subsets_are_nested_and_fair_and_favour_rare_classes_and_heavy_rows():
    random = np.random.default_rng(0)
    labels, weights = np.repeat([0, 1, 2, 4], [80_000, 19_960, 39, 1]), random.lognormal(0, 1.5, 100_000)
    weights[::7] = 0
    whole = Samples.single(weights, labels, 5)
    subsets = Subsets(whole, CSvc())
    small, large = subsets.draw(2000), subsets.draw(10_000)
    assert np.isin(small.members, large.members).all() and len(large.members) == pytest.approx(10_000, rel=0.25)
    assert_array_equal(small.samples.counts[0, 2:], whole.counts[0, 2:])
    assert np.isin(weights.argsort()[-10:], large.samples.rows).all()
    assert (large.samples.weights <= weights[large.samples.rows]).all()
    assert_allclose(large.samples.class_weights(), large.share * whole.class_weights(), rtol=0.05)


def test_the_largest_feasible_nu_is_feasible_on_every_subset(time):
    y, weights = np.quantile(T, 0.9) < T, np.random.default_rng(0).lognormal(size=ROWS)
    nu = 2 * weights[y].sum() / weights.sum()
    found = time.fit(NuSVC(nu=nu), WHOLE / 10, X, y, weights)
    assert abs(found.dual_coef_.sum()) < 1e-9 * np.abs(found.dual_coef_).sum()


def test_pilots_do_not_warn(time):
    with warnings.catch_warnings(record=True) as caught:
        warnings.simplefilter("always")
        time.fit(NuSVC(kernel="linear", nu=0.1), WHOLE / 20, X, T > 0)
    assert len(time.fits) > 1 and sum("margin" in str(warning.message) for warning in caught) == 1


@pytest.mark.parametrize("form", ["sparse", "precomputed", "function"])
def test_every_form_of_X_gives_one_model(form, time):
    y, kernel = targets(SVC(), T, classes=3), partial(rbf_kernel, gamma=0.2)
    expected = time.fit(SVC(gamma=0.2), WHOLE / 50, X, y).predict(Z[:300])
    if form == "sparse":
        found = time.fit(SVC(gamma=0.2), WHOLE / 50, sp.csr_matrix(X), y).predict(Z[:300])
    elif form == "precomputed":
        found = time.fit(SVC(kernel=form), WHOLE / 50, kernel(X, X), y).predict(kernel(Z[:300], X))
    else:
        found = time.fit(SVC(kernel=kernel, cache_size=10), WHOLE / 50, X, y).predict(Z[:300])
    assert np.mean(found == expected) > 0.99


def test_a_kernel_function_is_called_on_the_subset_alone(time):
    values = []

    def kernel(A, B):
        values.append(len(A) * len(B))
        return rbf_kernel(A, B, 0.2)

    time.fit(NuSVC(kernel=kernel, cache_size=10), WHOLE / 50, X, T > 0)
    assert sum(values) < len(time.largest.rows) * ROWS / 2


@pytest.mark.parametrize("model", [SVC(), NuSVC(kernel="linear", nu=0.6), SVC(kernel="linear")], ids=str)
def test_a_search_scores_the_models_that_fit_would_give(model, time):
    rows, y = X + 50, np.digitize(X[:, 0] + T / 2, [-0.5, 0.5])
    model = clone(model).set_params(max_time=WHOLE / 50, gamma=0.2)
    folds = [(np.arange(3000), np.arange(3000, ROWS)), (np.arange(1000, ROWS), np.arange(1000))]
    scores = fastsmo.cross_val_score(model, rows, y, cv=folds, n_jobs=1)
    assert max(len(samples.rows) for samples, _ in time.fits) < 1000
    expected = [clone(model).fit(rows[train], y[train]).score(rows[test], y[test]) for train, test in folds]
    assert_allclose(scores, expected, atol=0.005)


def test_probabilities_of_a_subset_s_model(time):
    y = X[:, 0] + T / 2 > 0
    found = time.fit(NuSVC(kernel="linear", probability=True, random_state=0), WHOLE / 50, X + 50, y)
    assert found.predict_proba(X + 50)[:, 1].mean() == pytest.approx(y.mean(), abs=0.05)


def test_solve_gives_a_feasible_alpha_for_every_row_and_resumes_from_it(time):
    first = fastsmo.solve(X, T > 0, kernel="rbf", max_time=WHOLE / 20)
    assert first.status == "max_time" and first.alpha.shape == (ROWS,) and first.alpha.max() <= 1
    time.fits.clear()
    second = fastsmo.solve(X, T > 0, kernel="rbf", max_time=WHOLE / 2, alpha0=first.alpha)
    assert len(time.fits) == 1 and second.kkt.dual_objective > first.kkt.dual_objective


def test_a_callback_sees_no_pilot_and_can_stop_a_subset(time):
    plain, timed = [], []
    fastsmo.solve(X, T > 0, kernel="rbf", callback=lambda now: plain.append(now[:3]))
    fastsmo.solve(X, T > 0, kernel="rbf", callback=lambda now: timed.append(now[:3]), max_time=2 * WHOLE)
    assert timed == plain
    assert fastsmo.solve(X, T > 0, kernel="rbf", callback=lambda _: True, max_time=WHOLE / 4).status == "stopped"


def test_a_subset_that_is_not_separable_gives_a_witness_among_all_the_rows(time):
    with pytest.raises(fastsmo.NotSeparableError) as caught:
        time.fit(SVC(kernel="linear", C=np.inf), WHOLE / 20, X, T > 0)
    assert_allclose(caught.value.witness * np.where(T > 0, 1, -1) @ X, 0, atol=1e-5)


def test_ctrl_c_between_subsets_leaves_the_estimator_as_it_was(time):
    model = SVC().fit(X[:100], T[:100] > 0).set_params(max_time=WHOLE / 4)
    expected = model.decision_function(Z)

    def seconds_for(rows):
        if rows > 500:
            raise KeyboardInterrupt
        return WHOLE * (rows / ROWS) ** 2

    time.seconds_for = seconds_for
    with pytest.raises(KeyboardInterrupt):
        model.fit(X, T > 0)
    assert_array_equal(model.decision_function(Z), expected)
