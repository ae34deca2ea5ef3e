"""What fastsmo.svmutil does where LIBSVM has no answer, or a wrong one."""

import io
import pickle
import subprocess
import sys

import numpy as np
import pandas as pd
import pytest
import scipy.sparse as sp
from libsvm_tools import sample
from sklearn.svm import NuSVC

from fastsmo.svmutil import (
    csr_find_scale_param,
    csr_scale,
    evaluations,
    svm_load_model,
    svm_parameter,
    svm_predict,
    svm_problem,
    svm_read_problem,
    svm_save_model,
    svm_train,
)

X, Y = sample((1, 2, 3))
ROWS = [{1: 1.0}, {1: -1.0}]
KERNEL = [[1, 1, 0], [2, 0, 1]]


def test_a_program_runs_without_scikit_learn_even_if_it_stalls():
    program = """
import sys, fastsmo; fastsmo.svmutil.svm_train
from fastsmo.svmutil import *
model = svm_train([1, -1, 1, -1], [[0.1], [0.7], [0.3], [0.2]], "-e 1e-300 -c 100")
svm_predict([1], [{1: 0.1}], model)
assert "sklearn" not in sys.modules
"""
    done = subprocess.run([sys.executable, "-c", program], capture_output=True, text=True, check=True)
    assert "optimization finished" in done.stdout and "Accuracy = 100% (1/1)" in done.stdout
    assert "<string>:4: UserWarning: The fit did not converge" in done.stderr


def test_nu_svc_gives_every_pairs_decision_value():
    model = svm_train(Y, X, "-s 1 -n 0.7 -e 1e-8 -q")
    expected = NuSVC(nu=0.7, gamma=0.25, tol=1e-8, decision_function_shape="ovo").fit(X, Y).decision_function(X)
    np.testing.assert_allclose(svm_predict(Y, X, model, "-q")[2], expected, atol=1e-4)
    assert model.kkt.ok and len(model.kkt.pairs) == 3


def test_other_containers_give_the_same_model():
    expected = svm_train(Y, X, "-q").get_sv_coef()
    dicts = np.array([dict(enumerate(row, 1)) for row in X])
    for y, x in [(pd.Series(Y), pd.DataFrame(X)), (Y[:, None], sp.coo_array(X)), (tuple(Y), dicts)]:
        np.testing.assert_allclose(svm_train(y, x, svm_parameter("-q")).get_sv_coef(), expected, atol=1e-2)


@pytest.mark.parametrize("form", [np.array, sp.csr_matrix])
def test_a_problem_has_its_own_copy(form):
    x = form(X)
    problem, expected = svm_problem(Y, x), svm_train(Y, x, "-q").rho
    x *= 0
    assert svm_train(problem, "-q").rho == expected


def test_a_sparse_kernel_leaves_its_zeros_out():
    model = svm_train([1, -1], sp.csr_matrix(KERNEL), "-t 4 -q")
    assert svm_predict([], sp.csr_matrix([[0, 0, 0.5]]), model, "-q")[2] == [[-0.5]]


@pytest.mark.parametrize("options", ["-b 1", "-s 3 -b 1", "-s 2 -b 1", "-t 0 -b 1"])
def test_a_model_can_be_pickled(options):
    model = svm_train(Y[::-1], X, f"{options} -q")
    pickled = pickle.dumps(model)
    copy = pickle.loads(pickled)
    assert b"svmutil._" not in pickled and copy.kkt.ok and copy.get_sv_indices() == model.get_sv_indices()
    assert (copy.rho, copy.sv_coef, copy.SV, copy.probA) == (model.rho, model.sv_coef, model.SV, model.probA)
    for flags in ("-q", "-q -b 1"):
        np.testing.assert_allclose(svm_predict(Y, X, copy, flags)[2], svm_predict(Y, X, model, flags)[2], atol=1e-12)


def test_scaling_rows_of_another_width():
    ranges = csr_find_scale_param(sp.csr_matrix([[0.0, 2], [4, 6]]))
    assert csr_scale(sp.csr_matrix([[1.0]]), ranges).toarray().tolist() == [[-0.5, -2]]
    with pytest.warns(UserWarning, match="the rest are dropped"):
        assert csr_scale(sp.csr_matrix([[1.0, 6, 9]]), ranges).toarray().tolist() == [[-0.5, 1]]


def changed(**attributes):
    param = svm_parameter()
    vars(param).update(attributes)
    return param


def model(options=""):
    return svm_train([1, -1], KERNEL if "-t 4" in options else ROWS, f"-q {options}")


