"""Pictures of a model, a fit and a search. They need matplotlib."""

from collections.abc import Iterable
from numbers import Real
from typing import TYPE_CHECKING, Any

import numpy as np
import scipy.sparse as sp

from fastsmo._checks.inputs import as_matrix
from fastsmo._checks.settings import Progress
from fastsmo._checks.threads import thread_count
from fastsmo._checks.typing import Floats
from fastsmo._engine._runtime import Team
from fastsmo._functions.solve import Fit
from fastsmo._kernels.kernels import Function
from fastsmo._model.model import Model
from fastsmo._model.pairs import class_pairs, pair_of_coefficient
from fastsmo._model.predictors import Hardware

if TYPE_CHECKING:
    from matplotlib.axes import Axes

__all__ = ["boundary", "convergence", "heatmap"]

_GRID = 300  # points along each side
_MOST_CLASSES = 20  # each pair of them has a value at every point of the grid
_INK = "0.15"


def _axes(ax: "Axes | None") -> "Axes":
    if ax is not None:
        return ax
    try:
        from matplotlib import pyplot
    except ImportError as error:
        raise ImportError("fastsmo.plot needs matplotlib: pip install matplotlib") from error
    return pyplot.subplots(layout="constrained")[1]


def boundary(model: Any, X: Any, y: Any = None, *, ax: "Axes | None" = None) -> "Axes":
    """Draw a two-feature model: its boundary (solid), its margins (dashed) and its support vectors.

    A free support vector lies on its margin and gets a ring. A bound one has α at its upper limit, for some pair of
    classes, and gets a square.

    Parameters
    ----------
    model : estimator or Fit
        A fitted kernel classifier, `OneClassSVM` or `SVCCV` of fastsmo's, or a result of `solve`.
    X : array-like of shape (n_samples, 2)
        The points to show.
    y : array-like of shape (n_samples,), default=None
        Their labels, which colour them.
    ax : matplotlib.axes.Axes, default=None
        Where to draw. None makes a new figure.

    Returns
    -------
    matplotlib.axes.Axes

    Examples
    --------
    >>> from sklearn.datasets import make_moons
    >>> import fastsmo
    >>> X, y = make_moons(100, noise=0.2, random_state=0)
    >>> ax = fastsmo.plot.boundary(fastsmo.SVC().fit(X, y), X, y)
    """
    model = getattr(model, "best_estimator_", model)
    core, classes = _drawable(model)
    names = getattr(X, "columns", None)
    X = _dense(as_matrix(X))
    vectors = _dense(as_matrix(core.vectors)[core.support] if isinstance(core.kernel, Function) else core.vectors)
    if X.shape[1] != 2 or vectors.shape[1] != 2:
        raise ValueError(f"boundary needs two features, but X has {X.shape[1]} and the model {vectors.shape[1]}.")
    if y is not None and np.size(y) != len(X):
        raise ValueError(f"y must have one label for each of the {len(X)} rows of X; it has {np.size(y)}.")

    ax = _axes(ax)
    hardware = Hardware(Team(thread_count(None)))
    handles = _draw_points(ax, X, None if y is None else np.ravel(y), classes)
    handles += _draw_regions(ax, core, np.vstack([X, vectors]), hardware)
    bound = _at_bound(model, core, vectors, hardware)
    for chosen, marker, size, kind in ((~bound, "o", 130, "free"), (bound, "s", 62, "bound")):
        style: dict[str, Any] = {
            "marker": marker,
            "s": size,
            "facecolors": "none",
            "linewidths": 1.6 if kind == "free" else 0.7,
        }
        label = f"{kind} support vectors ({np.count_nonzero(chosen)})"
        handles.append(
            ax.scatter(vectors[chosen, 0], vectors[chosen, 1], edgecolors=_INK, label=label, zorder=4, **style)
        )
    legend = ax.legend(handles, ["-"] * len(handles), fontsize="small", framealpha=0.9)
    for text, handle in zip(legend.get_texts(), handles, strict=True):
        text.set(text=handle.get_label(), parse_math=False)  # matplotlib would hide "_a" and typeset "$a$"
    if names is not None:
        ax.set_xlabel(str(names[0]), parse_math=False)
        ax.set_ylabel(str(names[1]), parse_math=False)
    return ax


