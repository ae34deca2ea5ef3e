"""Each shortcut saves work that can be counted, so a test fails if it is switched off."""

import numpy as np
from layouts import sparse_rows
from reference import blobs, gram

from fastsmo import solve
from fastsmo._checks.settings import make_settings
from fastsmo._kernels.data import prepare
from fastsmo._kernels.kernels import RBF, as_samples
from fastsmo._training.endings import OPTIMAL
from fastsmo._training.folds import Folds, expect_folds, train_folds
from fastsmo._training.formulations import CSvc
from fastsmo._training.samples import Samples
from fastsmo._training.training import train


def settings_with(cache_size=200, shrinking=True):
    return make_settings(tol=1e-3, cache_size=cache_size, max_iter=None, max_time=None, n_jobs=1, shrinking=shrinking)


def work_of(solutions):
    assert (solutions.figures["status"] == OPTIMAL).all()
    records = np.concatenate(solutions.work)
    return {name: records[name].sum() for name in records.dtype.names} | {"support": np.count_nonzero(solutions.coef)}


def work(X, y, gamma, C=1.0, **keywords):
    settings, samples = settings_with(**keywords), Samples.single(np.ones(len(y)), y, y.max() + 1)
    with prepare(as_samples(X, "rbf"), RBF(gamma), settings) as data:
        return work_of(train(data, CSvc(), samples, settings, C))


def test_the_cache_computes_no_column_twice():
    X, y = blobs(1500, 150)
    cached, uncached = (work(X, y, 0.005, 10.0, cache_size=size)["search_values"] for size in (200, 1e-6))
    assert cached <= len(y) ** 2 < uncached / 2


def test_shrinking_leaves_settled_rows_out_of_the_updates():
    X, y = blobs(6000, 4, gap=4)
    shrunk, whole = (work(X, y, 0.5, 30.0, shrinking=on)["search_values"] for on in (True, False))
    assert shrunk < 0.9 * whole


def test_a_large_c_takes_its_slow_last_steps_once():
    fit = solve(*blobs(3000, 8), C=100, kernel="rbf", gamma=0.1)
    assert fit.converged and fit.n_iter < 100_000  # about 80,000, and 118,000 with no refresh and no overshoot


def test_pairs_of_classes_share_each_class_block():
    X, y = sparse_rows(1200, 30_000, 150)[0], np.arange(1200) % 6
    # Each of the 15 pairs computes only the block between its classes. Their own blocks would double that.
    assert work(X, y, 0.01)["search_values"] <= 1.2 * 15 * 200**2


def test_equal_rows_are_one_point():
    X, y = blobs(100)
    assert work(np.tile(X, (7, 1)), np.tile(y, 7), 0.5)["points"] == 100


def test_the_certificate_recomputes_only_the_sums_that_could_matter():
    X, y = blobs(4000)
    done = work(X, y, 0.25)
    assert 0 < done["certificate_values"] < 0.25 * len(y) * done["support"]


def test_a_kept_table_serves_every_fold_and_c():
    (X, y), settings = blobs(600, 150), settings_with()
    weights = np.concatenate([np.arange(600) % 3 != fold for fold in range(3)]).astype(float)
    Cs = np.tile([0.1, 1, 10], (3, 1))
    folds = Folds(600 * np.arange(4), np.tile(np.arange(600), 3), weights, np.tile(y, 3), 2, Cs)

    def values_computed(expected):
        with prepare(X, RBF(0.005), settings) as data:
            if expected:
                expect_folds(data, folds)
            done = [work_of(solutions) for _, solutions in train_folds(data, CSvc(), folds, settings)]
        return sum(run["search_values"] + run["certificate_values"] for run in done)

    assert values_computed(True) == 0 < values_computed(False)


def test_one_fit_on_few_very_wide_rows_keeps_a_table():
    done = work(*blobs(60, 5000), 1e-4)
    assert done["search_values"] == done["certificate_values"] == 0


def test_the_mean_fit_counts_each_of_the_merged_rows():
    X, y = blobs(40)
    rows, settings = np.r_[:40, [0] * 30], settings_with()
    with prepare(X[rows], RBF(0.5), settings) as data:
        trained = train(data, CSvc(), Samples.single(np.ones(70), y[rows], 2), settings).trained()
    model = trained.model
    outputs = gram(X[rows], X[rows][model.support], gamma=0.5) @ model.coef[0] + model.intercept[0]
    assert abs(trained.figures["mean_fit"][0] - outputs.mean()) < 1e-9
