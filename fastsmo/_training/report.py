"""The certificate that every fit carries."""

from collections.abc import Callable, Sequence
from typing import Any

import numpy as np

from fastsmo._checks.inputs import number
from fastsmo._checks.state import State, array
from fastsmo._checks.stored import PICKLING_MODULE, VERSION, require_readable
from fastsmo._checks.typing import Figures, Floats
from fastsmo._model.pairs import class_pairs
from fastsmo._training.endings import OPTIMAL

CONDITIONS = ("violation", "stationarity", "primal_feasibility", "dual_feasibility", "complementary_slackness")
OBJECTIVES = ("primal_objective", "dual_objective", "duality_gap")

Columns = dict[str, np.ndarray]  # one value for each problem


class KKTReport:
    """The certificate: how near a solution is to optimal, in float64. Fits, `audit` and `check_kkt` make these.

    Let Fᵢ = yᵢ − Σⱼ αⱼyⱼKᵢⱼ. Let m be the largest F among the rows whose αy can rise, and M the smallest among those
    whose αy can fall. With over two classes, the figures are those of the worst pair.

    Attributes
    ----------
    ok : bool
        Whether the solution is feasible, m − M ≤ `tol`, and m − `tol` ≤ b ≤ M + `tol`, with rounding allowed for.
    tol : float
        The tolerance that `ok` refers to, after any scaling to small units.
    violation : float
        m − M, as in LIBSVM. It is at most 0 at the exact optimum, and NaN if `max_time` left no time to find it.
    stationarity : float
        The size of Σαy or, if w was given or is held, of the largest entry of w − Σαyx, whichever is larger.
    primal_feasibility : float
        How far inside the margin a row lies whose α is below its bound.
    dual_feasibility : float
        How far any α lies outside its bounds.
    complementary_slackness : float
        How far outside the margin a row lies whose α is positive.
    primal_objective, dual_objective : float
        The optimum lies between them.
    duality_gap : float
        Their difference.
    pairs : dict
        With over two classes, each pair of labels' own report. `LinearSVC` sets each class against the rest, so its
        keys are ``(label, None)``.

    Examples
    --------
    >>> from sklearn.datasets import load_iris
    >>> from fastsmo import SVC
    >>> report = SVC().fit(*load_iris(return_X_y=True)).kkt_
    >>> report.ok, report.pairs[1, 2].violation <= report.tol
    (True, True)
    """

    def __init__(
        self,
        tol: float,
        conditions: Columns,
        objectives: Columns | Callable[[], Columns],
        classes: Sequence[Any] | np.ndarray | None = None,
        against_rest: bool = False,
    ) -> None:
        """For the package's own use. The objectives can cost a pass over K, so they may come on demand."""
        self.tol = tol
        self._conditions = conditions
        self._objectives = objectives
        self._classes = classes if classes is not None and len(classes) > 2 else None
        self._against_rest = against_rest
        ok = conditions["ok"]
        self.ok = int(np.count_nonzero(ok)) == len(ok)
        self._worst = int(
            (conditions["violation"] if self.ok else np.where(ok, -np.inf, conditions["violation"])).argmax()
        )
        self.violation = float(conditions["violation"][self._worst])
        self.stationarity = float(conditions["stationarity"][self._worst])
        self.primal_feasibility = float(conditions["primal_feasibility"][self._worst])
        self.dual_feasibility = float(conditions["dual_feasibility"][self._worst])
        self.complementary_slackness = float(conditions["complementary_slackness"][self._worst])

    @property
    def primal_objective(self) -> float:
        return float(self._columns()["primal_objective"][self._worst])

    @property
    def dual_objective(self) -> float:
        return float(self._columns()["dual_objective"][self._worst])

    @property
    def duality_gap(self) -> float:
        return float(self._columns()["duality_gap"][self._worst])

    @property
    def pairs(self) -> dict[tuple[Any, Any], "KKTReport"]:
        """Each pair of labels' own report. Empty unless there are more than two classes.

        LinearSVC sets each class against the rest, so its pairs are (label, None).
        """
        if self._classes is None:
            return {}
        columns = self._columns()
        return {
            pair: from_columns(self.tol, {name: values[[k]] for name, values in columns.items()})
            for k, pair in enumerate(self._label_pairs())
        }

    def _label_pairs(self) -> list[tuple[Any, Any]]:
        labels = np.asarray(self._classes).tolist()
        if self._against_rest:
            return [(label, None) for label in labels]
        return [(labels[a], labels[b]) for a, b in zip(*class_pairs(len(labels)), strict=True)]

    def _columns(self) -> Columns:
        """Everything: "ok", CONDITIONS and OBJECTIVES."""
        objectives = self._objectives
        if callable(objectives):
            self._objectives = objectives = objectives()
        return self._conditions | objectives

    def _describe(self) -> State:
        return {"tol": self.tol, **self._columns(), **({"against_rest": True} if self._against_rest else {})}

    def __reduce__(self) -> tuple[Any, ...]:
        return stored_report, (VERSION, self._describe(), self._classes)

    def __repr__(self) -> str:
        title = f"KKT conditions {'hold' if self.ok else 'do NOT hold'} at tol={self.tol:g}"
        if np.isnan(self.violation):
            title = f"KKT conditions are unproven at tol={self.tol:g}: time ran out, and the violation is unknown"
        if self._classes is not None:
            pairs = self._label_pairs()
            a, b = pairs[self._worst]
            title += f" (worst of {len(pairs)} pairs: {a} against {'the rest' if self._against_rest else b})"
        lines = [
            f"  {name.replace('_', ' '):24} {getattr(self, name):{'.10g' if 'objective' in name else '.3g'}}"
            for name in CONDITIONS + OBJECTIVES
        ]
        return "\n".join([title, *lines])


