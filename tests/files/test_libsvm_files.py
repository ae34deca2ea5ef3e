"""LIBSVM predicts the same from our model files, and we from its."""

import gzip
import pickle

import numpy as np
import pytest
import scipy.sparse as sp
from libsvm_tools import libsvm, needs_libsvm, sample, write_data, write_kernel
from sklearn.exceptions import NotFittedError
from stored_models import TWO, X, assert_same, fitted, outputs

import fastsmo

KINDS = [fastsmo.SVC, fastsmo.NuSVC, fastsmo.OneClassSVM, fastsmo.SVR, fastsmo.NuSVR]
KERNELS = ["linear", "poly", "rbf", "sigmoid", "precomputed"]
ORDERS = [(1, -1), (-1, 1), (0, 1), (1, 0), (3, 1, 2), (5, -7, 100000, 0, 2)]
CASES = [(kind, kernel, (4, 1, 3, 2) if kind < 3 else None) for kind in range(5) for kernel in range(5)]
CASES += [(0, 2, labels) for labels in ORDERS]

# Class 2 beats 3, 3 beats 1 and 1 beats 2 wherever |x| < 1, so the first label listed wins.
TIED = """svm_type c_svc
kernel_type linear
nr_class 3
total_sv 3
rho -1 1 -1
label 2 3 1
nr_sv 1 1 1
SV
0.5 0.5 1:1
-0.5 0.5 1:-1
-0.5 -0.5 1:-1 3:0.5
"""


def prepare(folder, kernel, labels):
    (X, y), (queries, answers) = sample(labels), sample(labels, rows=150, seed=1)
    if KERNELS[kernel] == "precomputed":
        X, queries = X @ X.T, queries @ X.T
    write = write_kernel if KERNELS[kernel] == "precomputed" else write_data
    write(folder / "train", X, y), write(folder / "test", queries, answers)
    return X, y, queries


def assert_libsvm_agrees(model, queries, folder):
    libsvm("predict", folder / "test", folder / "model", folder / "out")
    np.testing.assert_allclose(model.predict(queries), np.loadtxt(folder / "out"), rtol=0, atol=1e-9)
    if hasattr(model, "predict_proba"):
        libsvm("predict", "-b", 1, folder / "test", folder / "model", folder / "out")
        labels = np.array((folder / "out").read_text().splitlines()[0].split()[1:], int)
        theirs = np.loadtxt(folder / "out", skiprows=1)[:, 1:][:, labels.argsort()]
        assert model.classes_.tolist() == sorted(labels)
        np.testing.assert_allclose(model.predict_proba(queries), theirs, atol=1e-6)


@needs_libsvm
@pytest.mark.filterwarnings("ignore:NuSVC's margin")
@pytest.mark.parametrize(("kind", "kernel", "labels"), CASES)
def test_libsvm_predicts_the_same_from_our_file(kind, kernel, labels, tmp_path):
    X, y, queries = prepare(tmp_path, kernel, labels)
    extra = {"probability": True, "random_state": 0} if kind < 2 else {}
    model = KINDS[kind](kernel=KERNELS[kernel], gamma=0.2, coef0=0.3, degree=2, **extra)
    fastsmo.save_libsvm(model.fit(sp.csr_matrix(X) if kernel == 1 else X, y), tmp_path / "model")
    assert_libsvm_agrees(model, queries, tmp_path)


@needs_libsvm
@pytest.mark.parametrize(("kind", "kernel", "labels"), CASES)
def test_we_predict_the_same_from_libsvms_file(kind, kernel, labels, tmp_path):
    queries = prepare(tmp_path, kernel, labels)[2]
    flags = ["-s", kind, "-t", kernel, "-r", 0.3, "-d", 2, "-b", int(kind != 2)]
    libsvm("train", *flags, tmp_path / "train", tmp_path / "model")
    model = fastsmo.load_libsvm(tmp_path / "model")
    assert (type(model), model.kernel, model.kkt_) == (KINDS[kind], KERNELS[kernel], None)
    assert hasattr(model, "predict_proba") == (kind < 2)
    assert_libsvm_agrees(model, queries, tmp_path)
    fastsmo.save_libsvm(model, tmp_path / "model")
    assert_libsvm_agrees(model, queries, tmp_path)


