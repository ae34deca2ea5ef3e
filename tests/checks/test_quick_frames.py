"""An estimator reads a plain frame by itself. scikit-learn's estimator says what each frame should do."""

import warnings

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose
from reference import blobs
from sklearn import svm

import fastsmo
from fastsmo._estimators import base

X, y = blobs(40, 3)
NAMED = pd.DataFrame(X, columns=["a", "b", "c"])
FRAMES = {
    "same": NAMED,
    "mixed types": NAMED.astype({"a": bool, "b": np.float32, "c": np.int64}),
    "unnamed": pd.DataFrame(X),
    "reordered": NAMED[["b", "a", "c"]],
    "renamed": NAMED.rename(columns={"a": "z"}),
    "narrow": NAMED[["a", "b"]],
    "narrow and unnamed": pd.DataFrame(X[:, :2]),
    "mixed names": NAMED.rename(columns={"a": 0}),
    "two levels": pd.concat({"top": NAMED}, axis=1),
    "empty": NAMED[:0],
    "NaN": NAMED.assign(a=np.nan),
    "nullable": NAMED.astype({"a": "Float64"}),
    "missing": NAMED.assign(a=pd.array([None] * 40, "Int64")),
    "text": NAMED.assign(a="many"),
    "complex": NAMED.assign(a=1j),
    "series": NAMED.iloc[0],
}


def outcome(model, frame):
    with warnings.catch_warnings(record=True, action="always") as caught:
        try:
            return model.decision_function(frame), None, [str(warning.message) for warning in caught]
        except (TypeError, ValueError) as error:
            return 0, type(error), []


@pytest.mark.parametrize("fitted_to", [NAMED, X], ids=["frame", "array"])
@pytest.mark.parametrize("name", FRAMES)
def test_values_errors_and_warnings_are_scikit_learns(name, fitted_to):
    theirs = svm.SVC().fit(fitted_to, y)
    found, expected = outcome(fastsmo.from_sklearn(theirs), FRAMES[name]), outcome(theirs, FRAMES[name])
    assert_allclose(found[0], expected[0], atol=1e-12)
    assert found[1:] == expected[1:]


@pytest.mark.parametrize("name", ["same", "mixed types", "unnamed"])
def test_a_plain_frame_does_not_wait_for_scikit_learns_checks(name, monkeypatch):
    model = fastsmo.LinearSVC().fit(FRAMES[name], y)
    monkeypatch.delattr(base, "validate_data")
    expected = FRAMES[name].to_numpy(float) @ model.coef_[0] + model.intercept_
    assert_allclose(model.decision_function(FRAMES[name]), expected, atol=1e-12)
