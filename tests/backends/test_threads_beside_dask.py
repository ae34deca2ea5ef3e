"""A LocalCluster exports OMP_NUM_THREADS=1 in the process that starts it. That limit is for its workers."""

import sys

import pytest

pytest.importorskip("distributed")

pytestmark = pytest.mark.skipif(sys.platform == "win32", reason="keeps no record of a process's first environment")

COUNT = """
        from fastsmo._checks import threads

        threads.usable_cores = lambda: 8
        print(threads.thread_count(None))
"""


@pytest.fixture(autouse=True)
def no_limit(monkeypatch):
    monkeypatch.delenv("OMP_NUM_THREADS", raising=False)


def test_an_import_after_the_cluster_has_started(run_python):
    code = """
        import os

        import distributed

        options = {"host": "127.0.0.1", "dashboard_address": "127.0.0.1:0", "scheduler_kwargs": {"dashboard": False}}
        distributed.LocalCluster(n_workers=1, threads_per_worker=1, **options).close()
        assert os.environ["OMP_NUM_THREADS"] == "1"
    """
    assert int(run_python(code + COUNT)) == 8


@pytest.mark.parametrize(("at_launch", "later"), [({"OMP_NUM_THREADS": "1"}, 1), ({}, 3)])
def test_the_user_s_own_limit_holds(run_python, at_launch, later):
    code = f"""
        import os

        import dask
        import distributed

        os.environ["OMP_NUM_THREADS"] = "{later}"
        # What a nanny does before it starts its worker.
        for name, value in dask.config.get("distributed.nanny.pre-spawn-environ").items():
            os.environ.setdefault(name, str(value))
    """
    assert int(run_python(code + COUNT, **at_launch)) == later
