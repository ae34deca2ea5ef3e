"""A result of solve checks a frame's column names, as the estimators do."""

import pickle

import pandas as pd
import pytest
from numpy.testing import assert_array_equal
from reference import blobs

import fastsmo

X, y = blobs(40, 3)
FRAME = pd.DataFrame(X, columns=["a", "b", "c"])
FITTERS = {
    "SVC": lambda X: fastsmo.SVC(kernel="linear").fit(X, y),
    "solve": lambda X: fastsmo.solve(X, y),
    "solve_many": lambda X: fastsmo.solve_many(X, y, C=[1, 2])[1],
    "unpickled": lambda X: pickle.loads(pickle.dumps(fastsmo.solve(X, y))),
}
pytestmark = [pytest.mark.filterwarnings("error"), pytest.mark.parametrize("method", ["predict", "decision_function"])]


@pytest.mark.parametrize("fitter", FITTERS)
def test_other_names_are_refused(fitter, method):
    predict = getattr(FITTERS[fitter](FRAME), method)
    with pytest.raises(ValueError, match="same order"):
        predict(FRAME[["b", "a", "c"]])
    for other in FRAME.rename(columns={"b": "z"}), FRAME[["a", "b"]]:
        with pytest.raises(ValueError, match="feature names should match"):
            predict(other)


@pytest.mark.parametrize("fitter", FITTERS)
def test_names_on_one_side_only_give_a_warning(fitter, method):
    named, bare = (getattr(FITTERS[fitter](rows), method) for rows in (FRAME, X))
    with pytest.warns(UserWarning, match="does not have valid feature names"):
        assert_array_equal(named(X), named(FRAME))
    with pytest.warns(UserWarning, match="fitted without feature names"):
        assert_array_equal(bare(FRAME), bare(pd.DataFrame(X)))


def test_a_file_keeps_the_names(method, tmp_path):
    fastsmo.save(fastsmo.solve(FRAME, y), tmp_path / "fit.npz")
    with pytest.raises(ValueError, match="same order"):
        getattr(fastsmo.load(tmp_path / "fit.npz"), method)(FRAME[["b", "a", "c"]])
