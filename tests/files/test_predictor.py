"""Saved pipelines, and load_predictor: the estimator's own bits are the answers."""

import pickle
import warnings
from concurrent.futures import ThreadPoolExecutor
from copy import deepcopy
from itertools import permutations, product
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
import scipy.sparse as sp
from hypothesis import given, settings
from hypothesis import strategies as st
from reference import blobs
from sklearn import svm
from sklearn.base import clone
from sklearn.decomposition import PCA
from sklearn.exceptions import NotFittedError
from sklearn.model_selection import GridSearchCV
from sklearn.pipeline import Pipeline, make_pipeline
from sklearn.preprocessing import MaxAbsScaler, MinMaxScaler, Normalizer, RobustScaler, StandardScaler
from stored_models import RECIPES, TABLE, THREE, TWO, WORDS, X, assert_same, fitted

import fastsmo

FIXTURES = Path(__file__).parents[1] / "fixtures"
METHODS = "predict", "decision_function", "predict_proba", "predict_log_proba", "score_samples"
SPARSE_SCALERS = [
    StandardScaler(with_mean=False),
    RobustScaler(with_centering=False, unit_variance=True),
    MaxAbsScaler(),
    *([MaxAbsScaler(clip=True)] if "clip" in MaxAbsScaler().get_params() else []),
    *(Normalizer(norm) for norm in ("l1", "l2", "max")),
    "passthrough",
]
SCALERS = [
    *SPARSE_SCALERS,
    StandardScaler(),
    StandardScaler(with_std=False),
    RobustScaler(),
    MinMaxScaler(),
    MinMaxScaler((-0.3, 0.7), clip=True),
]
MODELS = [
    fastsmo.SVC(probability=True, random_state=0),
    fastsmo.SVC(kernel="linear", decision_function_shape="ovo"),
    fastsmo.NuSVC(break_ties=True),
    fastsmo.SVR(),
    fastsmo.OneClassSVM(),
    fastsmo.LinearSVC(),
    fastsmo.LinearSVR(),
]
CONTAINERS = {
    "array": np.array,
    "fortran": np.asfortranarray,
    "float32": np.float32,
    "integers": np.int16,
    "lists": np.ndarray.tolist,
    "lists of float32": lambda X: list(np.float32(X)),
    "frame": lambda X: pd.DataFrame(X).add_prefix("x"),
    "mixed frame": lambda X: pd.DataFrame(np.float32(X)).astype({0: bool, 1: np.int8}).add_prefix("x"),
    "nullable frame": lambda X: pd.DataFrame(X).astype({0: "Float32"}).add_prefix("x"),
    "sparse frame": lambda X: pd.DataFrame(X).astype(pd.SparseDtype(float, 0)),
    "sparse": sp.csr_array,
    "sparse float32": lambda X: sp.csc_array(np.float32(X)),
}
pytestmark = pytest.mark.filterwarnings("ignore::sklearn.exceptions.ConvergenceWarning")


def answers(model, rows):
    return {method: getattr(model, method)(rows) for method in METHODS if hasattr(model, method)}


def predictor_of(model, folder):
    fastsmo.save(model, folder / "model")
    return fastsmo.load_predictor(folder / "model")


@pytest.mark.parametrize("name", sorted(RECIPES.keys() - {"qp"}))
def test_a_predictor_has_the_models_methods_and_bits(name, tmp_path):
    model, rows = fitted(name)
    predictor = predictor_of(model, tmp_path)
    assert_same(answers(predictor, rows), answers(model, rows))
    assert_same(answers(pickle.loads(pickle.dumps(predictor)), rows), answers(model, rows))


@settings(max_examples=40, deadline=None, derandomize=True, database=None)
@given(data=st.data(), container=st.sampled_from(list(CONTAINERS)), model=st.sampled_from(MODELS))
def test_a_pipeline_gives_the_same_bits_from_either_loader(data, container, model, tmp_path_factory):
    scalers = data.draw(st.lists(st.sampled_from(SPARSE_SCALERS if "sparse" in container else SCALERS), max_size=3))
    random = np.random.default_rng(data.draw(st.integers(0, 99)))
    rows, queries = random.normal(2, 9, (2, 30, 11)) * (random.random((2, 30, 11)) < 0.7)
    queries[0] = 0
    rows, queries = CONTAINERS[container](rows), CONTAINERS[container](queries)
    pipeline = clone(make_pipeline(*scalers, model)).fit(rows, np.arange(30) % data.draw(st.sampled_from([2, 5])))
    folder, before = tmp_path_factory.mktemp("pipeline"), deepcopy(queries)
    found = answers(predictor_of(pipeline, folder), queries)
    assert_same(found, answers(pipeline, before))
    assert_same(found, answers(fastsmo.load(folder / "model"), queries))