def _dense(X: Any) -> Floats:
    if sp.issparse(X) and X.shape[1] != 2:
        raise ValueError(f"boundary needs two features, not {X.shape[1]}.")
    return X.toarray() if sp.issparse(X) else X


def _drawable(model: Any) -> tuple[Model, np.ndarray | None]:
    classes: np.ndarray | None
    if isinstance(model, Fit):
        classes = model.classes
    elif hasattr(model, "_record") and hasattr(model, "decision_function"):
        model._require_fitted()
        classes = getattr(model, "classes_", None)
    else:
        raise TypeError(
            "boundary takes a fitted fastsmo kernel classifier or OneClassSVM, or a result of solve; "
            f"got {type(model).__module__}.{type(model).__name__}."
        )
    if not (model._model.kernel.has_features or isinstance(model._model.kernel, Function)):
        raise ValueError("boundary cannot draw a precomputed kernel, whose values between the points are unknown.")
    if len(model._model.counts) > _MOST_CLASSES:
        raise ValueError(f"boundary draws at most {_MOST_CLASSES} classes; the model has {len(model._model.counts)}.")
    return model._model, classes


def _draw_points(ax: "Axes", X: Floats, y: np.ndarray | None, classes: np.ndarray | None) -> list[Any]:
    style: dict[str, Any] = {"s": 20, "linewidths": 0, "zorder": 3}
    if y is None:
        ax.scatter(X[:, 0], X[:, 1], color="0.45", **style)
        return []
    labels = [] if classes is None else classes.tolist()
    labels += [label for label in np.unique(y).tolist() if label not in labels]
    handles = [
        ax.scatter(X[y == label, 0], X[y == label, 1], color=f"C{k}", label=str(label), **style)
        for k, label in enumerate(labels)
    ]
    return handles if len(handles) <= 10 else []  # beyond that the colours repeat


def _draw_regions(ax: "Axes", model: Model, points: Floats, hardware: Hardware) -> list[Any]:
    from matplotlib.lines import Line2D

    low, high = points.min(axis=0), points.max(axis=0)
    padding = np.where(high > low, 0.08 * (high - low), 1.0)
    xs, ys = np.linspace(low - padding, high + padding, _GRID).T
    grid = np.stack(np.meshgrid(xs, ys), axis=-1).reshape(-1, 2)
    values = model.decision(grid, hardware).T.reshape(-1, _GRID, _GRID)
    n_classes = max(len(model.counts), 2)
    has_margins = len(model.counts) > 1

    def contour(field: Any, level: float, **style: Any) -> None:
        if field.count() and field.min() < level < field.max():
            ax.contour(xs, ys, field, [level], colors=_INK, zorder=2, **style)

    pairs = list(zip(*class_pairs(n_classes), strict=True))
    votes = np.zeros((n_classes, _GRID, _GRID), int)
    for (a, b), value in zip(pairs, values, strict=True):
        votes[a] += value > 0
        votes[b] += value <= 0
    winners, runners_up = np.argsort(-votes, axis=0, kind="stable")[:2]
    for c in range(n_classes if has_margins else 1):
        if (winners == c).any():
            ax.contourf(xs, ys, winners == c, [0.5, 1.5], colors=f"C{c}", alpha=0.1, zorder=1)
    for (a, b), value in zip(pairs, values, strict=True):
        # A pair's lines mean something only where those two classes lead the vote.
        field = np.ma.masked_where(
            (np.minimum(winners, runners_up) != a) | (np.maximum(winners, runners_up) != b), value
        )
        contour(field, 0, linewidths=1.6, linestyles="solid")
        for level in (-1, 1) if has_margins else ():
            contour(field, level, linewidths=0.9, linestyles="dashed")
    ax.set(xlim=(xs[0], xs[-1]), ylim=(ys[0], ys[-1]))
    margins = [Line2D([], [], color=_INK, linewidth=0.9, linestyle="dashed", label="margins")] if has_margins else []
    return [Line2D([], [], color=_INK, linewidth=1.6, label="boundary"), *margins]


