"""Every model at sizes on either side of a vector, a panel and a pack. `make sanitize` watches the buffers."""

import numpy as np
import pytest
import scipy.sparse as sp
from reference import blobs, gram, violation

from fastsmo import SVC, SVR, NuSVC, NuSVR, OneClassSVM

SHAPES = [(2, 1), (3, 2), (17, 129), (31, 3), (33, 3), (65, 3), (80, 4), (128, 3), (257, 3), (513, 3)]


@pytest.mark.filterwarnings("ignore:The classes overlap")
@pytest.mark.parametrize("form", ["dense", "sparse", "linear", "precomputed"])
@pytest.mark.parametrize("estimator", [SVC, NuSVC, SVR, NuSVR, OneClassSVM])
def test_fit_is_optimal(estimator, form):
    for rows, features in SHAPES:
        X, y = blobs(rows, features)
        model = estimator(kernel="rbf" if form in ("dense", "sparse") else form)
        X = {"sparse": sp.csr_matrix, "precomputed": gram}.get(form, np.asarray)(X)
        for weights in (None, (np.arange(rows) + 1) % 5):
            assert violation(model.fit(X, y, weights), X, y, weights) <= model.tol, (rows, features)
