"""solve_qp with a KernelMatrix on a device: a Dask worker in this process."""

import logging

import numpy as np
import pytest
import reference

from fastsmo import KernelMatrix, solve_qp
from fastsmo._kernels import backends

distributed = pytest.importorskip("distributed")
cluster_tasks = pytest.importorskip("fastsmo._kernels.backends.cluster_tasks")


def test_the_worker_computes_the_products(monkeypatch):
    X, labels = reference.blobs(600)
    K, dense, p = KernelMatrix(X, gamma=0.2), reference.gram(X, gamma=0.2), np.sin(X[:, 0])
    requests, ask = [], cluster_tasks.RemoteBlocks.ask
    monkeypatch.setitem(backends.DEVICES, "dask", ("cluster", 0.0))
    monkeypatch.setattr(cluster_tasks.RemoteBlocks, "ask", lambda *arguments: requests.append(1) or ask(*arguments))
    local = {"host": "127.0.0.1", "dashboard_address": "127.0.0.1:0", "scheduler_kwargs": {"dashboard": False}}
    with distributed.Client(processes=False, protocol="tcp://", n_workers=1, silence_logs=logging.CRITICAL, **local):
        for y in (np.ones(600), 2.0 * labels - 1):
            requests.clear()
            result = solve_qp(K, p, y, -1, 1, device="dask")
            slopes = dense @ result.alpha + p + result.b * y
            assert requests and result.converged
            assert slopes[result.alpha < 1].min() >= -1e-3 and slopes[result.alpha > -1].max() <= 1e-3
        np.testing.assert_allclose(K.dot(result.alpha, device="dask"), dense @ result.alpha, atol=1e-10)
