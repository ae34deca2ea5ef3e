"""Where the patch reaches, and that it leaves no trace."""

import logging
import os
from concurrent.futures import ThreadPoolExecutor

import joblib
import pytest
import sklearn
from joblib.externals.loky import get_reusable_executor
from sklearn import svm
from sklearn.datasets import load_iris

import fastsmo
from fastsmo._kernels.scope import current_store

X, y = load_iris(return_X_y=True)
NAMES = "SVC", "NuSVC", "SVR", "NuSVR", "OneClassSVM", "LinearSVC", "LinearSVR"


def everything():
    owners = [svm, svm._base, svm._classes, joblib.Parallel, *(getattr(svm, name) for name in NAMES)]
    return [dict(vars(owner)) for owner in owners], dict(os.environ), current_store()


def test_objects_subclasses_and_bound_methods_from_before(caplog):
    class Mine(svm.SVC):
        def fit(self, X, y):
            return super().fit(X[:, :2], y)

    fits = [svm.SVC().fit, Mine().fit]
    caplog.set_level(logging.INFO, "fastsmo")
    fastsmo.patch_sklearn()
    with ThreadPoolExecutor(1) as pool:
        list(pool.map(lambda fit: fit(X, y), fits))
    fastsmo.unpatch_sklearn()
    fits[0](X, y)
    assert caplog.messages == [f"SVC on 150 x {n}: fastsmo ran the fit, and certified it at tol=0.001" for n in (4, 2)]


@pytest.mark.parametrize("apply", [fastsmo.patch_sklearn, lambda: fastsmo.load_ipython_extension(None)])
def test_twice_is_harmless_and_one_unpatch_restores_everything(apply):
    before = everything()
    apply()
    once = everything()
    apply()
    assert everything() == once != before
    fastsmo.unpatch_sklearn()
    assert everything() == before
    fastsmo.unpatch_sklearn()
    assert everything() == before


def test_the_extension_opens_a_scope_and_leaves_joblib_its_processes():
    fastsmo.load_ipython_extension(None)
    assert current_store() is not None
    assert type(joblib.parallel.get_active_backend()[0]).__name__ == "LokyBackend"
    fastsmo.unload_ipython_extension(None)
    assert current_store() is None


def test_a_later_wrapper_of_joblib_outlives_the_patch(monkeypatch):
    monkeypatch.setattr(joblib.Parallel, "__call__", joblib.Parallel.__call__)  # so that it is put back
    fastsmo.patch_sklearn()
    inner = joblib.Parallel.__call__
    joblib.Parallel.__call__ = lambda parallel, tasks: ["wrapped", *inner(parallel, tasks)]
    fastsmo.unpatch_sklearn()
    assert joblib.Parallel()([joblib.delayed(abs)(-1)]) == ["wrapped", 1]


@pytest.mark.parametrize("version", ["1.5.2", "1.99.dev0", "2.0.0"])
def test_an_unknown_version_is_left_alone(monkeypatch, version):
    monkeypatch.setattr(sklearn, "__version__", version)
    before = everything()
    with pytest.warns(UserWarning, match=f"this is version {version}"):
        fastsmo.patch_sklearn()
    assert everything() == before


def test_workers_that_are_already_running_follow_the_patch(caplog, capfd):
    def fit(X, y):
        """It makes its own estimator, as a library's task does."""
        from sklearn.svm import SVC

        import fastsmo
        from fastsmo._kernels.scope import current_store

        model = SVC(C=100, tol=1e-11).fit(X, y)
        return fastsmo.audit(model, X, y, tol=1e-11).ok, current_store() is not None, os.getpid()

    def in_workers():
        results = joblib.Parallel(2, backend="loky")(joblib.delayed(fit)(X, y=y) for _ in range(3))
        assert os.getpid() not in {pid for *_, pid in results}
        return {result[:2] for result in results}

    get_reusable_executor().shutdown()  # workers from other tests write to those tests' captured streams
    try:
        assert in_workers() == {(False, False)}
        caplog.set_level(logging.INFO)
        fastsmo.patch_sklearn()
        assert in_workers() == {(True, False)}
        fastsmo.unpatch_sklearn()
        assert in_workers() == {(False, False)}
        assert not capfd.readouterr().err
        fastsmo.load_ipython_extension(None)
        caplog.set_level(logging.INFO, "fastsmo")
        assert in_workers() == {(True, True)}
        assert capfd.readouterr().err.count("fastsmo ran the fit") == 3
    finally:
        get_reusable_executor().shutdown()


def test_joblib_still_counts_a_list_and_reads_a_generator_lazily():
    fastsmo.patch_sklearn()
    parallel = joblib.Parallel()
    assert parallel([joblib.delayed(abs)(-k) for k in range(3)]) == [0, 1, 2]
    assert getattr(parallel, "n_tasks", 3) == 3  # joblib 1.4 does not count
    numbers = iter(range(1000))
    results = joblib.Parallel(return_as="generator")(joblib.delayed(abs)(k) for k in numbers)
    assert next(results) == 0 and next(numbers) < 10
    list(results)


@pytest.mark.parametrize("name", NAMES)
def test_our_estimator_is_an_instance_of_its_namesake_alone(name):
    ours = getattr(fastsmo, name)
    for kind in (ours, type("Subclass", (ours,), {})):
        assert [other for other in NAMES if isinstance(kind(), getattr(svm, other))] == [name]
    assert not isinstance(getattr(svm, name)(), ours)