def _at_bound(owner: Any, model: Model, vectors: Floats, hardware: Hardware) -> np.ndarray:
    """A model keeps no sample weights, and so no bounds. But only a bound vector can lie inside its margin."""
    if not len(vectors):
        return np.zeros(0, bool)
    n_classes = len(model.counts)
    alpha = np.abs(model.coef.T)
    own_class = np.arange(n_classes).repeat(model.counts)
    outputs = pair_of_coefficient(max(n_classes, 2))[own_class]
    values = np.take_along_axis(model.decision(vectors, hardware), outputs, axis=1) * np.sign(model.coef.T)

    report = owner.kkt if isinstance(owner, Fit) else owner.kkt_
    slack = 1e-3 if report is None else max(report.tol, report.violation)
    limit = np.full(len(alpha), np.nan)
    if n_classes > 1 and hasattr(owner, "nu"):  # ν-SVC's tolerance and bound are both divided by its margin
        slack *= max(alpha.max(), alpha.sum() / (owner.nu * owner.shape_fit_[0] * (n_classes - 1)))
    elif report is not None and not isinstance(owner, Fit):
        limit = owner._fitted_C * getattr(owner, "class_weight_", np.ones(1))[own_class]
    inside = (alpha > 0) & (values < (1 if n_classes > 1 else 0) - slack)
    # One that is on its margin, to within tol, is bound if its α is a limit that we know of.
    return (np.isin(alpha, alpha[inside]) | (alpha == limit[:, None])).any(axis=1)


def convergence(history: Iterable[Progress], *, tol: float | None = None, ax: "Axes | None" = None) -> "Axes":
    """Draw a fit's KKT violation, on a log scale, and its objective, on a second axis.

    Parameters
    ----------
    history : list
        What the fit's callback was given.
    tol : float, default=None
        A level of violation to mark.
    ax : matplotlib.axes.Axes, default=None
        Where to draw. None makes a new figure.

    Returns
    -------
    matplotlib.axes.Axes

    Examples
    --------
    >>> from sklearn.datasets import load_breast_cancer
    >>> import fastsmo
    >>> history = []
    >>> fit = fastsmo.solve(*load_breast_cancer(return_X_y=True), kernel="rbf", callback=history.append)
    >>> ax = fastsmo.plot.convergence(history, tol=1e-3)
    """
    rounds = list(history) if isinstance(history, Iterable) else []
    if not rounds:
        raise ValueError("history has no rounds. Make a list, and pass callback=history.append to solve.")
    steps, violations, objectives = np.array([(one.n_iter, one.violation, one.objective) for one in rounds]).T
    ax = _axes(ax)
    # An exact optimum's violation is 0 or less, which a log scale cannot show: it is drawn at rounding level.
    floor = np.finfo(float).eps * max(violations.max(), 1)
    ax.semilogy(steps, np.maximum(violations, floor), ".-", color="C0", label="violation")
    if tol is not None:
        ax.axhline(tol, color="C0", linestyle="dotted")
        ax.text(0.5, tol, f"tol = {tol:g}", color="C0", ha="center", va="bottom", transform=ax.get_yaxis_transform())
    twin: Any = ax.twinx()
    twin.plot(steps, objectives, ".-", color="C1", label="objective")
    ax.set_xlabel("steps")
    ax.set_ylabel("KKT violation", color="C0")
    twin.set_ylabel("objective", color="C1")
    return ax


