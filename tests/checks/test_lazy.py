"""Lazy attributes take no lock, which a forked child could inherit while it is held."""

import os

import pytest


@pytest.mark.skipif(not hasattr(os, "fork"), reason="needs fork")
def test_a_child_fits_while_its_parent_is_inside_a_lazy_attribute(run_python):
    code = """
        import os, signal, threading
        from reference import blobs
        from fastsmo import SVC

        X, y = blobs(40)
        inside, forked = threading.Event(), threading.Event()

        def waiting_kernel(A, B):
            inside.set()
            forked.wait()
            return A @ B.T

        thread = threading.Thread(target=SVC(kernel=waiting_kernel).fit, args=(X, y))
        thread.start()
        inside.wait()
        if not (child := os.fork()):
            signal.alarm(60)
            os._exit(int(not SVC(kernel=lambda A, B: A @ B.T).fit(X, y).kkt_.ok))
        forked.set()
        thread.join()
        print(os.waitpid(child, 0)[1])
    """
    assert run_python(code).strip() == "0"
