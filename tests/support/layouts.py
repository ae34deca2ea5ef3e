"""Generated data for each of the engine's layouts."""

import numpy as np
import scipy.sparse as sp
from reference import blobs


def sparse_rows(n, width, entries, classes=2, seed=0):
    """Like text: a few columns are common, and most are rare."""
    rng = np.random.default_rng(seed)
    columns = (width * rng.random(n * entries) ** 3).astype(int)
    X = sp.csr_matrix((rng.random(n * entries), (np.arange(n).repeat(entries), columns)), shape=(n, width))
    scores = X @ rng.normal(size=(width, classes)) + rng.normal(size=(n, classes))
    return X, (scores - scores.mean(axis=0)).argmax(axis=1)


LAYOUTS = {
    "narrow dense": lambda n, classes=2: blobs(n, 5, classes),
    "wide dense": lambda n, classes=2: blobs(n, 150, classes),
    "narrow sparse": lambda n, classes=2: sparse_rows(n, 120, 10, classes),
    "wide sparse": lambda n, classes=2: sparse_rows(n, 700, 25, classes),
}
