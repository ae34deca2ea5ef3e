"""Every container of the same values gives the same model, and bad ones give an error that names the cause."""

import pickle
import tracemalloc

import numpy as np
import pandas as pd
import pytest
import scipy.sparse as sp
from numpy.testing import assert_allclose, assert_array_equal
from reference import blobs, dense
from sklearn.exceptions import DataConversionWarning

import fastsmo
from fastsmo import SVC, SVR, NuSVC, NuSVR, OneClassSVM

MODELS = [SVC, NuSVC, SVR, NuSVR, OneClassSVM]
every_model = pytest.mark.parametrize("cls", MODELS)
X, y = blobs(50, d=6, gap=3)
X = np.rint(2 * X) * (np.abs(X) > 0.5)  # whole numbers, which every type holds exactly, and many zeros
X[[0, 17, 49]] = 0


def values(model, X):
    return getattr(model, "decision_function", model.predict)(X)


def with_parts(X, change):
    matrix = sp.csr_matrix(X)
    matrix.data, matrix.indices, matrix.indptr = change(matrix.data, matrix.indices, matrix.indptr)
    return matrix


def read_only(array):
    array = array.copy()
    array.flags.writeable = False
    return array


def unsorted(X, dtype=float):
    flipped = sp.csr_matrix(X[:, ::-1].astype(dtype))
    return sp.csr_matrix((flipped.data, X.shape[1] - 1 - flipped.indices, flipped.indptr), shape=X.shape)


def duplicated(data, indices, indptr):
    return np.c_[data + 3, np.full(len(data), -3)].ravel(), indices.repeat(2), 2 * indptr


def stored_zeros(X):
    matrix = sp.csr_matrix(np.ones(X.shape))
    matrix.data = X.ravel().copy()
    return matrix


SPARSE = {
    "int64 indices": lambda X: with_parts(X, lambda d, i, p: (d, i.astype(np.int64), p.astype(np.int64))),
    "read-only": lambda X: with_parts(X, lambda *parts: map(read_only, parts)),
    "strided parts": lambda X: with_parts(X, lambda *parts: (part.repeat(2)[::2] for part in parts)),
    "unsorted": unsorted,
    "unsorted integers": lambda X: unsorted(X, int),
    "duplicates": lambda X: with_parts(X, duplicated),
    "read-only duplicates": lambda X: with_parts(X, lambda *parts: map(read_only, duplicated(*parts))),
    "COO duplicates": lambda X: with_parts(X, duplicated).tocoo(),
    "stored zeros": stored_zeros,
    "float32": lambda X: sp.csr_array(X, dtype=np.float32),
    **{kind: getattr(sp, f"{kind}_array") for kind in ("csc", "coo", "lil", "dok", "bsr")},
}
DENSE = {
    "Fortran": np.asfortranarray,
    "strided": lambda X: X.repeat(2, axis=0).repeat(3, axis=1)[::2, ::3],
    "reversed strides": lambda X: X[::-1].copy()[::-1],
    "read-only": read_only,
    "unaligned": lambda X: np.frombuffer(b"\0" + X.tobytes(), offset=1).reshape(X.shape),
    "big-endian": lambda X: X.astype(">f8"),
    "float32": lambda X: X.astype(np.float32),
    "int8": lambda X: X.astype(np.int8),
    "objects": lambda X: X.astype(object),
    "lists": np.ndarray.tolist,
    "lists of text": lambda X: X.astype(str).tolist(),
    "frame": pd.DataFrame,
    "named nullable frame": lambda X: pd.DataFrame(X, columns=list("abcdef")).astype("Int64"),
}


def assert_same_model(given, clean):
    for cls in MODELS:
        assert_array_equal(values(cls().fit(given, y), given), values(cls().fit(clean, y), clean))
    fit, expected = fastsmo.solve(given, y), fastsmo.solve(clean, y)
    assert_array_equal(fit.alpha, expected.alpha)
    assert_array_equal(fit.predict(given), expected.predict(clean))


@pytest.mark.parametrize("kind", SPARSE)
def test_sparse_containers(kind):
    given = SPARSE[kind](X)
    before = pickle.dumps(given)
    assert_same_model(given, sp.csr_matrix(X))
    assert pickle.dumps(given) == before


@pytest.mark.parametrize("kind", DENSE)
def test_dense_containers(kind):
    given = DENSE[kind](X)
    assert_same_model(given, X)
    assert_array_equal(np.asarray(given, float), X)


def test_booleans():
    assert_same_model(X > 0, 1.0 * (X > 0))
    assert_same_model(sp.csr_matrix(X > 0), sp.csr_matrix(1.0 * (X > 0)))


def test_memory_map(tmp_path):
    np.save(tmp_path / "X.npy", X)
    assert_same_model(np.load(tmp_path / "X.npy", mmap_mode="r"), X)


def test_sparse_frame():
    frame = pd.DataFrame(X).astype(pd.SparseDtype(float, 0))
    model = SVC().fit(frame, y)
    assert sp.issparse(model.support_vectors_)
    assert_array_equal(values(model, frame), values(SVC().fit(sp.csr_matrix(X), y), X))


def test_sparse_matrix_with_no_entries():
    for kernel in "linear", "rbf":
        model = SVR(kernel=kernel, epsilon=0).fit(sp.csr_matrix((5, 3)), [1, 2, 3, 4, 50])
        assert_allclose(model.predict(sp.csr_matrix((2, 3))), 3, atol=1e-3)


