"""The certificate that every fit carries."""

from collections.abc import Callable, Sequence
from typing import Any

import numpy as np

from fastsmo._checks.typing import Figures, Floats
from fastsmo._model.pairs import class_pairs

CONDITIONS = ("violation", "stationarity", "primal_feasibility", "dual_feasibility", "complementary_slackness")
OBJECTIVES = ("primal_objective", "dual_objective", "duality_gap")
ROUNDING = 1e-10  # of the sum of |β|: what an equality may miss by, after millions of steps

Columns = dict[str, np.ndarray]  # one value for each problem


class KKTReport:
    """How close a solution is to optimal, in float64.

    With more than two classes the figures are those of the worst pair, and `pairs` has them all.

    Attributes:
        ok: Whether the solution is feasible and meets every condition within `tol`.
        tol: The tolerance that `ok` refers to.
        violation: m − M, which is at most 0 at the exact optimum.
        stationarity: The larger of |Σαy| and, if w was given, the largest entry of |w − Σαyx|.
        primal_feasibility: How far inside the margin a row lies whose α is below its bound.
        dual_feasibility: How far any α lies outside its bounds.
        complementary_slackness: How far outside the margin a row lies whose α is positive.
        primal_objective, dual_objective, duality_gap: The optimum lies between the two objectives.
    """

    def __init__(
        self,
        tol: float,
        conditions: Columns,
        objectives: Columns | Callable[[], Columns],
        classes: Sequence[Any] | np.ndarray | None = None,
    ) -> None:
        """For the package's own use. The objectives can cost a pass over K, so they may come on demand."""
        self.tol, self._conditions, self._objectives = tol, conditions, objectives
        self._classes = classes if classes is not None and len(classes) > 2 else None
        ok = conditions["ok"]
        self.ok = bool(ok.all())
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
        """Each pair of labels' own report. Empty unless there are more than two classes."""
        if self._classes is None:
            return {}
        labels, columns = np.asarray(self._classes).tolist(), self._columns()
        return {
            (labels[a], labels[b]): from_columns(self.tol, {name: values[[k]] for name, values in columns.items()})
            for k, (a, b) in enumerate(zip(*class_pairs(len(labels)), strict=True))
        }

    def _columns(self) -> Columns:
        """Everything: "ok", CONDITIONS and OBJECTIVES."""
        objectives = self._objectives
        if callable(objectives):
            self._objectives = objectives = objectives()
        return self._conditions | objectives

    def __reduce__(self) -> tuple[Any, ...]:
        from fastsmo._pickling import reduce_report  # which imports this module

        return reduce_report(self)

    def __repr__(self) -> str:
        title = f"KKT conditions {'hold' if self.ok else 'do NOT hold'} at tol={self.tol:g}"
        if self._classes is not None:
            first, second = class_pairs(len(self._classes))
            a, b = self._classes[first[self._worst]], self._classes[second[self._worst]]
            title += f" (worst of {len(first)} pairs: {a} against {b})"
        lines = [
            f"  {name.replace('_', ' '):24} {getattr(self, name):{'.10g' if 'objective' in name else '.3g'}}"
            for name in CONDITIONS + OBJECTIVES
        ]
        return "\n".join([title, *lines])


def from_columns(tol: float, columns: Columns, classes: Any = None) -> KKTReport:
    """A report from its stored form."""
    conditions = {name: columns[name] for name in ("ok", *CONDITIONS)}
    return KKTReport(tol, conditions, {name: columns[name] for name in OBJECTIVES}, classes)


def conditions_of(figures: Figures, tol: float, rounding: float = ROUNDING) -> Columns:
    violation, outward, inward = figures["violation"], figures["outward"], figures["inward"]
    feasible = (figures["outside"] <= 0) & (figures["imbalance"] <= rounding * figures["mass"])
    return {
        "ok": feasible & (np.maximum(violation, np.maximum(outward, inward)) <= tol),
        "violation": violation,
        "stationarity": figures["imbalance"],
        "primal_feasibility": outward,
        "dual_feasibility": figures["outside"],
        "complementary_slackness": inward,
    }


def objectives_of(figures: Figures, quadratic: Floats, least_margin: Floats | None = None) -> Columns:
    """`quadratic` is β'Kβ. A hard margin gives min y·f(x), by which (w, b) is divided to make it feasible."""
    dual, gap = figures["linear"] - quadratic / 2, figures["gap"]
    if least_margin is not None:
        gap = np.divide(quadratic / 2, least_margin**2, out=np.full(len(dual), np.inf), where=least_margin > 0) - dual
    return {"primal_objective": dual + gap, "dual_objective": dual, "duality_gap": gap}
