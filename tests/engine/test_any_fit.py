"""Every fit is certified, or warns, or raises a clear error, whatever the model, scale and C.

FASTSMO_EXAMPLES=20000 pytest -s tests/engine/test_any_fit.py runs it for longer, and prints the shares.
"""

import os
import warnings
from collections import Counter

import numpy as np
import scipy.sparse as sp
from hypothesis import HealthCheck, given, seed, settings
from hypothesis import strategies as st
from reference import gram_of, violation
from sklearn.exceptions import ConvergenceWarning

from fastsmo import SVC, SVR, NuSVC, NuSVR, OneClassSVM

EXAMPLES = int(os.environ.get("FASTSMO_EXAMPLES", 300))
WELL_POSED = 1e10  # C * max K(x, x) up to which float64 can meet tol


def powers_of_ten(low, high):
    return st.floats(low, high).map(lambda exponent: 10**exponent)


@st.composite
def fits(draw):
    rng = np.random.default_rng(draw(st.integers(0, 2**32 - 1)))
    n, d = draw(st.sampled_from([4, 12, 60, 150, 400])), draw(st.sampled_from([1, 2, 5, 30]))
    labels = np.arange(n) % draw(st.sampled_from([2, 2, 3]))
    X = rng.normal(size=(n, d)) + draw(st.sampled_from([0, 1, 4])) * rng.normal(size=(3, d))[labels]
    y = labels if draw(st.booleans()) else X[:, 0] + 0.3 * rng.normal(size=n)
    if draw(st.booleans()):
        X[rng.integers(n, size=n // 2)] = X[rng.integers(n, size=n // 2)]
    if draw(st.booleans()):
        X *= rng.random(X.shape) < 0.3
    X *= draw(powers_of_ten(-6, 6)) * 10 ** rng.uniform(-draw(st.sampled_from([0, 3])), 0, d)
    weights = None
    if draw(st.booleans()):
        weights = 10 ** rng.uniform(-2, 0, n) * ((rng.random(n) < 0.8) | (np.arange(n) < 3))

    kind = draw(st.sampled_from([SVC, SVC, NuSVC, SVR, NuSVR, OneClassSVM]))
    parameters = {
        "kernel": draw(st.sampled_from(["linear", "rbf", "poly", "sigmoid"])),
        "gamma": draw(st.just("scale") | powers_of_ten(-3, 1)),
        "degree": draw(st.integers(1, 4)),
        "coef0": draw(st.sampled_from([0, 1, -1])),
        "C": draw(powers_of_ten(-4, 6)),
        "nu": draw(st.floats(0.02, 0.95)),
    }
    model = kind(**{name: value for name, value in parameters.items() if name in kind().get_params()})
    return model, X, labels if kind in (SVC, NuSVC) else y, weights, draw(st.sampled_from([np.array, sp.csr_matrix]))


def ending(model, X, y, weights, container):
    with warnings.catch_warnings(record=True) as caught:
        warnings.simplefilter("always")
        try:
            model.fit(container(X), y, weights)
        except ValueError as error:
            assert "largest feasible nu" in str(error) or "overflow" in str(error)
            return "refused"
    caught = [warning for warning in caught if "overlap too much" not in str(warning.message)]
    assert all(warning.category is ConvergenceWarning for warning in caught)
    assert np.isfinite(model.predict(container(X))).all()
    if any("no margin at any nu" in str(warning.message) for warning in caught):  # test_nu_margin.py judges that claim
        assert model.fit_status_
        return "no margin"
    if model.fit_status_:
        assert any("scaling" in str(warning.message) for warning in caught)
        return "stalled"
    assert model.kkt_.ok and not caught
    assert violation(model, X, y, weights) <= model.tol
    return "certified"


def test_every_fit_is_certified_or_says_why_not():
    well_posed, others = Counter(), Counter()

    @seed(0)
    @settings(max_examples=EXAMPLES, deadline=None, database=None, suppress_health_check=list(HealthCheck))
    @given(fits())
    def check(fit):
        model, X = fit[:2]
        easy = model.kernel in ("linear", "rbf") and getattr(model, "C", 1) * gram_of(model, X).max() <= WELL_POSED
        (well_posed if easy else others)[ending(*fit)] += 1

    check()
    print(f"\nlinear and RBF with C * max K <= {WELL_POSED:g}: {dict(well_posed)}\nothers: {dict(others)}")
    assert well_posed["stalled"] < 0.01 * well_posed["certified"]
    assert well_posed["no margin"] < 0.1 * well_posed["certified"]
