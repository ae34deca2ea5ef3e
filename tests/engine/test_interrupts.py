"""Ctrl-C reaches compiled code, and leaves nothing behind."""

import _thread
import gc
import pickle
import signal
import threading
import tracemalloc

import numpy as np
import pytest
from layouts import sparse_rows
from reference import blobs, violation

from fastsmo import SVC, SVR

X, y = blobs(200, 40)


def interrupt_compiled_code(call, is_ready=lambda: True):
    """Press Ctrl-C throughout a call, but raise only at the third press that one instruction sees.

    Python itself moves on between presses, so that happens only if compiled code looks for signals.
    """
    places, finished = [], threading.Event()

    def handler(number, frame):
        places.append((id(frame), frame.f_code, frame.f_lasti))
        if places[-3:] == places[-1:] * 3 and "fastsmo" in frame.f_globals["__name__"] and not finished.is_set():
            finished.set()
            raise KeyboardInterrupt

    def press():
        while not finished.wait(0.01):
            if is_ready():
                _thread.interrupt_main()

    usual, presser = signal.signal(signal.SIGINT, handler), threading.Thread(target=press)
    presser.start()
    try:
        with pytest.raises(KeyboardInterrupt):
            call()
    finally:
        finished.set()
        presser.join()
        signal.signal(signal.SIGINT, usual)


# Each would take many seconds.
LONG_FITS = {
    "two classes": (SVC, {}, lambda: blobs(60_000, 40, gap=0.1)),
    "many classes": (SVC, {}, lambda: blobs(60_000, 40, classes=12, gap=0.1)),
    "sparse linear": (SVC, {"kernel": "linear", "C": 1e3}, lambda: sparse_rows(40_000, 5000, 20)),
    "regression": (SVR, {}, lambda: blobs(60_000, 40, gap=0.1)),
}


@pytest.mark.parametrize("n_jobs", [1, 2])
@pytest.mark.parametrize("case", LONG_FITS)
def test_an_interrupted_fit_keeps_the_earlier_model(case, n_jobs):
    estimator, parameters, make_data = LONG_FITS[case]
    model, data = estimator(n_jobs=n_jobs, **parameters).fit(X[:, :7], y), make_data()
    before = pickle.dumps(model)
    interrupt_compiled_code(lambda: model.fit(*data))
    assert pickle.dumps(model) == before
    assert violation(model.fit(X, y), X, y) <= model.tol


def test_an_interrupted_first_fit_leaves_no_attributes_and_no_memory():
    model, data = SVC(), blobs(60_000, 40, gap=0.1)
    tracemalloc.start()
    try:
        interrupt_compiled_code(lambda: model.fit(*data), lambda: tracemalloc.get_traced_memory()[0] > 10e6)
        gc.collect()
        left, peak = tracemalloc.get_traced_memory()
    finally:
        tracemalloc.stop()
    assert vars(model) == vars(SVC())
    assert peak > 10e6 and left < 100e3


@pytest.fixture(scope="module")
def large_model():
    return SVC(C=0.01).fit(*blobs(12_000, 2, gap=0.1))


@pytest.mark.parametrize("n_jobs", [1, 2])
@pytest.mark.parametrize("method", ["predict", "decision_function"])
def test_an_interrupted_prediction_leaves_the_model_usable(large_model, method, n_jobs):
    predict = getattr(large_model.set_params(n_jobs=n_jobs), method)
    rows = np.random.default_rng(0).normal(size=(1_300_000, 2))
    before = predict(rows[:50])
    interrupt_compiled_code(lambda: predict(rows))
    np.testing.assert_array_equal(predict(rows[:50]), before)