@pytest.mark.parametrize("name", ["svc", "svc_precomputed", "nu_svc_sparse", "svr_empty", "nu_svr", "fit_sparse"])
def test_a_round_trip_keeps_the_outputs(name, tmp_path):
    model, rows = fitted(name)
    fastsmo.save_libsvm(model, tmp_path / "model")
    loaded = outputs(fastsmo.load_libsvm(tmp_path / "model"), rows)
    for method, values in outputs(model, rows).items():
        np.testing.assert_allclose(loaded[method], values, rtol=0, atol=1e-12)


def test_a_search_is_saved_as_its_best_model(tmp_path):
    search = fastsmo.SVCCV(Cs=[1, 3], gammas=[0.25], cv=2).fit(X, TWO)
    fastsmo.save_libsvm(search, tmp_path / "model")
    np.testing.assert_allclose(
        fastsmo.load_libsvm(tmp_path / "model").decision_function(X), search.decision_function(X)
    )


def load_text(text, folder, **options):
    (folder / "model").write_bytes(text.encode())
    return fastsmo.load_libsvm(folder / "model", **options)


def test_a_tie_goes_to_the_label_listed_first_however_the_model_is_stored(tmp_path):
    model = load_text(TIED, tmp_path)
    fastsmo.save(model, tmp_path / "ours")
    fastsmo.save_libsvm(model, tmp_path / "again")
    assert (tmp_path / "again").read_text() == TIED
    for one in (model, pickle.loads(pickle.dumps(model)), fastsmo.load(tmp_path / "ours")):
        assert one.classes_.tolist() == [1, 2, 3]
        assert one.predict([[0.0], [3.0], [-3.0]]).tolist() == [2, 2, 3]


def test_features_that_either_side_lacks_are_zeros(tmp_path):
    model = load_text("svm_type nu_svr\nkernel_type rbf\ngamma 1\nnr_class 2\ntotal_sv 1\nrho 0\nSV\n1 2:1\n", tmp_path)
    for row, squared_distance in (([1.0], 2), ([1.0, 1.0], 1), ([1.0, 1.0, 0.0, 2.0], 5)):
        for container in (np.array, sp.csr_matrix):
            assert model.predict(container([row])) == pytest.approx(np.exp(-squared_distance))


def test_index_0_is_never_guessed(tmp_path):
    model = fitted("nu_svr")[0]
    fastsmo.save_libsvm(model, tmp_path / "model", zero_based=True)
    with pytest.raises(ValueError, match="zero_based=True"):
        fastsmo.load_libsvm(tmp_path / "model")
    np.testing.assert_allclose(fastsmo.load_libsvm(tmp_path / "model", zero_based=True).predict(X), model.predict(X))


def test_a_last_line_with_no_line_end_loads_with_a_warning(tmp_path):
    with pytest.warns(UserWarning, match="may be cut short"):
        model = load_text(TIED.rstrip(), tmp_path)
    assert_same(load_text(TIED, tmp_path), model)


@pytest.mark.parametrize("entries", ["3:0.5 1:-1", "1: -1 3: 0.5"])
def test_entries_out_of_order_or_with_a_space(entries, tmp_path):
    assert_same(load_text(TIED, tmp_path), load_text(TIED.replace("1:-1 3:0.5", entries), tmp_path))


