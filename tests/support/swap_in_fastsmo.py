"""A pytest plugin that gives scikit-learn's own SVM tests our estimators. test_sklearn_suite.py runs it."""

import re

import pytest
import sklearn.svm

import fastsmo
from fastsmo._estimators import kernel_svm

TOL = 1e-12  # many of the tests compare two fits far more closely than the default tol promises

PRIVATE = "a private name: "
DEPRECATION = "a deprecation that we do not share: "
BETTER = "a documented better behaviour: "
EQUAL = "another equally optimal answer: "

# By a pattern for the test's id. These must fail.
FAILURES = {
    r"test_tweak_params": PRIVATE + "it sets _dual_coef_",
    r"test_gamma_scale": PRIVATE + "it reads _gamma",
    r"test_svc_raises_error_internal_representation": PRIVATE + "it sets _n_support",
    r"test_probability_raises_futurewarning": DEPRECATION + "probability stays",
    r"test_svc_nusvc_probA_probB_deprecated": DEPRECATION + "probA_ and probB_ stay",
    r"test_negative_weights_svc_leave_just_one_label": BETTER + "negative weights are refused, not dropped",
    r"test_negative_weights_svc_leave_two_labels\[partial-mask-label-1": BETTER + "negative weights are refused",
    r"test_negative_weight_equal_coeffs\[partial-mask-label-1": BETTER + "negative weights are refused",
    r"test_bad_input": BETTER + "a model fitted on dense rows takes sparse ones",
    r"test_svr_errors": BETTER + "a kernel function's wrong shape is refused by fit, not by predict",
    r"test_svc_nonfinite_params": BETTER + "values that would overflow are refused before the fit, by their cause",
    r"test_linearsvc_parameters\[(.*-)?False-l2-hinge": BETTER + "dual=False goes with either loss",
    r"test_linear_svm_convergence_warnings": BETTER + "its six rows converge within max_iter=2",
}

# These turn on scikit-learn's version or on the last bits, which differ between instruction sets, so they may pass.
POSSIBLE_FAILURES = {
    r"test_negative_sample_weights_mask_all_samples\[.*-NuSVC": BETTER + "the error names the weights",
    r"test_svc\[.*-linear-X_train1": EQUAL + "a coefficient whose optimum is 0 is compared with no absolute tolerance",
    r"test_sparse_oneclasssvm\[.*-rbf-X_train[03]": EQUAL + "rows on the boundary, where f = 0, fall on either side",
    r"test_sparse_oneclasssvm\[.*-linear-X_train2": EQUAL + "w is 0, so many sets of support vectors are optimal",
    r"test_unsorted_indices": EQUAL + "a dense and a sparse fit must agree to 1e-14",
    r"test_custom_kernel_not_array_input\[SVR": EQUAL + "two ways to give one kernel must score alike to the last bit",
}


def pytest_configure():
    for name in ("SVC", "NuSVC", "SVR", "NuSVR", "OneClassSVM", "LinearSVC", "LinearSVR"):
        setattr(sklearn.svm, name, getattr(fastsmo, name))
    make_settings = kernel_svm.make_settings
    kernel_svm.make_settings = lambda *, tol, **others: make_settings(tol=min(tol, TOL), **others)


def pytest_collection_modifyitems(items):
    for item in items:
        for pattern, reason in (FAILURES | POSSIBLE_FAILURES).items():
            if re.match(f"(?:{pattern})" + r"(?!\w)", item.name):
                item.add_marker(pytest.mark.xfail(reason=reason, strict=pattern in FAILURES))
