"""save and load, and the version 1 files that must open for good."""

import json
import pickle
from pathlib import Path

import numpy as np
import pytest
from sklearn import model_selection, svm
from sklearn.exceptions import NotFittedError
from stored_models import RECIPES, THREE, TWO, X, assert_same, fitted, outputs

import fastsmo
from fastsmo._files.storage import SPLITTERS

# Written by release 0.1.0. Never write these again: add a folder for a new version.
VERSION_1 = Path(__file__).parents[1] / "fixtures" / "version1"
EXPECTED = json.loads((VERSION_1 / "expected.json").read_text(encoding="utf-8"))


def round_trip(model, folder):
    fastsmo.save(model, folder / "model")
    return fastsmo.load(folder / "model")


@pytest.mark.parametrize("name", RECIPES)
def test_a_model_comes_back_the_same(name, tmp_path):
    model, rows = fitted(name)
    loaded = round_trip(model, tmp_path)
    assert_same(outputs(model, rows), outputs(loaded, rows))
    assert_same(model, loaded)
    assert [path.name for path in tmp_path.iterdir()] == ["model"]
    with np.load(tmp_path / "model", allow_pickle=False) as arrays:
        assert arrays["fastsmo_version"] == 2
        assert all(arrays[key].dtype != object for key in arrays)


@pytest.mark.parametrize("suffix", ["npz", "pickle"])
@pytest.mark.parametrize("name", EXPECTED)
def test_version_1_files_still_open(name, suffix):
    path, expected = VERSION_1 / f"{name}.{suffix}", EXPECTED[name]
    model = fastsmo.load(path) if suffix == "npz" else pickle.loads(path.read_bytes())
    rows = np.array(expected["rows"])
    if hasattr(model, "feature_names_in_"):
        rows = pytest.importorskip("pandas").DataFrame(rows, columns=expected["columns"])
    assert type(model).__name__ == expected["type"]
    report = model.kkt if isinstance(model, fastsmo.Fit) else model.kkt_
    assert (report and report.dual_objective) == expected["dual_objective"]
    for method, values in outputs(model, rows).items():
        # The last bits follow the CPU's vector width.
        wanted = pytest.approx(np.array(expected[method]), abs=1e-10) if values.dtype == float else expected[method]
        assert (values if values.dtype == float else values.tolist()) == wanted


@pytest.mark.parametrize("load", [fastsmo.load, lambda path: pickle.loads(path.with_suffix(".pickle").read_bytes())])
def test_a_version_1_qp_result_still_opens(load):
    result = load(VERSION_1 / "qp.npz")  # of minimising (α₁² + α₂²)/2 with α₁ + α₂ = 1
    assert (result.alpha.tolist(), result.b, result.objective, result.converged) == ([0.5, 0.5], -0.5, 0.25, True)


def test_equal_models_give_equal_files(tmp_path):
    fastsmo.save(round_trip(fitted("svc")[0], tmp_path), tmp_path / "again")
    assert (tmp_path / "again").read_bytes() == (tmp_path / "model").read_bytes()


def test_parameters_set_after_the_fit_do_not_change_the_model(tmp_path):
    model = fastsmo.SVC(C=2).fit(X, THREE).set_params(C=8, kernel="linear", warm_start=True)
    loaded = round_trip(model, tmp_path)
    assert_same(model.decision_function(X), loaded.decision_function(X))
    assert_same(model.fit(X, THREE), loaded.fit(X, THREE))


@pytest.mark.parametrize("name", SPLITTERS)
def test_a_splitter_comes_back_with_its_splits(name, tmp_path):
    arguments = {"LeavePGroupsOut": [2], "LeavePOut": [2], "PredefinedSplit": [np.arange(24) % 2]}.get(name, [])
    search = fastsmo.SVCCV(Cs=range(1, 2), gammas=[1], cv=[(np.arange(12), np.arange(12, 24))]).fit(X, TWO)
    search.cv = getattr(model_selection, name)(*arguments)
    loaded = round_trip(search, tmp_path)
    assert loaded.Cs == range(1, 2)
    assert_same(search.cv, loaded.cv)


def test_a_search_without_a_best_model(tmp_path):
    folds = [(np.arange(12), np.arange(12, 24))]
    search = fastsmo.SVCCV(Cs=[1, 2], kernel="linear", cv=folds, scoring=["f1", "accuracy"], refit=False).fit(X, TWO)
    assert_same(search, round_trip(search, tmp_path))


class Mine(fastsmo.SVC):
    pass


@pytest.mark.parametrize(
    ("make", "error", "cause"),
    [
        (lambda: fastsmo.SVC(kernel=np.inner).fit(X, TWO), ValueError, "kernel is a callable"),
        (lambda: fastsmo.solve(X, TWO, kernel=np.inner), ValueError, "kernel is a callable"),
        (lambda: fastsmo.SVCCV(Cs=[1], gammas=[1], refit=lambda _: 0).fit(X, TWO), ValueError, "refit is a callable"),
        (fastsmo.SVC, NotFittedError, "not fitted"),
        (lambda: Mine().fit(X, TWO), TypeError, "subclass"),
        (lambda: svm.SVC().fit(X, TWO), TypeError, "sklearn"),
    ],
)
def test_what_cannot_be_saved_is_refused(make, error, cause, tmp_path):
    with pytest.raises(error, match=cause):
        fastsmo.save(make(), tmp_path / "model")
    assert not list(tmp_path.iterdir())


def test_a_fit_is_stored_without_scikit_learn_or_matplotlib(run_python):
    loaded = run_python("""
        import pickle, sys, fastsmo
        fastsmo.save(fastsmo.solve([[0.0], [1.0]], [0, 1]), "fit")
        assert pickle.loads(pickle.dumps(fastsmo.load("fit"))).predict([[2.0]]) == [1]
        print(fastsmo.plot.__name__, *sys.modules)
    """).split()
    assert loaded[0] == "fastsmo.plot" and not {"sklearn", "matplotlib"}.intersection(loaded)
