"""Draws the sweep's problems. Each comes from its seed alone, so any one can be run again by itself."""

from dataclasses import dataclass
from importlib.util import find_spec

import numpy as np
import scipy.sparse as sp

MODELS = {
    "SVC": 0.22,
    "NuSVC": 0.11,
    "SVR": 0.13,
    "NuSVR": 0.11,
    "OneClassSVM": 0.08,
    "LinearSVC": 0.17,
    "LinearSVR": 0.11,
    "solve_qp": 0.07,
}
KERNELS = {
    "linear": 0.24,
    "rbf": 0.24,
    "poly": 0.12,
    "precomputed": 0.1,
    "sigmoid": 0.05,
    "laplacian": 0.05,
    "chi2": 0.05,
    "intersection": 0.05,
    "tanimoto": 0.05,
    "cosine": 0.05,
}
# Least and most rows. The search is in float32 past 64, shrinks past 256, and may use Newton's method past 1,500.
SIZES = {(4, 64): 0.8, (65, 200): 0.18, (260, 600): 0.018, (1500, 3000): 0.002}
HAS_TORCH = find_spec("torch") is not None


@dataclass
class Problem:
    model: str
    route: str  # "cold", "warm", "alpha0", "many", "path", "batch" or "shared"
    layout: str
    X: np.ndarray  # the values that the fit sees, in float64; the matrix itself if it is precomputed
    y: np.ndarray  # indices of classes, or a regression's targets
    weights: np.ndarray
    C: float
    kernel: dict  # these three are keywords
    loss: dict
    solver: dict
    random: np.random.Generator  # for what the route draws

    def stored(self):
        """X as the fit is given it."""
        X = self.X.astype(np.float32) if "32" in self.layout else self.X
        return sp.csr_matrix(X) if "csr" in self.layout else X

    def __str__(self):
        settings = {"C": self.C} | self.kernel | self.loss | self.solver
        shown = " ".join(
            f"{key}={value:{'.3g' if isinstance(value, float) else ''}}" for key, value in settings.items()
        )
        return f"{self.model} {self.route} {self.layout} {self.X.shape} max|X|={abs(self.X).max():.2g} {shown}"


def pick(random, chances):
    """The last key takes whatever chance is left."""
    return list(chances)[np.searchsorted(np.cumsum(list(chances.values()))[:-1], random.random())]


def power(random, low, high):
    return float(10 ** random.uniform(low, high))


def raw_columns(random, X):
    """As in a table of amounts, dates and flags: sizes up to twelve orders of magnitude apart, some with an offset."""
    width = X.shape[1]
    chosen = random.random(width) < random.choice([1 / width, 0.3, 1])
    chosen[random.integers(width)] = True
    offsets = random.choice([0, 0, 3, 200], width)
    return np.where(chosen, (X + offsets) * 10 ** random.uniform(-3, 9, width) / (1 + offsets), X)


def draw_targets(random, score):
    """A regression's targets, and their unit: ordinary, tiny or huge, and now and then with an offset or outliers."""
    unit = power(random, *pick(random, {(0, 0): 0.5, (-2, 3): 0.2, (-12, -2): 0.2, (3, 12): 0.1}))
    y = score + random.choice([0, 0, 0, 1e4])
    if random.random() < 0.05:
        y[random.random(len(y)) < 0.05] = power(random, 2, 8)
    return y * unit, unit