@pytest.mark.parametrize("probability", ["", "probA\nprobB\n"])
def test_a_model_of_one_class_is_a_constant_however_it_is_stored(probability, tmp_path):
    text = f"svm_type c_svc\nkernel_type linear\nnr_class 1\ntotal_sv 0\nrho\nlabel 7\n{probability}nr_sv 0\nSV\n"
    model = load_text(text, tmp_path)
    fastsmo.save(model, tmp_path / "ours")
    fastsmo.save_libsvm(model, tmp_path / "again")
    assert (tmp_path / "again").read_text() == text
    for one in (model, pickle.loads(pickle.dumps(model)), fastsmo.load(tmp_path / "ours")):
        assert one.predict(X).tolist() == [7] * len(X)
        assert not probability or one.predict_proba(X).tolist() == [[1]] * len(X)


@pytest.mark.parametrize("compress", [gzip.compress, bytes])
def test_content_and_not_the_name_says_what_is_compressed(compress, tmp_path):
    for name in ("plain", "model.xz"):
        (tmp_path / name).write_bytes(compress(TIED.encode()))
        assert_same(load_text(TIED, tmp_path), fastsmo.load_libsvm(tmp_path / name))


def test_a_one_class_files_probability_line_is_skipped(tmp_path):
    text = "svm_type one_class\nkernel_type linear\nnr_class 2\ntotal_sv 1\nrho 1\nprob_density_marks 1 2\nSV\n1 1:1\n"
    assert load_text(text, tmp_path).predict([[0.5], [2.0]]).tolist() == [-1, 1]


@pytest.mark.parametrize(
    "old_new", [("\n", "\r\n"), ("\n", "\r"), ("\n", " \n\n"), (" ", "\t "), ("svm_", "\ufeffsvm_")]
)
def test_spacing_changes_nothing(old_new, tmp_path):
    assert_same(load_text(TIED, tmp_path), load_text(TIED.replace(*old_new), tmp_path))


@pytest.mark.parametrize(
    ("old", "new", "cause"),
    [
        ("nr_class 3", "nr_class 2000000000", "nr_class must be an integer from 1 to 2000"),
        ("total_sv 3", "total_sv 1000000000", "nr_sv adds up to 3"),
        ("rho -1 1 -1", "rho -1 1", "rho line has 2 values; expected 3"),
        ("label 2 3 1", "label 2 3 2", "a label twice"),
        ("label 2 3 1", "label 2 3 1\nprobA 1 1 1", "no probB line"),
        ("linear", "rbf", "no gamma line"),
        ("linear", "cubic", "kernel_type must be one of"),
        ("-0.5 0.5 1:-1\n", "", "cut short"),
        ("3:0.5", "1:0.5", "line 11: an index is repeated"),
        ("0.5 0.5 1:1", "1:1", "line 9 does not begin with 2 finite coefficients"),
        ("3:0.5", "3:nan", "line 11: a number is NaN"),
    ],
)
def test_a_bad_file_is_refused_with_the_cause(old, new, cause, tmp_path):
    with pytest.raises(ValueError, match=cause):
        load_text(TIED.replace(old, new), tmp_path)


@pytest.mark.parametrize(
    ("make", "error", "cause"),
    [
        (lambda: fitted("svc_table")[0], ValueError, "integers, and 'no' is not"),
        (lambda: fastsmo.solve(X, TWO / 2), ValueError, "integers, and -0.5 is not"),
        (lambda: fastsmo.SVC().fit(X, TWO * 2**31), ValueError, "integers, and 2147483648 is not"),
        (lambda: fastsmo.SVC(kernel=np.inner).fit(X, TWO), ValueError, "callable kernel"),
        (lambda: fastsmo.SVC(kernel="laplacian").fit(X, TWO), ValueError, "no laplacian kernel"),
        (lambda: fastsmo.SVC(break_ties=True).fit(X, np.arange(24) % 3), ValueError, "break_ties"),
        (fastsmo.SVR, NotFittedError, "not fitted"),
        (lambda: "model", TypeError, "got builtins.str"),
    ],
)
def test_what_the_format_cannot_hold_is_refused(make, error, cause, tmp_path):
    with pytest.raises(error, match=cause):
        fastsmo.save_libsvm(make(), tmp_path / "model")
    assert not list(tmp_path.iterdir())