@pytest.mark.parametrize(
    ("call", "kind", "cause"),
    [
        (lambda: model("-z 1"), ValueError, "'-z' is not one of svm_train's flags"),
        (lambda: model("-c"), ValueError, "-c has no value"),
        (lambda: model("-c -1"), ValueError, "-c: expected a positive number, not '-1'"),
        (lambda: model("-t rbf"), ValueError, "-t: expected 0, 1, 2, 3 or 4"),
        (lambda: model("-v 1"), ValueError, "2 folds or more"),
        (lambda: model("-wa 2"), ValueError, "an integer label"),
        (lambda: model("-s 1 -n 2"), ValueError, "nu must be"),
        (lambda: svm_parameter({"C": 1}), TypeError, "options must be text"),
        (lambda: svm_train([1, -1], ROWS, changed(C=0)), ValueError, "C: expected a positive number"),
        (lambda: svm_train([1, -1], ROWS, changed(nr_weight=1)), ValueError, "nr_weight is 1"),
        (lambda: svm_train([1, -1]), TypeError, "Call svm_train"),
        (lambda: svm_train(ROWS, "-c 1"), TypeError, "Call svm_train"),
        (lambda: svm_train(ROWS, [1, -1]), ValueError, "y must be an array of numbers"),
        (lambda: svm_train(X, Y), ValueError, "y must have one label for each row"),
        (lambda: svm_train([1], ROWS), ValueError, "1 labels and 2 rows"),
        (lambda: svm_train([], []), ValueError, "x has no rows"),
        (lambda: svm_train(["cat", "dog"], ROWS), ValueError, "y must be an array of numbers"),
        (lambda: svm_train([1, 1.5], ROWS), ValueError, "row 1: a class label must be a 32-bit integer"),
        (lambda: svm_train([1, np.nan], ROWS), ValueError, "y contains NaN"),
        (lambda: svm_train([1, -1], [{1: 1}, {1: np.nan}]), ValueError, "x contains NaN"),
        (lambda: svm_train([1, -1], [{1: 1}, {1: "a"}]), ValueError, "x must be an array of numbers"),
        (lambda: svm_train([1, -1], [{1: 1}, {"age": 1}]), ValueError, r"x\[1\] has the index 'age'"),
        (lambda: svm_train([1, -1], [{1: 1}, {-1: 1}]), ValueError, r"x\[1\] has the index -1"),
        (lambda: svm_train([1, -1], [{1.5: 1}, {2**70: 1}]), ValueError, r"x\[0\] has the index 1.5"),
        (lambda: svm_train([1], [([0, 0], [1, 2])]), ValueError, "an index twice"),
        (lambda: svm_train([1, -1], [0.5, 2]), TypeError, r"x\[0\] must be a dict"),
        (lambda: svm_train([1, -1], ROWS, "-t 4"), ValueError, "row 0: .* serial number"),
        (lambda: svm_train(svm_problem([1, -1], KERNEL), "-t 4"), ValueError, "isKernel=True"),
        (lambda: svm_train([1, -1], [{0: 1, 1: 1}, {0: 2, 2: 1}], "-t 4"), ValueError, "needs every index"),
        (lambda: svm_predict([], [[0, 1]], model("-t 4")), ValueError, "row 0: .* needs every index from 1 to 2"),
        (lambda: svm_predict([], ROWS[0], model()), TypeError, "x must be a list of rows"),
        (lambda: svm_predict(1, ROWS, model()), TypeError, "y must be a list"),
        (lambda: svm_predict([1], ROWS, model()), ValueError, "1 labels and 2 rows"),
        (lambda: svm_predict([], ROWS, model(), "-b 1"), ValueError, "train it with -b 1"),
        (lambda: svm_predict([], ROWS, model(), "-c 1"), ValueError, "'-c' is not one of svm_predict's flags"),
        (lambda: svm_predict([], ROWS, None), TypeError, "svm_load_model returns None"),
        (lambda: svm_predict([], ROWS, model("-v 2")), TypeError, "With -v, svm_train returns a score"),
        (lambda: svm_save_model(model(), "model"), TypeError, "first argument must be the model file's path"),
        (lambda: svm_load_model(__file__), ValueError, "no part of a LIBSVM model's header"),
        (lambda: svm_read_problem(io.StringIO("1 1:1\n1 1:x")), ValueError, "line 2: .* '1:x'"),
        (lambda: svm_read_problem(3), TypeError, "a path or an open file"),
        (lambda: evaluations([1], [1, 2]), ValueError, "must be equal"),
        (lambda: csr_find_scale_param(X, 1, 0), ValueError, "upper must be"),
        (lambda: csr_scale(X, None), TypeError, "what csr_find_scale_param returns"),
    ],
)
def test_a_bad_argument_is_named(call, kind, cause):
    with pytest.raises(kind, match=cause):
        call()
