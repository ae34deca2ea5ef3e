"""solve_qp(): the general problem that SMO solves, for models that the package does not have."""

import math
from collections.abc import Callable
from dataclasses import dataclass, fields, replace
from typing import Any

import numpy as np

from fastsmo._checks.docstrings import shared_docs
from fastsmo._checks.inputs import as_floats, as_vector, integer, number
from fastsmo._checks.settings import Progress, Settings, make_settings
from fastsmo._checks.state import State, floats
from fastsmo._checks.stored import Stored
from fastsmo._checks.typing import Floats
from fastsmo._engine._batch import STATUSES
from fastsmo._engine._gram import Gram
from fastsmo._functions.quadratic import Quadratic, quadratic_of
from fastsmo._functions.stages import Answer, first_tol, search
from fastsmo._training.endings import UNBOUNDED, status_of, warn_if_short
from fastsmo._training.problems import Problems, whole
from fastsmo._training.progress import progress_bar

ROUNDING = 1e-14  # of the bounds' total size: how far delta may lie past their sum


@dataclass(frozen=True, eq=False)
class QPResult(Stored):
    """The result of `solve_qp`.

    Attributes
    ----------
    alpha : ndarray of shape (n,)
        The minimiser. It is feasible even if the search stopped short.
    b : float
        The equality's multiplier: (Qα + p)ᵢ + b yᵢ = 0 wherever αᵢ is between its bounds. For an SVM it is the
        intercept.
    objective : float
        ½αᵀQα + pᵀα. With a `KernelMatrix` it may take a pass over the support vectors, when it is first read.
    violation : float
        The float64 KKT violation, in the units of the gradient Qα + p. It is at most 0 at the exact optimum.
    converged : bool
        Whether the answer is proven optimal within `tol`.
    status : {"optimal", "max_iter", "max_time", "stopped", "stalled"}
        As for a `Fit`.
    n_iter : int
        The steps taken.

    Examples
    --------
    >>> from fastsmo import solve_qp
    >>> result = solve_qp([[2, 0], [0, 2]], [0, 0], [1, 1], 0, 1, delta=1)
    >>> result.alpha, result.objective
    (array([0.5, 0.5]), 0.5)
    """

    alpha: Floats
    b: float
    objective: float
    violation: float
    status: str
    n_iter: int

    _is_public = True
    _fitted_attributes = ("alpha", "b", "objective", "violation", "status", "n_iter")

    @property
    def converged(self) -> bool:
        """Whether the violation is proven to be at most tol, in the gradient's units."""
        return self.status == "optimal"

    def __getattribute__(self, name: str) -> Any:
        """The objective may be given as a function, which is called when it is first read."""
        value = super().__getattribute__(name)
        if name == "objective" and callable(value):
            value = vars(self)[name] = value()
        return value

    def _describe(self, *, sharing: bool = False) -> State:
        return {field.name: getattr(self, field.name) for field in fields(self)}

    def _restore(self, state: State) -> None:
        if state["status"] not in STATUSES:
            raise ValueError("a result of solve_qp needs a known status.")
        figures = (float(state[key]) for key in ("b", "objective", "violation"))
        alpha = floats(state, "alpha", (None,))
        n_iter = integer("n_iter", state["n_iter"], 0)
        self.__init__(alpha, *figures, state["status"], n_iter)  # type: ignore[misc]


@shared_docs
def solve_qp(
    Q: Any,
    p: Any,
    y: Any,
    lower: Any,
    upper: Any,
    *,
    delta: float = 0.0,
    tol: float = 1e-3,
    cache_size: float = 200,
    max_iter: int | None = None,
    max_time: float | None = None,
    n_jobs: int | None = None,
    alpha0: Any = None,
    callback: Callable[[Progress], Any] | None = None,
    verbose: bool = False,
    device: str = "cpu",
) -> QPResult:
    """Minimise ½αᵀQα + pᵀα, subject to yᵀα = delta and lower ≤ α ≤ upper: the problem behind every SVM.

    Parameters
    ----------
    Q : KernelMatrix, array-like or sparse matrix of shape (n, n), or callable
        A symmetric matrix, which may be singular. If it is indefinite, the answer is a KKT point but need not be the
        minimum. A function gets an array of up to 64 row numbers, on the caller's thread, and returns those rows. It
        may be asked for a row again, and must then give the same. Only a `KernelMatrix` uses `device`.
    p : array-like of shape (n,)
        The linear term.
    y : array-like of shape (n,)
        +1 or −1 for each variable.
    lower, upper : float or array-like of shape (n,)
        The bounds, which may be infinite or equal.
    delta : float, default=0.0
        The value of yᵀα.
    tol : float, default=0.001
        The largest KKT violation that counts as optimal. If the gradient's scale is under 1, it is multiplied by that.
        The scale is the spread of p·y. Where the constraints keep α from zero, it is that of Qα, if that is more.
    max_iter : int or None, default=None
        The most steps. None is no limit.
    max_time : float or None, default=None
        The most seconds of search. None is no limit.
    alpha0 : array-like of shape (n,), default=None
        A start. It is repaired if it is infeasible.
    {callback, cache_size, n_jobs, verbose, device}

    Returns
    -------
    QPResult

    Raises
    ------
    ValueError
        If the problem is infeasible or unbounded, or if a sparse Q or a function is not symmetric. A dense Q that is
        not is replaced by its symmetric part, with a warning.

    Notes
    -----
    A dense Q is copied once, unless all of y has one sign.

    A sparse Q stays sparse. From 200 variables, Clarabel's interior-point method finds the start, and SMO finishes and
    certifies it. `n_iter`, `max_iter` and `callback` see only SMO. If Q's factor is costly, or there is an `alpha0`,
    SMO goes first, for about as long as Clarabel would take. Past a factor of 512 MiB it works alone, which is slow if
    Q is badly conditioned.

    Examples
    --------
    The mix of two assets, with no short sales, that has the least variance:

    >>> from fastsmo import solve_qp
    >>> covariance = [[4e-4, 0], [0, 1e-4]]
    >>> solve_qp(covariance, [0, 0], [1, 1], 0, 1, delta=1).alpha.round(3)
    array([0.2, 0.8])
    """
    settings = make_settings(
        tol=tol,
        cache_size=cache_size,
        max_iter=max_iter,
        max_time=max_time,
        n_jobs=n_jobs,
        callback=callback,
        objective_sign=-1,
        device=device,
    )
    signs, problem = signed_problem(p, y, lower, upper, delta, alpha0)
    shown = replace(settings, tol=first_tol(problem, settings.tol)) if verbose else settings
    with quadratic_of(Q, signs, problem, settings) as quadratic, progress_bar(shown, verbose) as shown:
        result, answer = _minimise(quadratic, signs, replace(settings, tick=shown.tick))
    warn_if_short(answer.figures, answer.tol)
    return result


