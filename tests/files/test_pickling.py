"""Pickles hold plain, versioned state, and keep whatever the user added."""

import copy
import io
import pickle

import joblib
import numpy as np
import pytest
from sklearn import config_context
from stored_models import RECIPES, THREE, TWO, X, assert_same, fitted, outputs

import fastsmo


def repickled(thing, protocol=None):
    return pickle.loads(pickle.dumps(thing, protocol))


def modules_named_by(thing):
    named = set()

    class Recorder(pickle.Unpickler):
        def find_class(self, module, name):
            if not module.startswith(("numpy", "builtins")):
                named.add(f"{module}.{name}")
            return super().find_class(module, name)

    Recorder(io.BytesIO(pickle.dumps(thing))).load()
    return named


@pytest.mark.parametrize("duplicate", [repickled, copy.deepcopy, copy.copy])
@pytest.mark.parametrize("name", RECIPES)
def test_a_copy_is_the_same(name, duplicate):
    model, rows = fitted(name)
    assert_same(outputs(model, rows), outputs(duplicate(model), rows))
    assert_same(model, duplicate(model))


@pytest.mark.parametrize("name", RECIPES)
def test_no_inner_name_is_stored(name):
    model = fitted(name)[0]
    outputs(*fitted(name))  # fills the caches
    users_own = {f"{type(model.cv).__module__}.RepeatedStratifiedKFold"} if name == "search" else set()
    users_own |= {"sklearn.model_selection._split.StratifiedKFold"}
    assert modules_named_by(model) - users_own == {"fastsmo._pickling.blank"}
    parameters = set(model.get_params(deep=False) if hasattr(model, "get_params") else ())
    assert set(model.__getstate__()) == parameters | {"_fastsmo"}


def test_outputs_share_one_pool_in_a_pickle_but_each_saves_alone(tmp_path):
    rows, labels = np.random.default_rng(0).normal(size=(60, 200)), np.arange(60) % 6
    model = fastsmo.OneVsRestClassifier(fastsmo.SVC()).fit(rows, labels)
    again = repickled(model)
    assert {name for name in modules_named_by(model) if name.startswith("fastsmo")} == {
        "fastsmo.OneVsRestClassifier",
        "fastsmo._pickling.blank",
    }
    assert max(len(pickle.dumps(model)), len(pickle.dumps(again))) < 1.5 * rows.nbytes
    assert_same(outputs(model, rows), outputs(again, rows))
    fastsmo.save(again.estimators_[2], tmp_path / "one")
    assert_same(outputs(model.estimators_[2], rows), outputs(fastsmo.load(tmp_path / "one"), rows))


def test_a_report_alone():
    report = fitted("svc")[0].kkt_
    assert modules_named_by(report) == {"fastsmo._pickling.stored_report"}
    assert_same(report, repickled(report))


@pytest.mark.parametrize("kind", ["SVC", "NuSVC", "SVR", "NuSVR", "OneClassSVM", "SVCCV", "LinearSVC", "LinearSVR"])
def test_an_unfitted_estimator(kind):
    estimator = getattr(fastsmo, kind)(tol=0.5, max_iter="not checked until fit")
    assert vars(repickled(estimator)) == vars(estimator)


class Noted(fastsmo.SVC):
    def __init__(self, note="", C=1.0):
        super().__init__(C=C)
        self.note = note

    def __getstate__(self):
        state = super().__getstate__()
        del state["log"]
        return state


@pytest.mark.parametrize("protocol", [0, 2, pickle.HIGHEST_PROTOCOL])
def test_a_subclass_and_its_attributes(protocol):
    model = Noted("mine", C=3).fit(X, THREE)
    model.log, model.threshold_, model.itself = (line for line in ()), 0.25, model
    again = repickled(model, protocol)
    assert (type(again), again.get_params(), again.threshold_) == (Noted, {"note": "mine", "C": 3}, 0.25)
    assert again.itself is again and not hasattr(again, "log")
    assert_same(model.decision_function(X), again.decision_function(X))


def shared_letters(A, B):
    return np.array([[len(set(a) & set(b)) for b in B] for a in A], float)


def test_a_kernel_function_on_text():
    words = ["abc", "abd", "xyz", "xyw"]
    for model in (
        fastsmo.SVC(kernel=shared_letters).fit(words, [0, 0, 1, 1]),
        fastsmo.solve(words, [0, 0, 1, 1], kernel=shared_letters),
    ):
        assert repickled(model).predict(["ab", "yz"]).tolist() == [0, 1]


def test_metadata_requests():
    with config_context(enable_metadata_routing=True):
        model = fastsmo.SVC().set_fit_request(sample_weight="w").set_score_request(sample_weight=False).fit(X, TWO)
    assert modules_named_by(model) == {"fastsmo._pickling.blank"}
    routing = repickled(model).get_metadata_routing()
    assert (routing.fit.requests, routing.score.requests) == ({"sample_weight": "w"}, {"sample_weight": False})


def test_read_only_memory_maps(tmp_path):
    for name in ("svc", "nu_svc_sparse", "fit"):
        model, rows = fitted(name)
        joblib.dump(model, tmp_path / name)
        assert_same(outputs(model, rows), outputs(joblib.load(tmp_path / name, mmap_mode="r"), rows))


def test_a_parameter_that_a_pickle_lacks_takes_its_default():
    state, model = fitted("svc")[0].__getstate__(), object.__new__(fastsmo.SVC)
    del state["cache_size"]
    model.__setstate__(state)
    assert model.get_params() == fitted("svc")[0].get_params()


def test_a_newer_version_is_refused():
    state = fitted("svc")[0].__getstate__()
    state["_fastsmo"]["version"] = 4
    with pytest.raises(ValueError, match="version 4 by a newer fastsmo"):
        fastsmo.SVC().__setstate__(state)