def draw_rows(random, n, raw):
    """Rows in their own units, and the hidden score that their targets follow."""
    width = pick(random, {(1, 4): 0.5, (5, 20): 0.44, (100, 200): 0.06 * (n <= 300), (2, 8): 0})
    X = random.normal(size=(n, random.integers(width[0], width[1] + 1)))
    if random.random() < 0.15:
        X = X.round()
    if random.random() < 0.25:
        X *= random.random(X.shape) < random.uniform(0.05, 0.6)
    if random.random() < 0.2:  # equal rows, or nearly equal ones
        X = X[random.integers(0, n // 2 + 1, n)] * (1 + random.choice([0, 0, 1e-12, 1e-7]) * random.normal(size=(n, 1)))
    score = X[:, 0] + random.choice([0, 0.1, 1, 1]) * random.normal(size=n)
    if raw:
        return raw_columns(random, X), score
    if random.random() < 0.25:
        X *= 10 ** random.uniform(-3, 4, random.choice([1, X.shape[1]]))
    if random.random() < 0.2:
        X[:, : random.choice([1, X.shape[1]])] += power(random, 0, 9.3)
    return X, score


def draw_kernel(random, name, X):
    """gamma is on the scale that the kernel sees, or far under it, where K is nearly constant."""
    spread = X.var(axis=0).sum() if name == "rbf" else abs(X - X[0]).sum(axis=1).mean()
    if name in ("poly", "sigmoid"):
        spread = (X * X).sum(axis=1).mean()
    gamma = power(random, *pick(random, {(-1, 1): 0.7, (-7, -1): 0.2, (1, 3): 0.1})) / (spread or 1)
    degree = int(random.integers(1, 6))
    coef0 = float(random.choice([0, 1, 1, -0.5]))
    return {"kernel": name, "gamma": gamma, "degree": degree, "coef0": coef0}


def draw_matrix(random, X):
    """An RBF or linear matrix. Rounding leaves it a little indefinite, and now and then it is clearly so."""
    X = X - X.mean(axis=0)
    K = X @ X.T
    if random.random() < 0.7:
        distances = (K.diagonal() + K.diagonal()[:, None] - 2 * K).clip(0)
        K = np.exp(-power(random, -7, 1) * distances / (distances.mean() or 1))
    if random.random() < 0.1:
        K = K + 0.05 * abs(K).max() * random.normal(size=K.shape)
    return (K + K.T) / 2


def draw_weights(random, n):
    kind = pick(random, {"equal": 0.6, "counts": 0.15, "mild": 0.15, "wild": 0.1})
    if kind == "counts":
        return random.integers(0, 4, n).astype(float)
    return 10 ** (random.uniform(-1, 1, n) * {"equal": 0, "mild": 0.5, "wild": 4}[kind])


def draw(seed):
    random = np.random.default_rng(seed)
    model, (least, most) = pick(random, MODELS), pick(random, SIZES)
    n = int(random.integers(least, most + 1))
    linear = model.startswith("Linear")
    name = "linear" if linear else "precomputed" if model == "solve_qp" else pick(random, KERNELS)
    raw = random.random() < (0.35 if name == "linear" else 0.08)
    X, y = draw_rows(random, n, raw)
    weights = draw_weights(random, n)
    layout = pick(random, {"dense": 0.55, "dense32": 0.15, "csr": 0.25, "csr32": 0.05})
    if name == "precomputed":
        X = draw_matrix(random, X)
        layout = layout if model == "solve_qp" else layout.replace("csr", "dense")
    X = abs(X) if name in ("chi2", "intersection") else X
    X = X.astype(np.float32).astype(float) if "32" in layout else X

    n_classes = 3 if model.endswith("SVC") and n > 8 and random.random() < (0.45 if linear else 0.15) else 2
    n_classes += 2 * (linear and n_classes == 3 and n > 30 and random.random() < 0.3)
    unit = 1.0
    spread = y.std()
    if model.endswith("SVR"):
        y, unit = draw_targets(random, y)
    else:  # classes of uneven size, with a row of some weight in each
        ranks = y.argsort(kind="stable").argsort()
        y = np.searchsorted(np.arange(1, n_classes) * n / n_classes * random.uniform(0.4, 1), ranks, side="right")
    for row in np.unique(y, return_index=True)[1][:n_classes]:
        weights[row] = weights[row] or 1

    C = power(random, *pick(random, {(-3, 3): 0.5, (3, 9): 0.25, (9, 13): 0.15, (13, 19): 0.1}))
    if raw and random.random() < 0.6:  # such tables mostly meet an ordinary C
        C = power(random, -2, 2)
    if random.random() < 0.6:
        C *= unit
    if model in ("SVC", "SVR", "solve_qp") and random.random() < 0.08:
        C = np.inf
    loss = {}
    if model in ("NuSVC", "NuSVR", "OneClassSVM"):
        totals = np.bincount(y, weights) if model == "NuSVC" else np.ones(1)
        share = pick(random, {random.uniform(0.05, 1): 0.85, power(random, -5, -1): 0.12, 1.0: 0.03})
        loss["nu"] = share * float(2 * totals.min() / (totals.min() + totals.max()))
        C = C if model == "NuSVR" else 1.0
    elif model.endswith("SVR"):
        loss["epsilon"] = float(random.choice([0, 0.01, 0.1, 1]) * spread * unit)
    if linear:
        C = 2.0 ** round(np.log2(C))  # the model keeps its duals divided by C, which must lose no digits
        loss["loss"] = str(random.choice(["", "squared_"])) + (
            "hinge" if model == "LinearSVC" else "epsilon_insensitive"
        )
        loss |= {"fit_intercept": bool(random.random() < 0.8), "intercept_scaling": float(random.choice([1, 1, 64]))}
    if model == "LinearSVC":
        variant = pick(random, {"l1": 0.25, "crammer_singer": 0.2, "plain": 0})
        if variant == "l1":
            loss |= {"penalty": "l1", "loss": "squared_hinge"}
        elif variant == "crammer_singer":
            loss |= {"multi_class": "crammer_singer", "loss": "hinge"}

    solver = {"tol": 1e-3 if random.random() < 0.5 else power(random, -12, -2)}
    if not linear:
        solver["cache_size"] = pick(random, {200.0: 0.7, 1e-6: 0.1, 5e-6 * n * n: 0.1, 1e-6 * n * n: 0.1})
    if not linear and name != "precomputed" and random.random() < 0.01 and HAS_TORCH:
        solver["device"] = "torch:cpu"
    elif not linear and name not in ("precomputed", "linear") and n > 130 and n % 3 == 0:
        solver["device"] = "dask"  # sweep_device.py stands in for the cluster
    routes = {"SVC": {"warm": 0.15, "alpha0": 0.1, "many": 0.05, "path": 0.12}, "solve_qp": {"alpha0": 0.4}}
    route = pick(random, routes.get(model, {"warm": 0.2, "path": 0 if linear else 0.1}) | {"cold": 0})
    if n > 600 and route in ("many", "path") or (np.inf == C and route == "path"):
        route = "cold"
    if route == "cold" and not linear and model != "solve_qp" and n % 5 == 0:
        route = "shared"
    if route == "path" and name not in ("precomputed", "linear") and n > 64 and n % 2 == 0:
        route = "batch"
    y = y.clip(0, 1) if route in ("alpha0", "many") else y
    return Problem(model, route, layout, X, y, weights, C, draw_kernel(random, name, X), loss, solver, random)
