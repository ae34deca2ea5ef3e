"""What the pictures show, read back from their artists."""

import sys

import numpy as np
import pandas as pd
import pytest
import scipy.sparse as sp
from libsvm_tools import sample
from matplotlib.contour import ContourSet
from matplotlib.figure import Figure
from sklearn import svm

import fastsmo
from fastsmo import plot

X, y = sample(rows=50, width=2)
WEIGHTS = np.random.default_rng(0).uniform(0.5, 2, 50)


@pytest.fixture
def ax():
    return Figure().subplots()


def marked(ax, kind):
    (points,) = [one for one in ax.collections if one.get_label().startswith(kind)]
    return sorted(map(tuple, np.asarray(points.get_offsets())))


def rows(points):
    return sorted(map(tuple, points))


def test_the_lines_lie_on_the_boundary_and_the_margins(ax):
    assert plot.boundary(fastsmo.SVC(C=5).fit(X, y), X, y, ax=ax) is ax
    lines = [one for one in ax.collections if isinstance(one, ContourSet) and not one.filled]
    assert sorted(line.levels[0] for line in lines) == [-1, 0, 1]
    reference = svm.SVC(C=5).fit(X, y)
    for line in lines:
        values = reference.decision_function(np.vstack(line.allsegs[0]))
        np.testing.assert_allclose(values, -line.levels[0], atol=0.01)


@pytest.mark.parametrize(
    ("make", "bounds"),
    [
        (lambda: fastsmo.SVC(C=2).fit(sp.csr_matrix(X), y), 2),
        (lambda: fastsmo.SVC(C=1e-4).fit(X, y), 1e-4),
        (lambda: fastsmo.SVC(C=np.inf, gamma=9).fit(X, y), np.inf),
        (lambda: fastsmo.SVC(class_weight={1: 3}).fit(X, y, WEIGHTS), WEIGHTS * np.where(y == 1, 3, 1)),
        (lambda: fastsmo.SVC(kernel=np.inner).fit(X, y), 1),
        (lambda: fastsmo.SVC().fit(X, np.arange(50) % 3), 1),
        (lambda: fastsmo.OneClassSVM(nu=0.3).fit(X), 1),
        (lambda: fastsmo.NuSVC(nu=0.6).fit(X, y), "largest"),
        (lambda: fastsmo.solve(X, y, C=3, sample_weight=WEIGHTS), 3 * WEIGHTS),
    ],
)
def test_free_and_bound_vectors_are_told_apart(make, bounds, ax):
    model = make()
    if isinstance(model, fastsmo.Fit):
        alpha = model.alpha
    else:
        alpha = np.zeros(50)
        alpha[model.support_] = np.abs(sp.csr_matrix(model.dual_coef_).toarray()).max(axis=0)
    bound = np.isclose(alpha, alpha.max() if isinstance(bounds, str) else bounds, rtol=1e-12, atol=0)
    plot.boundary(model, X, ax=ax)
    assert marked(ax, "bound") == rows(X[bound])
    assert marked(ax, "free") == rows(X[(alpha > 0) & ~bound])


def test_labels_and_column_names_stay_text(ax):
    table, labels = pd.DataFrame(X, columns=[r"$\cost$", "b"]), np.where(y > 0, r"$\high$", "_low")
    plot.boundary(fastsmo.SVC().fit(table, labels), table, labels, ax=ax)
    ax.figure.draw_without_rendering()  # which fails on text that is taken for mathematics
    assert [text.get_text() for text in ax.get_legend().get_texts()[:2]] == [r"$\high$", "_low"]
    assert ax.get_xlabel() == r"$\cost$"


def test_convergence_shows_each_round(ax):
    history = []
    fastsmo.solve(*sample(rows=1500), kernel="rbf", callback=history.append)
    assert plot.convergence(history, tol=1e-3, ax=ax) is ax
    assert len(history) > 1 and ax.get_yscale() == "log"
    assert ax.lines[0].get_xydata().tolist() == [[one.n_iter, one.violation] for one in history]
    assert ax.figure.axes[1].lines[0].get_ydata().tolist() == [one.objective for one in history]


def test_the_heat_map_has_each_score_in_its_cell(ax):
    search = fastsmo.SVCCV(Cs=[10, 0.1, 1], gammas=["scale", 5, 0.01], cv=2).fit(X, y)
    assert plot.heatmap(search, ax=ax) is ax
    Cs, gammas = [0.1, 1, 10], [0.01, 5, "scale"]
    assert [text.get_text() for text in ax.get_yticklabels() + ax.get_xticklabels()] == list(map(str, Cs + gammas))
    for point, score in zip(search.cv_results_["params"], search.cv_results_["mean_test_score"], strict=True):
        assert ax.images[0].get_array()[Cs.index(point["C"]), gammas.index(point["gamma"])] == score
    best = search.best_params_
    assert tuple(ax.patches[0].get_center()) == (gammas.index(best["gamma"]), Cs.index(best["C"]))


def test_a_heat_map_of_one_metric_among_several_and_no_gamma(ax):
    search = fastsmo.SVCCV(Cs=[0.01, 1], kernel="linear", cv=2, scoring=["f1", "accuracy"], refit=False).fit(X, y)
    with pytest.raises(ValueError, match="metric must be one of"):
        plot.heatmap(search, ax=ax)
    plot.heatmap(search, metric="f1", ax=ax)
    assert ax.images[0].get_array()[:, 0].tolist() == search.cv_results_["mean_test_f1"].tolist()


@pytest.mark.parametrize(
    ("draw", "error", "cause"),
    [
        (lambda: plot.boundary(fastsmo.SVC().fit(*sample()), X), ValueError, "two features"),
        (lambda: plot.boundary(fastsmo.SVC().fit(X, y), X, y[1:]), ValueError, "one label for each"),
        (lambda: plot.boundary(fastsmo.SVC(kernel="precomputed").fit(X @ X.T, y), X), ValueError, "precomputed"),
        (lambda: plot.boundary(fastsmo.SVR().fit(X, y), X), TypeError, "classifier"),
        (lambda: plot.boundary(fastsmo.SVC(), X), ValueError, "not fitted"),
        (lambda: plot.convergence([]), ValueError, "callback=history.append"),
        (lambda: plot.heatmap(fastsmo.SVCCV()), ValueError, "fitted SVCCV"),
        (lambda: plot.boundary(fastsmo.solve(X, y), X), ImportError, "pip install matplotlib"),
    ],
)
def test_what_cannot_be_drawn_is_refused_before_matplotlib_is_needed(draw, error, cause, monkeypatch):
    monkeypatch.setitem(sys.modules, "matplotlib", None)
    with pytest.raises(error, match=cause):
        draw()
