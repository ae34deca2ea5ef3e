"""Each shortcut saves work that can be counted, so a test fails if it is switched off."""

import numpy as np
import pytest
from layouts import sparse_rows
from reference import blobs, gram
from sklearn.base import clone
from sklearn.preprocessing import normalize

from fastsmo import SVC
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


def test_the_cache_computes_no_column_twice(set_policy):
    set_policy(tile_share=2)
    X, y = blobs(1500, 150)
    cached, uncached = (work(X, y, 0.005, 10.0, cache_size=size)["search_values"] for size in (200, 1e-6))
    assert cached <= len(y) ** 2 < uncached / 2


def test_shrinking_leaves_settled_rows_out_of_the_updates():
    X, y = blobs(6000, 4, gap=4)
    shrunk, whole = (work(X, y, 0.5, 30.0, shrinking=on)["search_values"] for on in (True, False))
    assert shrunk < 0.9 * whole


# name: (the policy without it, a model, its data's shape, what is counted, the most of that which may be left)
SHORTCUTS = {
    "overshoot": ({"overshoot": 1}, SVC(C=100, gamma=0.1), (1500, 8), "steps", 0.95),
    "refresh": ({"harmful_noise": 1e9}, SVC(C=100, gamma=0.1), (3000, 8), "steps", 0.999),
    "pivots": ({"patient_steps": 10**5}, SVC(C=1e6, gamma=0.02), (120, 5), "steps", 0.3),
    "renewed tiles": ({"costly_value": 1e9, "large_tile": 10**9}, SVC(C=10), (3000, 60), "values", 0.9),
    "renewed large tiles": ({"large_tile": 10**9}, SVC(C=30, gamma=0.5), (3000, 8), "values", 0.9),
    "updates from the tile": ({"tile_share": 2}, SVC(C=30, gamma=0.5), (3000, 8), "values", 0.95),
    "symmetry": ({"least_shared": 0}, SVC(gamma=2), (1500, 8), "certificate", 0.8),
    "varied violators": ({"few_free": 0}, SVC(), (8000, 4), "values", 0.9),
    "one whole tile": ({"always_whole": 0, "nearly_whole": 0}, SVC(C=10), (250, 6), "values", 0.7),
    "Newton's start": ({"newton_points": 10**9}, SVC(kernel="linear", C=10), (3000, 6), "steps", 0.3),
    "splitting": ({"least_split_points": 10**9}, SVC(C=3000, gamma=0.1), (900, 5), "steps", 0.3),
    "shrinking in splitting": ({"most_active": 0}, SVC(C=3000, gamma=0.1), (8000, 4, 2, 4), "values", 0.999),
}


@pytest.mark.parametrize("name", SHORTCUTS)
def test_switching_a_shortcut_off_costs_work(name, set_policy, work_done):
    without, model, shape, counted, share = SHORTCUTS[name]

    def cost():
        """Of several fits, since one's count turns on its last bits."""
        fits = [clone(model).fit(*blobs(*shape, seed=seed)) for seed in range(3)]
        assert all(fit.kkt_.ok for fit in fits)
        if counted == "steps":
            return sum(fit.n_iter_.sum() for fit in fits)
        return work_done()["search_values" if counted == "values" else "certificate_values"]

    if "splitting" not in name:
        set_policy(least_split_points=10**9)
    usual = cost()
    set_policy(**without)
    assert usual < share * cost()


def test_small_working_sets_on_text_leave_the_cache_to_columns_that_return(set_policy):
    X, y = sparse_rows(3000, 20_000, 30)
    usual = work(normalize(X), y, 1.0, 10.0, cache_size=24)["search_values"]
    set_policy(kept_on_text=10**9)
    assert usual < 0.98 * work(normalize(X), y, 1.0, 10.0, cache_size=24)["search_values"]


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