def signed_problem(p: Any, y: Any, lower: Any, upper: Any, delta: Any, alpha0: Any) -> tuple[Floats, Problems]:
    """y, and the problem in the variables β = yα, checked and known to be feasible."""
    p = as_floats("p", p)
    if p.ndim != 1 or not len(p):
        raise ValueError(f"p must be a 1D array with one value for each variable; its shape is {p.shape}.")
    count = len(p)
    delta = number("delta", delta)
    p = as_vector("p", p, count)
    signs = as_vector("y", y, count)
    if (np.abs(signs) != 1).any():
        raise ValueError(f"y must hold only +1 and -1, but it holds {signs[np.abs(signs) != 1][0]:g}.")
    lower, upper = _bounds("lower", lower, count), _bounds("upper", upper, count)
    for k in np.flatnonzero((lower > upper) | (lower == math.inf) | (upper == -math.inf))[:1]:
        raise ValueError(f"The problem is infeasible: variable {k} has lower={lower[k]:g} and upper={upper[k]:g}.")

    lower, upper = np.where(signs > 0, lower, -upper), np.where(signs > 0, upper, -lower)
    with np.errstate(over="ignore"):
        least, most = lower.sum(), upper.sum()
    if not least - (ROUNDING * np.abs(lower)).sum() <= delta <= most + (ROUNDING * np.abs(upper)).sum():
        raise ValueError(
            f"The problem is infeasible: the bounds keep y'alpha between {least + 0} and {most + 0}, but delta={delta}."
        )
    rows = np.arange(count)
    problem = Problems(whole(rows), rows, -p * signs, lower, upper, np.array([[delta]]))
    return signs, problem.starting_from(None if alpha0 is None else as_vector("alpha0", alpha0, count) * signs)


def _bounds(name: str, given: Any, count: int) -> Floats:
    bounds = as_floats(name, given)
    if bounds.shape not in ((), (count,)):
        raise ValueError(f"{name} must be one number, or one for each of the {count} variables; got {bounds.shape}.")
    if np.isnan(bounds).any():
        raise ValueError(f"{name} contains NaN. Use an infinite value where there is no bound.")
    return np.broadcast_to(bounds, count)


def minimise(gram: Gram, signs: Floats, problem: Problems, settings: Settings) -> tuple[QPResult, Answer]:
    """Solve what signed_problem made, where `gram` is Q·yyᵀ."""
    return _minimise(Quadratic(gram, problem), signs, settings)


def _minimise(quadratic: Quadratic, signs: Floats, settings: Settings) -> tuple[QPResult, Answer]:
    problem = replace(quadratic.problem, float64_support=quadratic.deferred is None)
    answer = search(quadratic.gram, problem, settings, quadratic.sparse)
    found = answer.figures[0]
    if found["status"] == UNBOUNDED:
        raise ValueError("The problem is unbounded: the objective falls without limit. Give it finite bounds.")
    if not np.isfinite([found["mass"], found["linear"]]).all() or found["violation"] == np.inf:
        raise ValueError("The solution overflowed: the problem is unbounded, or its numbers need scaling down.")
    if settings.tick is not None:
        settings.tick(1, found["violation"])

    alpha = np.roll(answer.beta, len(signs) // 2 if quadratic.swapped else 0) * signs + 0.0
    linear = float(found["linear"])
    objective: Any = float(found["quadratic"]) / 2 - linear
    if math.isnan(objective) and quadratic.deferred is not None:
        form = quadratic.deferred(alpha)
        objective = lambda: form() / 2 - linear  # noqa: E731
    result = QPResult(
        alpha=alpha,
        b=float(found["intercept"][0]),
        objective=objective,
        violation=float(found["violation"]),
        status=status_of(answer.figures),
        n_iter=int(found["steps"]),
    )
    return result, answer
