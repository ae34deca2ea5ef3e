"""device="dask", on two worker processes at the loopback address."""

import logging
import os
import signal
import time

import numpy as np
import pytest
import reference
from device_cases import LAYOUTS, NAMES, far_rows, product_errors, rows_for
from numpy.testing import assert_allclose, assert_array_equal

import fastsmo
from fastsmo._engine._simd import in_use
from fastsmo._kernels import backends

distributed = pytest.importorskip("distributed")
cluster = pytest.importorskip("fastsmo._kernels.backends.cluster")
cluster_tasks = pytest.importorskip("fastsmo._kernels.backends.cluster_tasks")

HANG_SECONDS = 120
LOOPBACK = {"host": "127.0.0.1", "dashboard_address": "127.0.0.1:0", "silence_logs": logging.CRITICAL}
LOOPBACK["scheduler_kwargs"] = {"dashboard": False}
X, LABELS = reference.blobs(1500, d=6)
TARGETS = np.sin(X[:, 0]) + X[:, 1] / 2


@pytest.fixture(scope="module")
def two_workers():
    with distributed.LocalCluster(n_workers=2, threads_per_worker=1, **LOOPBACK) as workers:
        yield workers


@pytest.fixture(scope="module")
def connection(two_workers):
    with distributed.Client(two_workers, set_as_default=False) as client:
        yield client


@pytest.fixture
def client(connection):
    """The current client. A test fails if it leaves anything on the cluster."""
    connection.wait_for_workers(2, timeout=HANG_SECONDS)
    with connection.as_current():
        yield connection
    wait_until(lambda: not connection.cluster.scheduler.tasks)
    wait_until(lambda: not any(held(connection)))


@pytest.fixture
def rounds(monkeypatch):
    """Sends every product to the workers, however small, and lists the workers that each round used."""
    monkeypatch.setitem(backends.DEVICES, "dask", ("cluster", 0.0))
    used, ask = Rounds(), cluster_tasks.RemoteBlocks.ask

    def listed(blocks, *arguments):
        used.before.get(len(used), lambda: None)()
        answers = ask(blocks, *arguments)
        used.append({blocks.homes[number] for number in answers})
        return answers

    monkeypatch.setattr(cluster_tasks.RemoteBlocks, "ask", listed)
    return used


class Rounds(list):
    def __init__(self):
        self.before = {}  # what to do before a round, by its number


def held(client):
    return client.run(lambda dask_worker: len(dask_worker.state.actors) + len(dask_worker.data)).values()


def wait_until(condition):
    deadline = time.monotonic() + HANG_SECONDS
    while not condition():
        assert time.monotonic() < deadline
        time.sleep(0.005)


@pytest.mark.parametrize("kind", ["SVC", "NuSVC", "SVR", "NuSVR", "OneClassSVM"])
def test_each_model(client, rounds, kind):
    y = (TARGETS if "R" in kind else LABELS)[:800]
    model = getattr(fastsmo, kind)(device="dask").fit(X[:800], y)
    assert len(rounds[0]) == 2
    assert model.kkt_.ok and reference.violation(model, X[:800], y) <= model.tol
    local = getattr(fastsmo, kind)().fit(X[:800], y)
    assert model.kkt_.dual_objective == pytest.approx(local.kkt_.dual_objective, rel=1e-4)


@pytest.mark.parametrize(("name", "layout"), list(zip(NAMES, LAYOUTS * 2, strict=False)) + [("rbf", "far")])
def test_sums_lie_within_their_bounds(client, rounds, name, layout):
    X = far_rows(name, "dense") if layout == "far" else rows_for(name, layout)[0]
    for precision, loosest in (("single", 1e-2), ("double", 1e-10)):
        errors, bounds, size = product_errors(X, name, "dask", precision)
        assert (errors <= bounds).all() and bounds.max() < loosest * size
    assert len(rounds) == 2


def test_another_instruction_set_widens_the_bound(client, rounds, monkeypatch):
    usual = product_errors(X[:200], "rbf", "dask", "double")[1]
    monkeypatch.setattr(cluster, "in_use", lambda: f"not {in_use()}")
    assert_allclose(product_errors(X[:200], "rbf", "dask", "double")[1], 4 * usual)