@pytest.mark.filterwarnings("error")
def test_a_loaded_pipeline_is_whole(tmp_path):
    pipeline = make_pipeline(*clone(SCALERS[:-6] + SCALERS[-5:]), fastsmo.SVC()).set_output(transform="pandas")
    fastsmo.save(pipeline.fit(TABLE, WORDS), tmp_path / "model")
    loaded = fastsmo.load(tmp_path / "model")
    assert_same(loaded.steps, pipeline.steps)
    assert_same(answers(loaded, TABLE), answers(fastsmo.load_predictor(tmp_path / "model"), TABLE))
    assert_same(loaded[0].partial_fit(TABLE[:5]), pipeline[0].partial_fit(TABLE[:5]))


@pytest.mark.parametrize("output", ["default", "polars"])
def test_float32_in_polars_frames_and_lists_is_widened_as_scikit_learn_does(output, tmp_path):
    scaler = StandardScaler(with_std=False).fit(np.float32(X))
    if not np.array_equal(scaler.transform(np.float32(X)), np.float32(X) - np.float32(scaler.mean_)):
        pytest.skip("this scikit-learn's StandardScaler rounds float32 rows in another way")
    tables = [np.float32(X), list(np.float32(X))]
    tables += [pytest.importorskip("polars").DataFrame(np.float32(X))] if output == "polars" else []
    for rows, scalers in product(tables, permutations([StandardScaler(), Normalizer(), MinMaxScaler()], 2)):
        pipeline = make_pipeline(*scalers, fastsmo.SVC()).set_output(transform=output)
        expected = answers(pipeline.fit(rows, THREE), rows)
        assert_same(answers(predictor_of(pipeline, tmp_path), rows), expected)


@pytest.mark.parametrize("search", [GridSearchCV, fastsmo.GridSearchCV])
def test_a_search_is_saved_as_its_best_model(search, tmp_path):
    inner = Pipeline([("scale", MinMaxScaler()), ("svc", fastsmo.SVC())])
    outer = search(inner, {"scale": [None, StandardScaler()], "svc__C": [1, 9]}, cv=2)
    for model in outer, make_pipeline(Normalizer(), outer), make_pipeline(Normalizer(), fastsmo.SVCCV(Cs=[1], cv=2)):
        expected = answers(model.fit(TABLE, THREE), TABLE)
        assert_same(answers(predictor_of(model, tmp_path), TABLE), expected)
        assert_same(answers(fastsmo.load(tmp_path / "model"), TABLE), expected)


@pytest.mark.parametrize("container", [np.array, sp.csr_array])
@pytest.mark.parametrize("model", [fastsmo.SVC(kernel="linear"), fastsmo.SVR(kernel="linear")])
def test_a_linear_model_of_raw_times_keeps_its_weights_everywhere(model, container, tmp_path):
    rows, y = blobs(200, classes=3)
    rows = container(np.column_stack([rows, 1.7e9 + 3e7 * np.sin(np.arange(200))]))
    expected = answers(model.fit(rows, y), rows)
    assert_same(answers(predictor_of(model, tmp_path), rows), expected)
    assert_same(answers(fastsmo.load(tmp_path / "model"), rows), expected)
    for other in fastsmo.compress(model, rows), fastsmo.from_sklearn(model.to_sklearn()):
        for method, values in answers(other, rows).items():
            np.testing.assert_allclose(values, expected[method], atol=1e-9)


@pytest.mark.parametrize("name", [name for name in RECIPES if not name.startswith(("fit", "qp", "search"))])
def test_a_model_comes_back_from_scikit_learn_and_can_be_served(name, tmp_path):
    model, rows = fitted(name)
    back = fastsmo.from_sklearn(fastsmo.to_sklearn(model))
    assert_same(getattr(back, "nu_", None), getattr(model, "nu_", None))
    for method, values in answers(predictor_of(back, tmp_path), rows).items():
        if method == "predict" and values.dtype.kind != "f":
            assert_same(values, model.predict(rows))
        elif "proba" not in method:  # scikit-learn couples two classes' probabilities by iteration
            np.testing.assert_allclose(values, getattr(model, method)(rows), atol=1e-9)


def test_the_recipes_hold_what_their_names_say():
    assert all(fitted(name)[0]._model.held_w is not None for name in ("svc_raw", "svr_raw_sparse", "fit_raw"))
    assert fitted("nu_svc_raised")[0].nu_ > 0.1 and not fitted("svc_out_of_time")[0].kkt_.ok


class Mine(StandardScaler):
    pass


