"""scikit-learn's own tests of its searches, cross-validation and wrappers, on ours."""

import re

MODULES = ["model_selection.tests.test_search", "model_selection.tests.test_validation"]
MODULES += ["tests.test_multiclass", "tests.test_multioutput"]
OTHER_TOOLS = ["learning_curve", "validation_curve", "alving", "ovo", "ecoc", "chain"]


def test_scikit_learns_tests_of_its_tools(run_python):
    """In a process of its own, because the plugin changes scikit-learn."""
    options = ["-q", "--tb=short", "--disable-warnings", "-p", "swap_in_tools", "-p", "no:cacheprovider"]
    options += ["-k", f"not ({' or '.join(OTHER_TOOLS)})", "--pyargs", *(f"sklearn.{name}" for name in MODULES)]
    code = f"""
        import sys, pytest, sklearn.model_selection
        status = pytest.main({options})
        assert sklearn.model_selection.GridSearchCV.__module__ == "fastsmo"
        sys.exit(status)
    """
    output = run_python(code, PYTEST_DISABLE_PLUGIN_AUTOLOAD="1", OPENBLAS_NUM_THREADS="1")
    assert int(re.search(r"(\d+) passed", output)[1]) > 200