def test_predictions_are_spread(client, rounds, monkeypatch):
    monkeypatch.setattr(cluster, "PIECE_CYCLES", 1)
    X, y = reference.blobs(301, classes=4)
    model = fastsmo.SVC(decision_function_shape="ovo").fit(X, y)
    decisions, winners = model.decision_function(X), model.predict(X)
    model.set_params(device="dask")
    assert_allclose(model.decision_function(X), decisions, atol=1e-12)
    assert_array_equal(model.predict(X), winners)
    assert [len(workers) for workers in rounds] == [2] * 6
    with pytest.raises(ValueError, match="NaN"):
        model.predict(np.vstack([X, [np.nan] * 4]))


def test_a_search(client, rounds):
    grid = {"gamma": [0.02, 0.5]}
    found, expected = (
        fastsmo.GridSearchCV(fastsmo.SVR(device=where), grid, cv=2).fit(X, TARGETS) for where in ("dask", "cpu")
    )
    assert rounds
    assert_allclose(found.cv_results_["mean_test_score"], expected.cv_results_["mean_test_score"], atol=1e-3)


def test_workers_that_only_the_scheduler_can_reach(client, rounds, monkeypatch):
    expected = fastsmo.SVC(device="dask").fit(X, LABELS)
    monkeypatch.setattr(client, "direct_to_workers", False)
    assert_array_equal(fastsmo.SVC(device="dask").fit(X, LABELS).dual_coef_, expected.dual_coef_)


def test_a_small_problem_is_a_local_fit(client, monkeypatch):
    monkeypatch.setattr(cluster, "RemoteBlocks", None)
    X, y = reference.blobs(1500, d=400)
    model, local = fastsmo.SVC(device="dask").fit(X, y), fastsmo.SVC().fit(X, y)
    assert_array_equal(model.decision_function(X), local.decision_function(X))


def test_a_fit_within_a_task_stays_on_its_worker(client):
    def fit(X, y):
        usual, backends.DEVICES["dask"] = backends.DEVICES["dask"], ("cluster", 0.0)
        try:
            return fastsmo.solve(X, y, kernel="rbf", gamma=0.2, device="dask").predict(X)
        finally:
            backends.DEVICES["dask"] = usual

    found = client.submit(fit, X, LABELS, key="fit").result(HANG_SECONDS)
    assert np.mean(found == fastsmo.solve(X, LABELS, kernel="rbf", gamma=0.2).predict(X)) > 0.995


def test_ctrl_c_leaves_nothing(client, rounds):
    def interrupt():
        assert all(held(client))
        signal.raise_signal(signal.SIGINT)

    rounds.before[2], model = interrupt, fastsmo.SVC(device="dask")
    with pytest.raises(KeyboardInterrupt) as caught:
        model.fit(X, LABELS)
    wait_until(lambda: not any(held(client)))  # though the traceback still holds the fit's frames
    assert caught.traceback and not hasattr(model, "support_")


def test_a_killed_worker_costs_only_time(client, rounds):
    expected = fastsmo.SVC(device="dask").fit(X, LABELS)
    (victim, process), *_ = client.run(os.getpid).items()

    def wait_for_its_successor():
        wait_until(lambda: len(cluster_tasks.running_workers(client).keys() - {victim}) == 2)
        time.sleep(cluster_tasks.LOOK_SECONDS)

    rounds.clear()
    rounds.before = {1: lambda: os.kill(process, getattr(signal, "SIGKILL", signal.SIGTERM)), 2: wait_for_its_successor}
    assert_array_equal(fastsmo.SVC(device="dask").fit(X, LABELS).dual_coef_, expected.dual_coef_)
    assert victim in rounds[0] and victim not in rounds[1] and len(rounds[2]) == 2


@pytest.mark.parametrize("loss", ["workers", "client"])
def test_losing_everything_is_an_error(rounds, monkeypatch, loss):
    monkeypatch.setattr(cluster_tasks, "GRACE_SECONDS", 0.1)
    with (
        distributed.LocalCluster(n_workers=1, processes=False, protocol="tcp://", **LOOPBACK) as workers,
        distributed.Client(workers) as client,
    ):
        rounds.before[1] = client.close if loss == "client" else lambda: workers.sync(workers.workers[0].close)
        for _ in ("in mid-fit", "from the start"):
            with pytest.raises(RuntimeError, match="has been closed" if loss == "client" else "no workers"):
                fastsmo.SVC(device="dask").fit(X, LABELS)


def test_no_client_is_an_error():
    with pytest.raises(RuntimeError, match="needs a Dask client"):
        fastsmo.SVC(device="dask").fit(X, LABELS)
