"""fastsmo.svmutil, side by side with LIBSVM's own Python package."""

import gzip
import io
import re

import numpy as np
import pytest
import scipy.sparse as sp
from libsvm_tools import assert_same_text, sample, write_data
from numpy.testing import assert_allclose

from fastsmo import svmutil as ours

theirs = pytest.importorskip("libsvm.svmutil")
BOTH = ours, theirs

FORMS = {
    "dicts": lambda X: [{j + 1: value for j, value in reversed(list(enumerate(row))) if value} for row in X.tolist()],
    "dicts from 0": lambda X: [dict(enumerate(row)) for row in X.tolist()],
    "lists": lambda X: X.tolist(),
    "ragged": lambda X: tuple(tuple(np.trim_zeros(row, "b")) for row in X.tolist()),
    "pairs": lambda X: [(row.nonzero()[0], row[row != 0]) for row in X],
    "mixed": lambda X: [row if k % 2 else dict(enumerate(row.tolist(), 1)) for k, row in enumerate(X)],
    "array": np.asfortranarray,
    "float32": np.float32,
    "csr": sp.csr_matrix,
    "csc": sp.csc_matrix,
}
MODELS = [
    ("", (1, -1)),
    ("-c 4 -w-1 3", (-1, 1)),
    ("-t 1 -d 2 -r 1 -g 0.3 -h 0 -m 5", (0, 1)),
    ("-t 3 -g 0.05", (5, 2)),
    ("-c 2 -w2 0.5 -w4 0.5", (3, 1, 4, 2)),
    ("-s 1 -n 0.6", (2, 1)),
    ("-s 2 -n 0.3", (1,)),
    ("-s 3 -p 0.2 -c 2", None),
    ("-s 4 -n 0.3", None),
    ("-s 4 -n 1 -c 100", None),
    ("", (7,)),
]


def assert_same_predictions(capsys, y, x, models, options="", atol=1e-4):
    results, printed = [], []
    for library, model in zip(BOTH, models, strict=True):
        capsys.readouterr()
        results.append(library.svm_predict(y, x, model, options))
        printed.append(capsys.readouterr().out)
    assert_same_text(*printed)
    for got, want in zip(*results, strict=True):
        assert type(got) is type(want) and type(got[0]) is type(want[0]) and np.shape(got) == np.shape(want)
        assert_allclose(got, want, atol=atol)


def assert_same_model(got, want):
    for method in ("svm_type", "nr_class", "labels", "nr_sv", "sv_indices"):
        assert getattr(got, f"get_{method}")() == getattr(want, f"get_{method}")(), method
    assert got.is_probability_model() == want.is_probability_model()
    assert_allclose(got.get_sv_coef(), want.get_sv_coef(), rtol=5e-3, atol=2e-3)  # LIBSVM rounds K to float32
    n_pairs = want.nr_class * (want.nr_class - 1) // 2
    assert_allclose(got.rho, want.rho[:n_pairs], atol=1e-4)
    assert got.l == want.l and got.param.kernel_type == want.param.kernel_type
    assert got.nSV == (want.nSV[: want.nr_class] if want.nSV else [])


@pytest.mark.parametrize("form", FORMS)
def test_every_form_of_rows(capsys, form):
    X, y = sample((3, 1, 2))
    x = FORMS[form](np.column_stack([X, 0 * y]))  # whether an empty last column counts decides the default gamma
    models = [library.svm_train(y if form == "array" else y.tolist(), x, "-q -e 1e-7") for library in BOTH]
    assert_same_model(*models)
    assert models[0].param.gamma == models[1].param.gamma and models[0].get_SV() == models[1].get_SV()
    for width in (2, 7):
        Z, truth = sample((3, 1, 2), seed=1, width=width)
        assert_same_predictions(capsys, truth.tolist(), FORMS[form](Z), models)
    assert_same_predictions(capsys, [], x, models, "-q")


@pytest.mark.filterwarnings("ignore:every row has the label")
@pytest.mark.parametrize(("options", "labels"), MODELS)
def test_every_kind_of_model_and_its_file(capsys, tmp_path, options, labels):
    X, y = sample(labels)
    models, logs = [], []
    for library in BOTH:
        param, pieces = library.svm_parameter(f"{options} -e 1e-7"), []
        param.print_func = pieces.append if library is ours else theirs.PRINT_STRING_FUN(pieces.append)
        models.append(library.svm_train(library.svm_problem(y, X), param))
        logs.append(re.sub(r"(?m)^[.*]+\n|^WARNING.*\n|#iter = \d+|-(?=0\.0+\n)", "", b"".join(pieces).decode()))
        library.svm_save_model(str(tmp_path / library.__name__), models[-1])
    theirs.svm_parameter("-q")  # so that it holds no pointer to our list
    assert_same_text(*logs)
    assert_same_model(*models)
    Z, truth = sample(labels, seed=1)
    assert_same_predictions(capsys, truth, Z, models)
    for writer in BOTH:
        loaded = [library.svm_load_model(str(tmp_path / writer.__name__)) for library in BOTH]
        assert_same_model(*loaded)
        assert loaded[0].get_SV() == loaded[1].get_SV()
        assert_same_predictions(capsys, truth, Z, loaded, atol=1e-10)


