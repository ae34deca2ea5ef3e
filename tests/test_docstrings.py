"""Every public name is documented in full, and its examples run."""

import doctest
import inspect
import re
import subprocess
import sys
from functools import reduce

import matplotlib
import matplotlib.pyplot as plt
import pytest
from sklearn.base import BaseEstimator

import fastsmo

matplotlib.use("agg")

HOOKS = {"load_ipython_extension", "unload_ipython_extension"}  # IPython calls these
MODULES = {"plot": ["boundary", "convergence", "heatmap"], "svmutil": fastsmo.svmutil.__all__}
NAMES = sorted({*fastsmo.__all__} - HOOKS - {*MODULES})
NAMES += [f"{module}.{name}" for module, names in MODULES.items() for name in names]
# Users do not construct these. svm_train's arguments have LIBSVM's names, and change their meaning with their count.
OWN_ARGUMENTS = {"Fit", "QPResult", "KKTReport", "svmutil.svm_train"} | {
    f"svmutil.{name}" for name in ("svm_model", "svm_forms", "kernel_names")
}


def named(name):
    return reduce(getattr, name.split("."), fastsmo)


def entries(documented, section):
    """Each name in a numpydoc section, with what follows its colon."""
    found = re.search(rf"^{section}\n-+\n(.*?)(?=^[\w ]+\n-+$|\Z)", inspect.getdoc(documented), re.M | re.S)
    heads = re.findall(r"^(\*{0,2}\w[\w, ]*?)(?: : (.*))?$", found[1] if found else "", re.M)
    return {name.lstrip("*"): kind for names, kind in heads for name in names.split(", ")}


@pytest.mark.parametrize("name", sorted({*NAMES} - OWN_ARGUMENTS))
def test_every_parameter_is_described_with_its_default(name):
    described, parameters = entries(named(name), "Parameters"), inspect.signature(named(name)).parameters
    assert set(described) == set(parameters) - {"fit_params"}  # scikit-learn's, until its version 1.8
    for key, kind in described.items():
        if stated := re.search(r"default=(\S+)$", kind):
            assert eval(stated[1], {"nan": "nan"}) in (parameters[key].default, str(parameters[key].default)), key


@pytest.mark.parametrize("name", NAMES)
def test_the_examples_run_and_their_estimators_attributes_are_described(name, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    documented = named(name)
    test = doctest.DocTestParser().get_doctest(inspect.getdoc(documented), {}, name, None, None)
    assert test.examples
    assert not doctest.DocTestRunner().run(test, clear_globs=False).failed
    plt.close("all")
    if inspect.isclass(documented) and issubclass(documented, BaseEstimator):
        (model,) = (value for value in test.globs.values() if type(value) is documented)
        fitted = {key for key in dir(model) if key.endswith("_") and not key.startswith("_") and hasattr(model, key)}
        assert fitted and fitted <= set(entries(documented, "Attributes"))


def test_the_package_works_with_its_docstrings_stripped():
    subprocess.run([sys.executable, "-OO", "-c", "import fastsmo; fastsmo.solve([[0], [1]], [0, 1])"], check=True)
