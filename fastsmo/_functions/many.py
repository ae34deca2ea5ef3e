"""solve_many(): many two-class SVMs on one X, with the kernel work shared."""

from collections.abc import Callable
from numbers import Real
from typing import Any

import numpy as np

from fastsmo._checks.columns import column_names
from fastsmo._checks.docstrings import shared_docs
from fastsmo._checks.inputs import as_vector, as_weights, cost, count_rows, encode_two_labels, on_host
from fastsmo._checks.settings import Progress, make_settings
from fastsmo._functions.solve import Fit, make_fit
from fastsmo._kernels.data import prepare
from fastsmo._kernels.kernels import as_samples, resolve_kernel
from fastsmo._training.endings import warn_if_short
from fastsmo._training.folds import Folds
from fastsmo._training.formulations import CSvc
from fastsmo._training.outputs import train_outputs
from fastsmo._training.progress import fit_counter


@shared_docs
def solve_many(
    X: Any,
    ys: Any,
    *,
    C: Any = 1.0,
    kernel: str | Callable[[Any, Any], Any] = "linear",
    gamma: str | float = "scale",
    degree: int = 3,
    coef0: float = 0.0,
    sample_weight: Any = None,
    tol: float = 1e-3,
    cache_size: float = 200,
    max_iter: int | None = None,
    max_time: float | None = None,
    n_jobs: int | None = None,
    alpha0: Any = None,
    callback: Callable[[Progress], Any] | None = None,
    verbose: bool = False,
    device: str = "cpu",
) -> list[Fit]:
    """Train several two-class SVMs on the rows of one X, and certify each.

    They share their kernel work, and keep each support vector once, in memory and in a pickle of the list. `max_iter`,
    `max_time` and `cache_size` apply to each problem by itself. With a `callback` the problems run one after another,
    and a true result stops the one in hand. An error names its problem.

    Parameters
    ----------
    {X}
    ys : array-like of shape (n_samples,) or (n_problems, n_samples)
        Two labels: one set for all the problems, or one for each.
    C : float or array-like of shape (n_problems,), default=1.0
        The cost of an error.
    sample_weight : array-like of shape (n_samples,) or (n_problems, n_samples), default=None
        Multiplies each row's cost. Weights of 0 make folds.
    alpha0 : array-like of shape (n_samples,) or (n_problems, n_samples), default=None
        Dual variables to start from.
    {kernel parameters}
    {callback}
    {search parameters}

    Returns
    -------
    list of Fit

    Examples
    --------
    >>> from sklearn.datasets import load_digits
    >>> import fastsmo
    >>> X, y = load_digits(return_X_y=True)
    >>> fits = fastsmo.solve_many(X, [y == digit for digit in range(10)], kernel="rbf")
    >>> len(fits), all(fit.converged for fit in fits)
    (10, True)
    """
    settings = make_settings(
        tol=tol,
        cache_size=cache_size,
        max_iter=max_iter,
        max_time=max_time,
        n_jobs=n_jobs,
        callback=callback,
        device=device,
    )
    names = None if callable(kernel) else column_names(X)
    X = as_samples(X, kernel, finite=False)
    n_rows = count_rows(X)
    given = {
        "ys": _each("ys", ys, 1, lambda y: encode_two_labels(y, n_rows)),
        "C": _each("C", C, 0, cost),
        "sample_weight": _each("sample_weight", sample_weight, 1, lambda weights: as_weights(weights, n_rows)),
        "alpha0": _each(
            "alpha0", alpha0, 1, lambda alpha: None if alpha is None else as_vector("alpha0", alpha, n_rows)
        ),
    }
    counts = {name: len(values) for name, values in given.items() if len(values) != 1}
    if len(set(counts.values())) > 1:
        raise ValueError(f"Each argument must give one value, or one for each problem; their counts are {counts}.")
    n_fits = max(counts.values(), default=1)
    if not n_fits:
        return []
    encoded, Cs, weights, alphas = (values * (n_fits // len(values)) for values in given.values())

    labels = np.concatenate([labels for _, labels in encoded])
    start = None
    if any(alpha is not None for alpha in alphas):
        start = (np.concatenate([np.zeros(n_rows) if alpha is None else alpha for alpha in alphas]) * (1 - 2 * labels))[
            None
        ]
    starts = n_rows * np.arange(n_fits + 1)
    rows = np.tile(np.arange(n_rows), n_fits)
    folds = Folds(starts, rows, np.concatenate(weights), labels, 2, np.array(Cs)[:, None], start=start)
    resolved = resolve_kernel(X, kernel, gamma, degree, coef0, settings.team())
    with prepare(X, resolved, settings) as data, fit_counter(n_fits, verbose) as count:
        trained = [one for one, _ in train_outputs(data, CSvc(), folds, settings, count, "problem")]
    warn_if_short(np.concatenate([one.figures for one in trained]), settings.tol, "problems")
    return [
        make_fit(one, classes, n_rows, n_jobs, settings.device, names)
        for one, (classes, _) in zip(trained, encoded, strict=True)
    ]


def _each(name: str, given: Any, own_dimensions: int, check: Callable[[Any], Any]) -> list[Any]:
    """The checked value for each problem, or a list of one if they all share it."""
    given = on_host(given)
    if given is None or isinstance(given, (Real, str)):
        return [check(given)]
    if not isinstance(given, (list, tuple)):
        given = np.asarray(given.toarray() if hasattr(given, "toarray") else given)
        if given.ndim <= own_dimensions:
            return [check(given if given.ndim else given.item())]
    elif own_dimensions and len(given) and all(item is not None and np.ndim(item) == 0 for item in given):
        return [check(given)]
    values = []
    for k, value in enumerate(given):
        try:
            values.append(check(value))
        except ValueError as error:
            raise ValueError(f"{name}[{k}], for problem {k}: {error}") from None
    return values