@pytest.mark.parametrize("form", ["dicts from 0", "lists", "array", "csr"])
@pytest.mark.parametrize(("options", "labels"), [("", (3, 1, 2)), ("-s 3", None)])
def test_a_precomputed_kernel(capsys, form, options, labels):
    (X, y), (Z, truth) = sample(labels), sample(labels, rows=20, seed=1)
    some = np.random.default_rng(0).permutation(60)[:45]
    train = np.column_stack([np.arange(1, 61), (1 + X @ X.T) ** 2])[some]
    test = np.column_stack([np.ones(20), (1 + Z @ X.T) ** 2])
    x, options = FORMS[form](train), f"-t 4 -q -e 1e-7 -c 0.02 {options}"
    models = [ours.svm_train(ours.svm_problem(y[some], x, isKernel=True), options)]
    models.append(theirs.svm_train(y[some], x, options))
    assert_same_model(*models)
    assert_same_model(ours.svm_train(y[some], x, options), models[1])
    assert [row[0] for row in models[0].get_SV()] == [row[0] for row in models[1].get_SV()]
    assert_same_predictions(capsys, truth, FORMS[form](test), models)


@pytest.mark.parametrize(("options", "labels"), [("", (-1, 1)), ("", (3, 1, 2)), ("-s 2", (1,)), ("-s 3", None)])
def test_probabilities(capsys, tmp_path, options, labels):
    X, y = sample(labels, rows=300)
    trained = [library.svm_train(y, X, f"{options} -b 1 -q") for library in BOTH]
    chances = [library.svm_predict(y, X, model, "-b 1")[2] for library, model in zip(BOTH, trained, strict=True)]
    assert np.abs(np.subtract(*chances)).sum() <= 0.04 * np.size(chances[1])  # the folds differ
    for library, model in zip(BOTH, trained, strict=True):
        library.svm_save_model(str(tmp_path / "model"), model)
        loaded = [reader.svm_load_model(str(tmp_path / "model")) for reader in BOTH]
        for flags in ("-b 1", "-b 0", "-q -b 1"):
            assert_same_predictions(capsys, y[:40], X[:40] + 0.01, loaded, flags, atol=1e-9)
        if options != "-s 2":
            assert loaded[0].probA == loaded[1].probA[: len(loaded[0].rho)]
    assert trained[0].get_svr_probability() == pytest.approx(trained[1].get_svr_probability(), rel=0.15)


@pytest.mark.parametrize(("options", "labels"), [("-c 3", (3, 1, 2)), ("-s 2 -n 0.3", (1,)), ("-s 3", None)])
def test_leaving_one_out(capsys, options, labels):
    X, y = sample(labels, rows=24)
    scores = [library.svm_train(y, X, f"{options} -v 24 -e 1e-7 -q") for library in BOTH]
    lines = capsys.readouterr().out.splitlines()
    assert_same_text(*("\n".join(half) for half in (lines[: len(lines) // 2], lines[len(lines) // 2 :])))
    assert type(scores[0]) is float and scores[0] == pytest.approx(scores[1], rel=1e-4)


def test_a_parameter_may_be_changed_and_used_again():
    X, y = sample()
    models = []
    for library in BOTH:
        param, problem = library.svm_parameter(["-q", "-w1", "2"]), library.svm_problem(y, X)
        library.svm_train(library.svm_problem(y, X[:, :2]), param)  # that fixes gamma
        param.kernel_type = library.kernel_names.POLY
        param.C, param.eps, param.degree, param.coef0, param.shrinking = 0.5, 1e-7, 2, np.float64(1), False
        param.weight[0] = 3
        problem.y[0] = -1
        models.append(library.svm_train(problem, param))
    assert_same_model(*models)
    got, want = ([m.rho.contents.value, m.sv_coef[0][1], m.SV[1][0].value, m.SV[1][0].index] for m in models)
    assert got == pytest.approx(want, abs=1e-3)


def test_the_default_parameters():
    got, want = (library.svm_parameter() for library in BOTH)
    names = {*want._names, "cross_validation", "nr_fold"} - {"weight", "weight_label"}
    assert {name: getattr(got, name) for name in names} == {name: getattr(want, name) for name in names}


@pytest.mark.parametrize("first_index", [0, 1])
def test_reading_a_file(tmp_path, first_index):
    X, y = sample()
    path = write_data(tmp_path / "data", np.column_stack([X, 0 * y]), y, first_index, keep_zeros=True)
    path.write_text(path.read_text() + "3\n4 2:1 1:5\n")
    (tmp_path / "packed").write_bytes(gzip.compress(path.read_bytes()))
    for source in (path, str(path), io.StringIO(path.read_text()), io.BytesIO(path.read_bytes()), tmp_path / "packed"):
        assert ours.svm_read_problem(source) == theirs.svm_read_problem(path)
    got, want = (library.svm_read_problem(path, return_scipy=True) for library in BOTH)
    assert got[0].tolist() == want[0].tolist() and got[1].nnz == want[1].nnz and type(got[1]) is type(want[1])
    assert got[1].toarray().tolist() == want[1].toarray().tolist()


@pytest.mark.parametrize("limits", [{}, {"lower": 0}, {"lower": 2, "upper": 5}])
def test_scaling(limits):
    X, Z = (sp.csr_matrix(np.column_stack([sample(seed=seed)[0], np.full(60, 3)])) for seed in (0, 1))
    got, want = (library.csr_scale(Z, library.csr_find_scale_param(X, **limits)) for library in BOTH)
    assert type(got) is type(want)
    assert_allclose(got.toarray(), want.toarray(), atol=1e-14)


@pytest.mark.parametrize("predictions", [[1, 2, 2, 5], np.array([1.5, 0, 3, 4]), (2, 2, 2, 2)])
def test_evaluations(predictions):
    assert_allclose(*(library.evaluations([1, 2, 3, 4], predictions) for library in BOTH))


def test_a_model_file_that_is_missing(capsys, tmp_path):
    assert [library.svm_load_model(str(tmp_path / "missing")) for library in BOTH] == [None, None]
    got, want = capsys.readouterr().out.splitlines()
    assert got == want
