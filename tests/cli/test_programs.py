"""The installed programs, as other scripts call them."""

import os
import subprocess
import sys
import tomllib
from pathlib import Path

import pytest
import scipy
from libsvm_tools import libsvm, needs_libsvm, sample, write_data
from packaging.version import Version

import fastsmo

SCRIPTS = tomllib.loads((Path(__file__).parents[2] / "pyproject.toml").read_text(encoding="utf-8"))["project"][
    "scripts"
]
SLOW_LIBRARIES = {"sklearn", "joblib", "tqdm", "pandas", "matplotlib"}
SLOW_LIBRARIES |= {"scipy.linalg"} if Version(scipy.__version__) >= Version("1.12") else set()  # else sparse loads it
pytestmark = pytest.mark.skipif(os.name != "posix", reason="needs #! lines")


@pytest.fixture(autouse=True)
def programs(tmp_path, monkeypatch):
    """Each of pyproject.toml's scripts, much as an installer writes it. It fails if it has loaded a slow library."""
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("PYTHONPATH", str(Path(fastsmo.__file__).parents[1]))
    monkeypatch.setenv("PATH", os.pathsep.join([str(tmp_path), str(Path(sys.executable).parent), os.environ["PATH"]]))
    monkeypatch.delenv("PYTHONUNBUFFERED", raising=False)
    for name, entry in SCRIPTS.items():
        module, function = entry.split(":")
        Path(name).write_text(
            f"#!/usr/bin/env {Path(sys.executable).name}\n"
            f"import sys\nfrom {module} import {function}\nstatus = {function}()\n"
            f"assert not {SLOW_LIBRARIES} & set(sys.modules)\n"
            "sys.exit(status)\n"
        )
        Path(name).chmod(0o755)


def shell(line):
    done = subprocess.run(line, shell=True, capture_output=True, text=True, timeout=600)
    assert (done.returncode, done.stderr) == (0, "")
    return done.stdout


@needs_libsvm
def test_the_guides_recipe_needs_no_other_program_and_no_scikit_learn():
    for name, seed in (("train", 0), ("test", 1)):
        X, y = sample(rows=100, seed=seed)
        write_data(name, X * [1, 10, 1e3, 1e5], y)
    shell("fastsmo-scale -s range train > train.scale && fastsmo-scale -r range test > test.scale")
    C, gamma, _ = shell("fastsmo grid -log2c -1,5,2 -log2g -3,1,2 -png null train.scale").splitlines()[-1].split()
    ours = shell(f"fastsmo-train -q -e 1e-7 -c {C} -g {gamma} train.scale m && fastsmo-predict test.scale m out")
    libsvm("train", "-e", 1e-7, "-c", C, "-g", gamma, "train.scale", "theirs")
    assert ours == libsvm("predict", "test.scale", "theirs", "want")
    assert int(ours.split("%")[0].split()[-1]) >= 70


@needs_libsvm
def test_svm_grid_can_drive_fastsmo_train():
    flags = f"-log2c 0,2,2 -log2g -1,-1,1 -gnuplot null {write_data('data', *sample())}"
    theirs = libsvm("grid", "-svmtrain", "./fastsmo-train", *flags.split())
    assert theirs.splitlines()[-1] == shell(f"fastsmo grid -q {flags}").strip()


def test_a_reader_that_leaves_early_gets_no_complaint():
    write_data("data", *sample(rows=3))
    reader, writer = os.pipe()
    os.close(reader)
    with open(writer, "wb") as closed:
        done = subprocess.run(["fastsmo-scale", "data"], stdout=closed, stderr=subprocess.PIPE, timeout=600)
    assert (done.returncode, done.stderr) == (141, b"")
