"""Bad input gets a ValueError that names the cause."""

import numpy as np
import pytest
import scipy.sparse as sp
from reference import blobs

from fastsmo import SVC, check_kkt, solve

X, y = blobs(20)
ENTRY_POINTS = {
    "solve": solve,
    "SVC": lambda X, y, sample_weight=None, **parameters: SVC(**parameters).fit(X, y, sample_weight),
    "check_kkt": lambda X, y, C=1, **parameters: check_kkt(X, y, np.zeros(np.shape(X)[0]), C=C, **parameters),
}


def with_value(array, value):
    changed = array.astype(float)
    changed.flat[7] = value
    return changed


@pytest.mark.parametrize("entry_point", ENTRY_POINTS)
@pytest.mark.parametrize(
    ("change", "cause"),
    [
        ({"X": with_value(X, np.nan)}, "X contains NaN"),
        ({"X": with_value(X, -np.inf)}, "X contains infinity"),
        ({"X": sp.csr_array(with_value(X, np.nan))}, "X contains NaN"),
        ({"X": X[:0], "y": y[:0]}, "no rows|0 sample"),
        ({"X": X[:, :0]}, "no columns|0 feature"),
        ({"X": X[:, 0]}, "2D array"),
        ({"X": X + 1j}, "Complex"),
        ({"X": np.full(X.shape, "a")}, "string"),
        ({"y": np.ones(len(y))}, "1 class"),
        ({"y": y[1:]}, "inconsistent"),
        ({"y": with_value(y, np.nan)}, "y contains NaN"),
        ({"sample_weight": -np.ones(len(y))}, "sample_weight.*negative"),
        ({"sample_weight": np.ones(3)}, "sample_weight.*each of the 20 rows"),
        ({"C": 0}, "^C must"),
        ({"C": np.nan}, "^C must"),
        ({"C": "1"}, "^C must"),
        ({"tol": 0}, "^tol must"),
        ({"kernel": "gaussian"}, "^kernel must"),
        ({"kernel": "precomputed"}, "square"),
        ({"gamma": -1}, "^gamma must"),
        ({"gamma": "large"}, "^gamma must"),
        ({"degree": 2.5}, "^degree must"),
        ({"coef0": np.inf}, "^coef0 must"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
@pytest.mark.filterwarnings("ignore:invalid value encountered in cast")  # scikit-learn's look at a NaN label
def test_bad_problem(entry_point, change, cause):
    with pytest.raises(ValueError, match=cause):
        ENTRY_POINTS[entry_point](**{"X": X, "y": y} | change)


@pytest.mark.parametrize("entry_point", ["solve", "SVC"])
@pytest.mark.parametrize(("name", "value"), [("cache_size", 0), ("max_iter", -2), ("max_time", -1), ("n_jobs", 0)])
def test_bad_setting(entry_point, name, value):
    with pytest.raises(ValueError, match=f"^{name} must"):
        ENTRY_POINTS[entry_point](X, y, **{name: value})


def test_solve_takes_only_two_classes():
    with pytest.raises(ValueError, match="exactly two classes, but has 3"):
        solve(X, np.arange(len(y)) % 3)


@pytest.mark.parametrize(
    ("change", "cause"),
    [
        ({"alpha": np.zeros(3)}, "alpha must have one value for each"),
        ({"alpha": with_value(y, np.nan)}, "alpha contains NaN"),
        ({"b": np.nan}, "^b must"),
        ({"w": np.zeros(3)}, "w must have one value for each"),
        ({"w": np.zeros(4), "kernel": "rbf"}, "only for the linear kernel"),
    ],
)
def test_bad_solution(change, cause):
    with pytest.raises(ValueError, match=cause):
        check_kkt(X, y, C=1, **{"alpha": np.ones(len(y))} | change)


@pytest.mark.parametrize("method", ["predict", "decision_function"])
@pytest.mark.parametrize("entry_point", ["solve", "SVC"])
@pytest.mark.parametrize(
    ("rows", "cause"), [(X[:, :3], "3 features"), (with_value(X, np.nan), "NaN")], ids=["3", "NaN"]
)
def test_bad_rows_to_predict(entry_point, method, rows, cause):
    model = ENTRY_POINTS[entry_point](X, y)
    with pytest.raises(ValueError, match=cause):
        getattr(model, method)(rows)


@pytest.mark.parametrize(
    "table",
    [np.broadcast_to(1.0, (2**30 + 1, 1000)), sp.csr_array((2, 2**31))],  # neither takes any memory
    ids=["rows", "columns"],
)
def test_a_table_past_the_limits_is_refused_before_it_is_read(table):
    for fit in (solve, SVC().fit):
        with pytest.raises(ValueError, match="the limit is 1,073,741,824 rows and 2,147,483,647 columns"):
            fit(table, [0, 1])


@pytest.mark.filterwarnings("ignore:The number of unique classes")
def test_too_many_classes_are_refused():
    with pytest.raises(ValueError, match="2,001 classes, and the limit is 2,000"):
        SVC().fit(np.zeros((2001, 1)), np.arange(2001))