@pytest.mark.parametrize(
    ("model", "error", "cause"),
    [
        (make_pipeline(StandardScaler(), PCA(), fastsmo.SVC()).fit(X, TWO), TypeError, "'pca' is sklearn.*PCA"),
        (make_pipeline(Mine(), fastsmo.SVC()).fit(X, TWO), TypeError, "'mine' is .*Mine"),
        (make_pipeline(StandardScaler(), svm.SVC()).fit(X, TWO), TypeError, "'svc', is sklearn.*from_sklearn"),
        (make_pipeline(StandardScaler()).fit(X), TypeError, "last step, 'standardscaler'"),
        (make_pipeline(StandardScaler(), fastsmo.SVC().fit(X, TWO)), NotFittedError, "StandardScaler"),
        (make_pipeline(StandardScaler().fit(X), fastsmo.SVC()), NotFittedError, "SVC"),
        (GridSearchCV(fastsmo.SVC(), {}, cv=2, refit=False).fit(X, TWO), ValueError, "no best model"),
    ],
)
def test_other_steps_are_refused_by_name_and_nothing_is_written(model, error, cause, tmp_path):
    (tmp_path / "model").write_text("earlier")
    with pytest.raises(error, match=cause):
        fastsmo.save(model, tmp_path / "model")
    assert [path.read_text() for path in tmp_path.iterdir()] == ["earlier"]


@pytest.mark.filterwarnings("error")
@pytest.mark.parametrize("scalers", [[], [MinMaxScaler(clip=True)]])
@pytest.mark.parametrize("model", [fastsmo.SVC(), fastsmo.LinearSVC()])
def test_columns_and_values_are_checked(scalers, model, tmp_path):
    pipeline = make_pipeline(*scalers, model).fit(TABLE, WORDS)
    predictor, expected = predictor_of(pipeline, tmp_path), pipeline.decision_function(TABLE)
    assert (predictor.n_features_in_, list(predictor.feature_names_in_)) == (4, list("abcd"))
    assert_same(predictor.classes_, pipeline.classes_)
    records = TABLE[list("dcab")].to_dict("records")
    assert_same(predictor.decision_function(records), expected)
    with pytest.warns(UserWarning, match="does not have valid feature names"):
        assert_same(predictor.decision_function(X), expected)
    for rows, cause in [
        (TABLE[list("bacd")], "same order"),
        (TABLE.rename(columns={"b": "z"}), r"Unseen at fit time: \['z'\]. Missing: \['b'\]"),
        ([records[0], {"a": 1, "b": 2, "c": 3}], r"Missing: \['d'\]"),
        ([records[0], [1, 2, 3, 4]], "mixes dicts"),
        (records[0], r"pass \[X\]"),
        ([records[0] | {"a": None}], "NaN"),
        ([records[0] | {"a": "many"}], "must be an array of numbers"),
        ([records[0] | {"a": 10**400}], "too large"),
        (TABLE.assign(a=np.inf), "infinity"),
        (TABLE.assign(a=pd.array([None] * 24, "Int64")), "NaN"),
        (TABLE[:0], "no rows"),
    ]:
        with pytest.raises(ValueError, match=cause):
            predictor.predict(rows)
    for rows, cause in (X[:, :3], "has 3 features"), (X[0], "2D"):
        with warnings.catch_warnings(action="ignore"), pytest.raises(ValueError, match=cause):
            predictor.predict(rows)


@pytest.mark.parametrize("scaler", [StandardScaler(), RobustScaler(), MinMaxScaler()])
def test_a_scaler_that_shifts_refuses_sparse_rows(scaler, tmp_path):
    with pytest.raises(ValueError, match="no sparse rows"):
        predictor_of(make_pipeline(scaler, fastsmo.SVC()).fit(X, TWO), tmp_path).predict(sp.csr_array(X))


def test_files_that_predict_nothing_are_refused(tmp_path):
    with pytest.raises(ValueError, match="solve_qp"):
        fastsmo.load_predictor(FIXTURES / "version1/qp.npz")
    with pytest.raises(ValueError, match="no best model"):
        predictor_of(fastsmo.SVCCV(Cs=[1], gammas=[1], cv=2, refit=False).fit(X, TWO), tmp_path)


def test_threads_share_a_new_predictor(tmp_path):
    rows, y = blobs(600, classes=3)
    pipeline = make_pipeline(StandardScaler(), fastsmo.SVC(probability=True)).fit(rows, y)
    predictor, parts = predictor_of(pipeline, tmp_path), np.array_split(rows, 40)
    with ThreadPoolExecutor(8) as pool:
        found = list(pool.map(lambda part: answers(predictor, part), parts))
    assert_same(found, [answers(pipeline, part) for part in parts])
