"""A fit takes the threads that its process, or its share of one, allows."""

import os
import sys
from unittest.mock import patch

import joblib
import pytest
import threadpoolctl

from fastsmo._checks import threads
from fastsmo._checks.threads import thread_count

needs_linux = pytest.mark.skipif(sys.platform != "linux", reason="reads /proc")


@pytest.fixture
def eight_cores(monkeypatch):
    monkeypatch.setattr(threads, "usable_cores", lambda: 8)
    monkeypatch.setattr(threads._limit, "threads", None)


@pytest.mark.parametrize("exported", [None, "8"])
def test_joblib_threads_get_one_thread_each(eight_cores, monkeypatch, exported):
    monkeypatch.setenv("OMP_NUM_THREADS", exported or "")
    tasks = (joblib.delayed(thread_count)(n_jobs) for n_jobs in (None, -1, 3))
    assert joblib.Parallel(2, backend="threading")(tasks) == [1, 1, 3]
    assert thread_count(None) == 8


def test_joblib_processes_keep_to_their_share():
    def threads_on_a_big_machine():
        from fastsmo._checks import threads

        with patch.object(threads, "usable_cores", return_value=64):
            return threads.thread_count(None)

    with joblib.parallel_config(backend="loky", inner_max_num_threads=3):
        assert joblib.Parallel(2)([joblib.delayed(threads_on_a_big_machine)()]) == [3]


def test_dask_workers_in_one_process_share_its_cores(eight_cores):
    distributed = pytest.importorskip("distributed")
    options = {"n_workers": 2, "threads_per_worker": 2, "host": "127.0.0.1", "dashboard_address": "127.0.0.1:0"}
    with distributed.Client(processes=False, protocol="tcp://", **options) as client:
        assert client.submit(thread_count, None).result() == 2
        with joblib.parallel_config(backend="dask"):
            assert max(joblib.Parallel()(joblib.delayed(thread_count)(None) for _ in range(4))) <= 2
        assert thread_count(None) == 8


@pytest.mark.parametrize("user_api", [None, "openmp"])
def test_threadpoolctl_limits_our_threads(eight_cores, user_api):
    with threadpoolctl.threadpool_limits(3, user_api):
        assert [thread_count(n_jobs) for n_jobs in (None, -2, 5)] == [3, 2, 5]
    assert thread_count(None) == 8


@needs_linux
@pytest.mark.parametrize("variable", ["OMP_PROC_BIND", "OMP_PLACES", "GOMP_CPU_AFFINITY"])
def test_openmp_binding_leaves_a_fit_every_core_of_the_job(run_python, variable):
    cores = sorted(os.sched_getaffinity(0))
    value = {"OMP_PROC_BIND": "true", "OMP_PLACES": "cores"}.get(variable, " ".join(map(str, cores)))
    code = """
        import os, sklearn.svm, fastsmo, reference  # scikit-learn's OpenMP binds this thread as it loads
        from fastsmo._checks.threads import thread_count
        before = set(os.listdir("/proc/self/task"))
        fastsmo.SVC(n_jobs=2).fit(*reference.blobs(2000))
        (started,) = set(os.listdir("/proc/self/task")) - before
        print(thread_count(None), sorted(os.sched_getaffinity(int(started))))
    """
    assert run_python(code, **{variable: value}, OMP_NUM_THREADS="").strip() == f"{joblib.cpu_count()} {cores}"


@needs_linux
@pytest.mark.parametrize("parent", ["sklearn.cluster.KMeans(5, n_init=1).fit(X)", "fit()"], ids=["OpenMP", "fastsmo"])
def test_a_forked_child_fits_on_its_own_threads(run_python, parent):
    code = f"""
        import os, signal, sklearn.cluster, reference
        X, y = reference.blobs(2000)
        def fit():
            import fastsmo
            return fastsmo.solve(X, y, kernel="rbf", n_jobs=3)
        {parent}
        if os.fork() == 0:
            signal.alarm(120)  # ends a hang
            converged = fit().converged
            os._exit(len(os.listdir("/proc/self/task")) if converged else 0)
        print(os.waitstatus_to_exitcode(os.wait()[1]))
    """
    assert run_python(code, OMP_NUM_THREADS="2", OPENBLAS_NUM_THREADS="1").strip() == "3"


@needs_linux
def test_a_python_thread_takes_its_threads_with_it(run_python):
    code = """
        import os, threading, time, fastsmo, reference
        X, y = reference.blobs(2000)
        before = len(os.listdir("/proc/self/task"))
        thread = threading.Thread(target=lambda: print(fastsmo.solve(X, y, kernel="rbf", n_jobs=3).status))
        thread.start(), thread.join()
        while len(os.listdir("/proc/self/task")) > before:
            time.sleep(0.01)
    """
    assert run_python(code).strip() == "optimal"


@needs_linux
def test_a_search_runs_in_joblibs_multiprocessing_workers(run_python):
    """Those workers are daemons, which may start no processes of their own."""
    code = """
        import joblib, fastsmo, reference
        X, y = reference.blobs(300)
        # A fork server's workers could not find a function of this script, so they get bound methods.
        fits = [fastsmo.SVCCV(Cs=[1, 10], gammas=[0.1, 1], cv=3, n_jobs=n_jobs).fit for n_jobs in (2, None, -1)]
        expected = fits[0](X, y).best_score_
        found = joblib.Parallel(2, backend="multiprocessing")(joblib.delayed(fit)(X, y) for fit in fits)
        assert [search.best_score_ for search in found] == [expected] * 3
        with joblib.parallel_config(backend="multiprocessing", n_jobs=2):
            assert [fit(X, y).best_score_ for fit in fits] == [expected] * 3
    """
    run_python(code)