def heatmap(search: Any, *, metric: str | None = None, ax: "Axes | None" = None) -> "Axes":
    """Draw a search's mean held-out score over its two parameters, with a frame round the best.

    Parameters
    ----------
    search : estimator
        A fitted `SVCCV`, `GridSearchCV` or any other search over two parameters.
    metric : str, default=None
        Which score to show, if the search had several. None shows the one that it refitted by.
    ax : matplotlib.axes.Axes, default=None
        Where to draw. None makes a new figure.

    Returns
    -------
    matplotlib.axes.Axes

    Examples
    --------
    >>> from sklearn.datasets import load_iris
    >>> import fastsmo
    >>> ax = fastsmo.plot.heatmap(fastsmo.SVCCV().fit(*load_iris(return_X_y=True)))
    """
    if not hasattr(search, "cv_results_"):
        raise ValueError("heatmap needs a fitted SVCCV, GridSearchCV or other search.")
    results = search.cv_results_
    metrics = [name.removeprefix("mean_test_") for name in results if name.startswith("mean_test_")]
    metric = metric or (metrics[0] if len(metrics) == 1 else search.refit)
    if metric not in metrics:
        raise ValueError(f"metric must be one of the search's: {', '.join(metrics)}.")
    names = _two_parameters(results["params"])
    (rows, down), (columns, across) = (_side([point.get(name, "") for point in results["params"]]) for name in names)
    scores = np.full((len(rows), len(columns)), np.nan)
    scores[down, across] = results[f"mean_test_{metric}"]

    ax = _axes(ax)
    from matplotlib.patches import Rectangle

    image = ax.imshow(scores, origin="lower", aspect="auto", cmap="viridis")
    name = search.scoring if isinstance(search.scoring, str) else metric
    name = "accuracy" if search.scoring is None and hasattr(search, "classes_") else name
    ax.figure.colorbar(image, ax=ax).set_label(f"mean held-out {name}", parse_math=False)
    ax.set_yticks(range(len(rows)), [_label(value, 4) for value in rows], parse_math=False)
    ax.set_xticks(range(len(columns)), [_label(value, 3) for value in columns], parse_math=False)
    ax.set_ylabel(names[0], parse_math=False)
    ax.set_xlabel(names[1], parse_math=False)
    if len(columns) > 7:
        ax.tick_params(axis="x", labelrotation=90)
    if len(columns) <= 10 and len(rows) <= 16:  # otherwise the figures would overlap
        for (row, column), score in np.ma.ndenumerate(np.ma.masked_invalid(scores)):
            colour = "white" if np.less(image.norm(score), 0.6) else "black"
            ax.text(column, row, f"{score:.3f}", ha="center", va="center", color=colour, fontsize="x-small")
    if hasattr(search, "best_index_"):
        corner = across[search.best_index_] - 0.5, down[search.best_index_] - 0.5
        ax.add_patch(Rectangle(corner, 1, 1, fill=False, edgecolor="red", linewidth=2, clip_on=False, zorder=3))
    return ax


def _two_parameters(points: list[dict[str, Any]]) -> list[str]:
    """Their names, with "" for one that is lacking. Those that never vary count only if there is room."""
    names = list(dict.fromkeys(name for point in points for name in point))
    varied = [name for name in names if len({repr(point.get(name)) for point in points}) > 1]
    if len(varied) > 2:
        raise ValueError(f"heatmap draws two parameters, but this search varies {', '.join(varied)}.")
    return [*(names if len(names) <= 2 else varied), "", ""][:2]


def _side(values: list[Any]) -> tuple[list[Any], list[int]]:
    """The distinct values, numbers first, and each candidate's index among them."""
    keys = [(False, float(value)) if isinstance(value, Real) else (True, str(value)) for value in values]
    distinct = sorted(set(keys))
    return [value for _, value in distinct], [distinct.index(key) for key in keys]


def _label(value: Any, digits: int) -> str:
    return value if isinstance(value, str) else f"{value:.{digits}g}"