def from_columns(tol: float, columns: Columns, classes: Any = None, against_rest: bool = False) -> KKTReport:
    """A report from its stored form."""
    conditions = {name: columns[name] for name in ("ok", *CONDITIONS)}
    return KKTReport(tol, conditions, {name: columns[name] for name in OBJECTIVES}, classes, bool(against_rest))


def restore_report(state: State, n_outputs: int, classes: np.ndarray | None) -> KKTReport:
    columns = {name: array(state, name, (n_outputs,), "f") for name in CONDITIONS + OBJECTIVES}
    columns["ok"] = array(state, "ok", (n_outputs,), "b")
    return from_columns(number("tol", state["tol"], 0), columns, classes, state.get("against_rest", False))


def stored_report(version: int, state: State, classes: Any) -> KKTReport:
    """A report that was pickled on its own."""
    require_readable("KKTReport", version)
    return restore_report(state, len(state["ok"]), classes)


stored_report.__module__ = PICKLING_MODULE


def conditions_of(figures: Figures) -> Columns:
    """`ok` is the gate's verdict and nothing else, so it always agrees with the status."""
    return {
        "ok": figures["status"] == OPTIMAL,
        "violation": figures["violation"],
        "stationarity": figures["imbalance"],
        "primal_feasibility": figures["outward"],
        "dual_feasibility": figures["outside"],
        "complementary_slackness": figures["inward"],
    }


def objectives_of(figures: Figures, quadratic: Floats, least_margin: Floats | None = None) -> Columns:
    """`quadratic` is β'Kβ. A hard margin gives min y·f(x), by which (w, b) is divided to make it feasible."""
    dual = figures["linear"] - quadratic / 2
    gap = figures["gap"]
    primal = np.where(figures["plane"], figures["primal"], dual + gap)
    if least_margin is not None:
        penalty = np.where(figures["plane"], figures["primal"], quadratic / 2)
        primal = np.divide(penalty, least_margin**2, out=np.full(len(dual), np.inf), where=least_margin > 0)
        gap = primal - dual
    return {"primal_objective": primal, "dual_objective": dual, "duality_gap": gap}
