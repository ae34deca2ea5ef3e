"""scikit-learn's own tests and estimator checks, on our estimators."""

import os
import re
import subprocess
import sys
from pathlib import Path

import pytest
from sklearn.utils.estimator_checks import check_dataframe_column_names_consistency, parametrize_with_checks

import fastsmo
from fastsmo import SVC, SVR, LinearSVC, LinearSVR, NuSVC, NuSVR, OneClassSVM

# gamma="scale" ignores weights, and the checks compare weights with repeated rows to seven digits.
EXACT = {"gamma": 0.5, "tol": 1e-11}
WEIGHT_CHECKS = [f"check_sample_weight_equivalence_on_{kind}_data" for kind in ("dense", "sparse")]
ESTIMATORS = [
    SVC(**EXACT),
    SVC(probability=True, **EXACT),
    SVC(kernel="precomputed"),
    NuSVC(nu=0.3, **EXACT),
    SVR(kernel="linear", **EXACT),
    SVR(**EXACT),
    NuSVR(**EXACT),
    OneClassSVM(**EXACT),
    LinearSVC(tol=1e-11),
    LinearSVC(loss="hinge", tol=1e-11),
    LinearSVR(tol=1e-11),
    SVC(kernel="chi2", **EXACT),
]


def expected_failures(estimator):
    if isinstance(estimator, NuSVC):
        return {"check_class_weight_classifiers": "Class weights take effect, and 1e7 to 1 makes nu infeasible."}
    if getattr(estimator, "kernel", None) == "chi2":
        return {"check_class_weight_classifiers": "It gives negative values, though the tags refuse them."}
    if getattr(estimator, "probability", False):
        return dict.fromkeys(
            WEIGHT_CHECKS, "Repeated rows are dealt to several inner folds, and a weighted row to one."
        )
    return {}


@pytest.mark.filterwarnings("ignore::sklearn.exceptions.ConvergenceWarning")
@parametrize_with_checks(ESTIMATORS, expected_failed_checks=expected_failures)
def test_estimator_check(estimator, check):
    check(estimator)


@pytest.mark.parametrize(
    "estimator", [SVC(probability=True), NuSVC(), SVR(), NuSVR(), OneClassSVM(), LinearSVC(), LinearSVR()], ids=str
)
def test_column_names_check(estimator):
    check_dataframe_column_names_consistency(type(estimator).__name__, estimator)


def test_scikit_learns_svm_tests(tmp_path):
    """In a process of its own, because the plugin changes sklearn.svm."""
    paths = [str(Path(__file__).parents[1] / "support"), str(Path(fastsmo.__file__).parent.parent)]
    modules = ["sklearn.svm.tests.test_svm", "sklearn.svm.tests.test_sparse"]
    options = ["-q", "--tb=short", "--disable-warnings", "-p", "swap_in_fastsmo", "-p", "no:cacheprovider"]
    result = subprocess.run(
        [sys.executable, "-m", "pytest", *options, "--pyargs", *modules],
        cwd=tmp_path,
        env=os.environ | {"PYTHONPATH": os.pathsep.join(paths), "PYTEST_DISABLE_PLUGIN_AUTOLOAD": "1"},
        capture_output=True,
        text=True,
        timeout=600,
    )
    assert result.returncode == 0, result.stdout + result.stderr
    assert int(re.search(r"(\d+) passed", result.stdout)[1]) > 150
    assert "xfailed" in result.stdout  # the swap took effect