@pytest.mark.parametrize("container", [np.array, sp.csr_matrix])
def test_model_keeps_nothing_of_the_callers(container):
    given = container(X)
    model = OneClassSVM(nu=1).fit(given)
    given *= 0
    assert_array_equal(values(model, X), values(OneClassSVM(nu=1).fit(container(X)), X))


COLUMNS = np.array([0, 9, 2**16, 2**30, 2**31 - 3, 2**31 - 2])


def widest(X):
    narrow = sp.csr_matrix(X)
    return sp.csr_matrix((narrow.data, COLUMNS[narrow.indices], narrow.indptr), shape=(len(X), 2**31 - 1))


@pytest.fixture
def little_memory():
    tracemalloc.start()
    yield
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < 64 << 20


@every_model
@pytest.mark.parametrize("kernel", ["linear", "poly", "rbf", "sigmoid"])
def test_memory_follows_the_entries_not_the_columns(cls, kernel, little_memory):
    train = X * [1, 1, 0, 1, 1, 1]  # so that the query has a column that training never saw
    parameters = {"kernel": kernel, "gamma": 0.01, "coef0": 0.5 * (kernel == "poly"), "tol": 1e-9}
    model, narrow = cls(**parameters).fit(widest(train), y), cls(**parameters).fit(sp.csr_matrix(train), y)
    assert_allclose(values(model, widest(X)), values(narrow, X), atol=1e-5)
    assert model.predict(widest(X)).shape == (50,)
    assert model.kkt_.dual_objective == pytest.approx(narrow.kkt_.dual_objective, abs=1e-6)
    if kernel == "linear":
        assert model.coef_.shape == (1, 2**31 - 1)
        assert_allclose([model.coef_[0, column] for column in COLUMNS], dense(narrow.coef_)[0], atol=1e-6)


def test_widest_matrix_with_defaults_probabilities_and_solve(little_memory):
    wide = widest(X)
    assert SVC(probability=True).fit(wide, y).predict_proba(wide).shape == (50, 2)
    fit = fastsmo.solve(wide, y)
    assert sp.issparse(fit.w) and fastsmo.check_kkt(wide, y, fit.alpha, C=1, b=fit.b, w=fit.w).ok


@every_model
@pytest.mark.parametrize("container", [np.asarray, np.ndarray.tolist, sp.csr_matrix, pd.DataFrame])
def test_bad_samples(cls, container):
    model = cls().fit(container(X), y)
    for bad, cause in (np.nan, "NaN"), (np.inf, "infinity"), (-np.inf, "infinity"):
        spoiled = container(np.where(X == 2, bad, X))
        with pytest.raises(ValueError, match=f"X contains {cause}"):
            cls().fit(spoiled, y)
        with pytest.raises(ValueError, match=f"X contains {cause}"):
            model.predict(spoiled)
    with pytest.raises(ValueError, match=r"0 sample|no rows|array=\[\]"):
        cls().fit(container(X[:0]), y[:0])
    with pytest.raises(ValueError, match="X has 5 features.*expecting 6"):
        model.predict(container(X[:, :5]))


@pytest.mark.parametrize("cls", MODELS[:4])
def test_bad_targets(cls):
    for target, cause in (y[1:], "50 rows"), (np.where(y, np.nan, 0), "NaN"), (np.where(y, np.inf, 0), "infinity"):
        with pytest.raises(ValueError, match=cause):
            cls().fit(X, target)
    with pytest.warns(DataConversionWarning):
        assert_array_equal(cls().fit(X, y[:, None]).predict(X), cls().fit(X, y).predict(X))


@pytest.mark.parametrize(
    ("labels", "cause"),
    [
        (np.zeros(50), "1 class"),
        (y + 0.5, "continuous"),
        ((y + 0.5).astype(object), "continuous"),
        (np.array(["a", None])[y], "cannot be sorted"),
        (pd.Series(np.array(["a", None])[y]), "NaN|None"),  # pandas 3 makes it NaN
        (np.array([1, np.nan], object)[y], "NaN"),
        (y * 1j, "Complex"),
    ],
)
def test_bad_labels(labels, cause):
    with pytest.raises(ValueError, match=cause):
        SVC().fit(X, labels)


@pytest.mark.parametrize(
    "classes",
    [
        np.array([False, True]),
        np.array([-7.0, 3.0]),
        np.array([2**63 + 1, 2**63 + 2], np.uint64),
        np.array(["cat", "émeu"]),
        np.array([b"a", b"b"]),
        np.array([1, 10**30], object),
        np.array(["2020-01-01", "2021-01-01"], "datetime64[D]"),
    ],
    ids=lambda classes: str(classes.dtype),
)
def test_labels_of_any_type(classes):
    predicted = SVC(class_weight="balanced").fit(X, classes[y]).predict(X)
    assert predicted.dtype == classes.dtype
    assert_array_equal(predicted, classes[SVC().fit(X, y).predict(X)])


@pytest.mark.parametrize("dtype", ["category", "string", object])
def test_labels_in_a_series(dtype):
    names = np.array(["no", "yes"])
    model = SVC(class_weight={"yes": 2}).fit(X, pd.Series(names[y], dtype=dtype))
    assert list(model.predict(X)) == list(names[SVC(class_weight={1: 2}).fit(X, y).predict(X)])
