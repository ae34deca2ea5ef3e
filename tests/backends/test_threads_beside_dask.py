"""A LocalCluster exports OMP_NUM_THREADS=1 in the process that starts it. That limit is for its workers."""

import sys

import pytest

pytest.importorskip("distributed")

pytestmark = pytest.mark.skipif(sys.platform == "win32", reason="keeps no record of a process's first environment")


@pytest.mark.parametrize(("exported", "threads"), [({}, 8), ({"OMP_NUM_THREADS": "1"}, 1)])
def test_an_import_after_the_cluster_has_started(run_python, monkeypatch, exported, threads):
    monkeypatch.delenv("OMP_NUM_THREADS", raising=False)
    code = f"""
        import os

        import dask
        import distributed

        # What a nanny does before it starts its worker.
        for name, value in dask.config.get("distributed.nanny.pre-spawn-environ").items():
            os.environ.setdefault(name, str(value))
        assert os.environ["OMP_NUM_THREADS"] == "1"

        from fastsmo._checks import threads

        threads.usable_cores = lambda: 8
        assert threads.thread_count(None) == {threads}
    """
    run_python(code, **exported)
