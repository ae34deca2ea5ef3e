"""save and load, and the stored files that must open for good."""

import json
import pickle
import runpy
import warnings
from pathlib import Path

import numpy as np
import pytest
from sklearn import model_selection, svm
from sklearn.base import clone
from sklearn.exceptions import InconsistentVersionWarning, NotFittedError
from stored_models import RECIPES, TABLE, THREE, TWO, X, assert_same, fitted, outputs

import fastsmo
from fastsmo._files.storage import SPLITTERS

# Never write these again: add a folder for a new version.
FIXTURES = Path(__file__).parents[1] / "fixtures"
VERSION_1, VERSION_2 = FIXTURES / "version1", FIXTURES / "version2"
EXPECTED = {
    folder / f"{name}.{suffix}": expected
    for folder in sorted(FIXTURES.glob("version*"))
    for name, expected in json.loads((folder / "expected.json").read_text(encoding="utf-8")).items()
    for suffix in expected.get("suffixes", ["npz", "pickle"])
}
plain = runpy.run_path(str(FIXTURES / "write.py"))["plain"]


def opened(path):
    if np.lib.NumpyVersion(np.__version__) < "2.0.0" and b"numpy.random._pickle" in path.read_bytes():
        pytest.skip("NumPy 1 cannot unpickle NumPy 2's random states")
    with warnings.catch_warnings(action="ignore", category=InconsistentVersionWarning):  # of scikit-learn's own parts
        return fastsmo.load(path) if path.suffix == ".npz" else pickle.loads(path.read_bytes())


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
        assert arrays["fastsmo_version"] == 3
        assert all(arrays[key].dtype != object for key in arrays)


def fixtures_with(key):
    paths = [path for path, expected in EXPECTED.items() if key in expected]
    return pytest.mark.parametrize("path", paths, ids=lambda path: f"{path.parent.name}-{path.name}")


@fixtures_with("rows")
def test_files_of_every_version_still_open(path):
    model, expected = opened(path), EXPECTED[path]
    rows = np.array(expected["rows"])
    if "columns" in expected:
        rows = pytest.importorskip("pandas").DataFrame(rows, columns=expected["columns"])
    assert type(model).__name__ == expected["type"]
    if "dual_objective" in expected:
        inner = model.estimators_[0] if hasattr(model, "estimators_") else getattr(model, "best_estimator_", model)
        report = inner.kkt if isinstance(inner, fastsmo.Fit) else inner.kkt_
        assert (report and report.dual_objective) == expected["dual_objective"]
    for method, values in outputs(model, rows).items():
        # The last bits follow the CPU's vector width.
        wanted = pytest.approx(np.array(expected[method]), abs=1e-10) if values.dtype == float else expected[method]
        assert (values if values.dtype == float else values.tolist()) == wanted


def assert_holds(found, expected, place):
    """`found` may have more keys."""
    if isinstance(expected, dict):
        for key, value in expected.items():
            assert_holds(found[key], value, f"{place}.{key}")
    elif isinstance(expected, list):
        for one, other in zip(found, expected, strict=True):
            assert_holds(one, other, place)
    elif isinstance(expected, float):
        assert found == pytest.approx(expected, rel=1e-12, abs=1e-12, nan_ok=True), place
    else:
        assert found == expected, place


@fixtures_with("attributes")
def test_a_stored_model_has_the_attributes_of_its_release_and_of_this_one(path, tmp_path):
    model, today = opened(path), fitted(path.stem)[0]
    assert_holds(plain(model), EXPECTED[path]["attributes"], path.stem)
    assert plain(model).keys() == plain(today).keys()
    assert_same(model, round_trip(model, tmp_path))
    if hasattr(model, "get_params"):
        assert repr(clone(model)).startswith(type(today).__name__)


@pytest.mark.parametrize("load", [fastsmo.load, lambda path: pickle.loads(path.with_suffix(".pickle").read_bytes())])
def test_a_version_1_qp_result_still_opens(load):
    result = load(VERSION_1 / "qp.npz")  # of minimising (α₁² + α₂²)/2 with α₁ + α₂ = 1
    assert (result.alpha.tolist(), result.b, result.objective, result.converged) == ([0.5, 0.5], -0.5, 0.25, True)


@pytest.mark.parametrize("suffix", ["npz", "pickle"])
def test_what_version_2_adds_is_kept(suffix):
    single, fit = (opened(VERSION_2 / f"{name}.{suffix}") for name in ("svc_float32", "fit_table"))
    assert single._model.vectors.dtype == np.float32
    assert opened(VERSION_2 / f"svc_cuda.{suffix}").device == "cuda:1"
    with pytest.raises(ValueError, match="(?i)names|columns"):
        fit.predict(TABLE[["d", "c", "b", "a"]])
    assert list(opened(VERSION_2 / f"linear_svc.{suffix}").kkt_.pairs)[0] == ("no", None)


def test_a_pickle_from_before_devices_gets_the_default():
    assert b"device" not in (VERSION_1 / "svc.pickle").read_bytes()
    assert vars(opened(VERSION_1 / "svc.pickle"))["device"] == "cpu"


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
