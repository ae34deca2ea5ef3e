"""`fastsmo run`, beside `python` itself."""

import os
import signal
import subprocess
import sys
import textwrap
from pathlib import Path

import pytest

import fastsmo
from fastsmo._cli import main

RUN = "-m", "fastsmo", "run"
REPORT = """
import signal, sys
print(__name__, __spec__ and __spec__.name, globals().get("__file__"), sorted(globals()), sys.argv, sys.path)
print([signal.getsignal(number) for number in sorted(signal.Signals)], sys.stdin.read())
print({"numpy", "sklearn", "fastsmo"} & sys.modules.keys(), getattr(sys, "customised", None))
"""


@pytest.fixture
def python(tmp_path):
    """Runs Python on some words, after writing the files. It gives the exit code and the two streams."""
    path = os.pathsep.join([str(Path(fastsmo.__file__).parents[1]), str(tmp_path / "site")])

    def run(*words, **files):
        for name, code in files.items():
            file = tmp_path / f"{name}.py"
            file.parent.mkdir(exist_ok=True)
            file.write_text(textwrap.dedent(code))
        child = subprocess.run(
            [sys.executable, *words],
            cwd=tmp_path,
            env=os.environ | {"PYTHONPATH": path},
            input="typed",
            capture_output=True,
            text=True,
            timeout=600,
        )
        return child.returncode, child.stdout, child.stderr

    return run


@pytest.mark.parametrize(
    "words",
    [("tool/main.py", "-v", "--help", "a b", "", "--"), ("-m", "tool.main", "-m", "x"), ("-c", REPORT, "1")],
    ids=["script", "module", "code"],
)
def test_a_program_sees_what_it_sees_under_python(python, words):
    expected = python(*words, **{"tool/main": REPORT, "site/sitecustomize": "import sys; sys.customised = 'yes'"})
    assert expected[0] == 0 and "typed\nset() yes" in expected[1]
    assert python(*RUN, *words) == expected


@pytest.mark.parametrize(
    ("code", "status"),
    [
        ("import atexit, sys; atexit.register(print, 'bye'); sys.exit(7)", 7),
        ("def f(): raise OSError('mine')\nf()", 1),
        (None, 2),
        pytest.param(
            "import signal; signal.raise_signal(signal.SIGINT)",
            -signal.SIGINT,
            marks=pytest.mark.skipif(sys.platform == "win32", reason="it has no deaths by signal"),
        ),
    ],
)
def test_it_ends_as_under_python(python, code, status):
    expected = python("job.py", **({"job": code} if code else {}))
    assert expected[0] == status
    assert python(*RUN, "job.py") == expected


def test_the_program_and_its_children_are_patched_and_share(python):
    job = """
        import multiprocessing, os
        os.environ["OMP_NUM_THREADS"] = "1"

        def fit():
            from sklearn.svm import SVC
            from fastsmo._checks.threads import thread_count
            from fastsmo._kernels.scope import current_store

            SVC().fit([[0], [1]], [0, 1])
            print(thread_count(None), current_store() is not None, flush=True)

        def fit_after_our_import():
            from fastsmo import LinearSVC, patch_sklearn
            fit()

        if __name__ == "__main__":
            fit()
            child = multiprocessing.get_context("spawn").Process(target=fit_after_our_import)
            child.start()
            child.join()
            import fastsmo
            fastsmo.unpatch_sklearn()
            fit()
    """
    line = "fastsmo.patch: SVC on 2 x 1: fastsmo ran the fit, and certified it at tol=0.001\n"
    assert python(*RUN, "-v", "job.py", job=job) == (0, "1 True\n1 True\n1 False\n", 2 * line)


@pytest.mark.parametrize(
    ("words", "cause"),
    [
        ([], "name a script"),
        (["-v"], "name a script"),
        (["-m"], "-m needs the name of a module"),
        (["-I", "job.py"], "unknown option -I"),
        (["python", "job.py"], "leave out the word python"),
    ],
)
def test_a_mistake_is_named(capsys, words, cause):
    assert main(["run", *words]) == 2
    assert cause in capsys.readouterr().err


def test_help(capsys):
    assert main(["run", "--help"]) == 0
    assert capsys.readouterr().out.startswith("usage: fastsmo run")
