"""audit(): the certificate of any library's fitted SVM, from its public attributes and the data."""

import math
from collections.abc import Iterator
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import scipy.sparse as sp

from fastsmo._checks.inputs import (
    as_floats,
    as_matrix,
    as_vector,
    as_weights,
    cost,
    count_rows,
    encode_labels,
    number,
    require_finite,
)
from fastsmo._checks.sparse import diagonal_matrix
from fastsmo._checks.typing import Figures, Floats, Indices, Matrix
from fastsmo._engine._batch import FIGURES
from fastsmo._engine._gram import centring_shift, multiply
from fastsmo._functions.judging import judge, judging_settings, sums_to_zero
from fastsmo._functions.linear_audit import audit_linear, is_linear_model
from fastsmo._functions.variant_audit import audit_variant, is_variant
from fastsmo._kernels.data import Data, prepare
from fastsmo._kernels.kernels import as_samples, resolve_kernel
from fastsmo._model.model import Model
from fastsmo._model.planes import linear_outputs
from fastsmo._model.w_vectors import without_w_beside
from fastsmo._training.endings import OPTIMAL
from fastsmo._training.formulations import CSvc, EpsilonSvr, Formulation, NuSvc, NuSvr, OneClass
from fastsmo._training.nu_margin import RELIABLE
from fastsmo._training.problems import FOREIGN_BALANCE, Problems
from fastsmo._training.report import KKTReport, conditions_of, objectives_of
from fastsmo._training.samples import Batch, Samples
from fastsmo._training.tolerances import one_class_tol, regression_tol

REQUIRED = ("support_", "dual_coef_", "intercept_", "kernel")


@dataclass(frozen=True)
class Precision:
    """How much rounding stored coefficients are forgiven."""

    bound: float  # of the largest: this close to a bound counts as on it
    total: float  # of their total size: what an equality may miss by


DOUBLE = Precision(1e-12, FOREIGN_BALANCE)
SINGLE = Precision(1e-6, 1e-5)


@dataclass(frozen=True)
class Claim:
    """What a model says its solution is, in the layout and signs of Model, but with a column for every row."""

    coef: Floats
    intercept: Floats
    C: float | None
    nu: float | None
    precision: Precision
    tol: float  # what it is held to
    w: Matrix | None  # [output, feature], if it has the linear kernel

    def batches(self, weights: Floats, targets: np.ndarray | None, n_classes: int | None = None) -> Iterator[Batch]:
        """Of the rows that have a weight or, wrongly, a coefficient."""
        samples = Samples.single(((weights > 0) | self.coef.any(axis=0)).astype(float), targets, n_classes)
        if n_classes is not None and np.count_nonzero(samples.counts) < 2:
            raise ValueError("Only one class has any weight: the samples with positive weights need two classes.")
        return replace(samples, weights=weights[samples.rows]).batches()

    def problems(self, formulation: Formulation, batch: Batch) -> Problems:
        Cs = np.full((len(batch.fits), 1), self.C if formulation.has_cost else 1.0)
        return replace(formulation.problems(batch), Cs=Cs)

    def judge(self, data: Data, problems: Problems, net: Floats, intercepts: Any, w: Matrix | None) -> Figures:
        claims = problems.claiming(problems.split(net), intercepts, self.precision.bound, self.precision.total)
        return judge(data, claims, self.tol, w)


def audit(model: Any, X: Any, y: Any = None, *, sample_weight: Any = None, tol: float = 1e-3) -> KKTReport:
    """Check a fitted SVM against the KKT conditions, in float64, whichever library fitted it.

    Parameters
    ----------
    model : estimator
        An SVC, NuSVC, SVR, NuSVR, OneClassSVM, LinearSVC or LinearSVR with scikit-learn's public attributes, or a
        search that has one as its `best_estimator_`. Nothing that it says of its own accuracy is used.
    X : array-like or sparse matrix of shape (n_samples, n_features)
        The rows that it was fitted on.
    y : array-like of shape (n_samples,), default=None
        Their labels or targets. A one-class model needs none.
    sample_weight : array-like of shape (n_samples,), default=None
        Their weights in the fit.
    tol : float, default=0.001
        The largest violation that counts as optimal, whatever the model's own `tol`. It shrinks for small targets,
        outputs and margins, as in a fit.

    Returns
    -------
    KKTReport
        Go by its `ok`. Its `violation` means little if the coefficients are infeasible, which `dual_feasibility` and
        `stationarity` show.

    Notes
    -----
    Of a kernel model it reads `support_`, `dual_coef_`, `intercept_` and `kernel`, and where they exist `gamma`,
    `degree`, `coef0`, `classes_`, `class_weight_` and `support_vectors_`. `C`, `nu` and `epsilon` tell the kind of
    model, and a `C` or `nu` of zero counts as absent.

    - The support vectors must be the rows of X that `support_` names. Otherwise the report is not ok, and its
      `stationarity` shows the difference. A model from `load_libsvm` does not know its rows.
    - Coefficients that were rounded to float32 may miss a bound by 1e-6 of the largest one, and an equality by 1e-5 of
      their total size. The violation itself is not forgiven.
    - A NuSVC is judged before its solution is divided by its margin.
    - Class weights are part of the problem, so a model that ignores them fails. scikit-learn's NuSVC does ignore them.
    - A LinearSVC or LinearSVR has weights and no α, so its objective is judged. `audit` solves the problem itself, to a
      thousandth of `tol`, which costs a fit. `duality_gap` is the model's objective less that fit's dual objective, and
      `violation` is the least that could leave the model so far from the optimum.

    Examples
    --------
    >>> from sklearn.datasets import load_iris
    >>> from sklearn.svm import SVC
    >>> from fastsmo import audit
    >>> X, y = load_iris(return_X_y=True)
    >>> audit(SVC(tol=1e-4).fit(X, y), X, y).ok
    True
    >>> audit(SVC(tol=0.5).fit(X, y), X, y).ok
    False
    """
    model = getattr(model, "best_estimator_", model)
    tol = number("tol", tol, 0)
    if is_linear_model(model):
        return (audit_variant if is_variant(model) else audit_linear)(model, X, y, sample_weight, tol)
    model = without_w_beside(model)
    missing = [name for name in REQUIRED if not hasattr(model, name)]
    if missing:
        raise ValueError(f"audit needs a fitted SVM, but this {type(model).__name__} has no {', '.join(missing)}.")
    X = as_samples(X, model.kernel)
    options = _gamma(model), getattr(model, "degree", 3), getattr(model, "coef0", 0.0)
    kernel = resolve_kernel(X, model.kernel, *options)
    n_rows = count_rows(X)
    weights = as_weights(sample_weight, n_rows)
    classes = getattr(model, "classes_", None)
    support, misplaced = _find_support(model, X if kernel.has_features else None, weights)
    claim = _read_claim(model, support, n_rows, classes, tol)
    if y is None and (classes is not None or claim.C is not None):
        raise ValueError("audit needs y for a classifier or a regressor.")

    labels = None if classes is None else _labels(classes, y, n_rows)
    data = prepare(X, kernel, judging_settings(tol), zero_sum=sums_to_zero(claim.coef, claim.precision.total))
    if labels is not None:
        figures = _classifier(claim, data, labels, weights * _class_weights(model)[labels], _nus(model, claim))
    elif claim.C is None:
        assert claim.nu is not None
        tol = one_class_tol(tol, data, None, np.flatnonzero(weights), claim.nu * weights.sum())
        figures = _one_class(replace(claim, tol=tol), data, weights)
    else:
        targets = as_vector("y", np.ravel(y), n_rows)
        epsilon = 0.0 if claim.nu else number("epsilon", getattr(model, "epsilon", None), 0, inclusive="low")
        tol = regression_tol(tol, targets, weights, epsilon)
        figures = _regressor(replace(claim, tol=tol), data, targets, weights, epsilon)

    conditions = conditions_of(figures)
    conditions["ok"] &= not misplaced
    conditions["stationarity"] = np.maximum(conditions["stationarity"], misplaced)
    least_margin = 1 - figures["outward"] if labels is not None and math.inf == claim.C else None
    return KKTReport(tol, conditions, objectives_of(figures, figures["quadratic"], least_margin), classes)


def _gamma(model: Any) -> Any:
    """Our models keep the number that they were fitted with, which "scale" may no longer give."""
    gamma = getattr(model, "gamma", "scale")
    fitted = getattr(model, "_model", None)
    return fitted.kernel.gamma if gamma == "scale" and isinstance(fitted, Model) else gamma


def _find_support(model: Any, X: Matrix | None, weights: Floats) -> tuple[Indices, float]:
    """The support vectors' rows, and how far the model's own copies are from them."""
    support = np.ravel(model.support_).astype(np.intp)
    if ((support < 0) | (support >= len(weights))).any() or len(np.unique(support)) < len(support):
        raise ValueError(f"support_ must name distinct rows of X, which has {len(weights)}. Is X the training data?")
    if X is None or not len(support) or not hasattr(model, "support_vectors_"):
        return support, 0.0
    vectors = as_matrix(model.support_vectors_, "support_vectors_")
    if sp.issparse(vectors) and vectors.shape[1] < X.shape[1]:  # oneDAL leaves off the last columns if they are empty
        vectors = sp.csr_array((vectors.data, vectors.indices, vectors.indptr), (vectors.shape[0], X.shape[1]))
    if vectors.shape != (len(support), X.shape[1]):
        raise ValueError(f"support_vectors_ has shape {vectors.shape}, but X and support_ give {X[support].shape}.")
    vectors = sp.csr_array(vectors) if sp.issparse(X) else _dense(vectors)

    def distance(rows: Indices) -> float:
        differences = abs(X[rows] - vectors)
        return float(differences.max()) if (differences - 1e-7 * abs(vectors)).max() > 0 else 0.0

    # scikit-learn numbers its support vectors after dropping the rows of weight zero.
    misplaced = distance(support)
    kept = np.flatnonzero(weights)
    if (misplaced or not weights[support].all()) and support.max() < len(kept) and not distance(kept[support]):
        return kept[support], 0.0
    return support, misplaced


def _dense(values: Any) -> Any:
    return values.toarray() if sp.issparse(values) else values


def _read_claim(model: Any, support: Indices, n_rows: int, classes: Any, tol: float) -> Claim:
    n_classes = 2 if classes is None else len(classes)
    stored = np.atleast_2d(as_floats("dual_coef_", _dense(model.dual_coef_)))
    if stored.shape != (shape := (n_classes - 1, len(support))):
        raise ValueError(f"dual_coef_ has shape {stored.shape}, but the classes and support_ call for {shape}.")
    require_finite("dual_coef_", stored)
    intercept = as_vector("intercept_", np.ravel(model.intercept_), n_classes * (n_classes - 1) // 2)
    sign = -1 if classes is not None and n_classes == 2 else 1
    coef = np.zeros((n_classes - 1, n_rows))
    coef[:, support] = sign * stored

    # scikit-learn sets the parameter that a model does not use to zero.
    C = getattr(model, "C", None)
    nu = getattr(model, "nu", None)
    if not (C or nu):
        raise ValueError(f"audit needs the model's C or nu, but this {type(model).__name__} has neither.")
    with np.errstate(over="ignore"):
        precision = SINGLE if (stored == stored.astype(np.float32)).all() else DOUBLE
    nu = number("nu", nu, 0, 1, inclusive="high") if nu else None
    w = None
    if isinstance(model.kernel, str) and model.kernel == "linear" and len(support) and hasattr(model, "coef_"):
        w = sign * as_matrix(model.coef_, "coef_")
    return Claim(coef, sign * intercept, cost(C) if C else None, nu, precision, tol, w)


def _labels(classes: Any, y: Any, n_rows: int) -> Indices:
    found, labels = encode_labels(y, n_rows)
    if not np.array_equal(found, classes):
        raise ValueError(f"y has the classes {found}, but the model's are {classes}. Is y the training data's?")
    return labels


def _class_weights(model: Any) -> Floats:
    count = len(model.classes_)
    if getattr(model, "_impl", None) == "nu_svc":  # scikit-learn's NuSVC ignores its class weights
        return np.ones(count)
    if hasattr(model, "class_weight_"):
        return as_vector("class_weight_", model.class_weight_, count)
    if getattr(model, "class_weight", None) is not None:
        raise ValueError("audit needs class_weight_, the weight of each class, from a model that has class_weight.")
    return np.ones(count)


def _nus(model: Any, claim: Claim) -> Floats | None:
    """By pair: the ν that a ν-SVC says that it used."""
    if claim.nu is None:
        return None
    used = getattr(model, "nu_", None)
    # Only a larger ν may stand in for the one that was asked for.
    return np.maximum(
        claim.nu, np.zeros(len(claim.intercept)) if used is None else as_vector("nu_", used, len(claim.intercept))
    )


def _classifier(claim: Claim, data: Data, labels: Indices, weights: Floats, nus: Floats | None) -> Figures:
    figures = np.zeros(len(claim.intercept), FIGURES)
    for batch in claim.batches(weights, labels, len(claim.coef) + 1):
        beta = claim.coef[batch.coef_rows, batch.rows]
        b = claim.intercept[batch.outputs]
        w = None if claim.w is None else claim.w[batch.outputs]
        if nus is None:
            figures[batch.outputs] = claim.judge(data, claim.problems(CSvc(), batch), beta, b, w)
        else:
            figures[batch.outputs] = _nu_pairs(replace(claim, w=w), data, batch, beta, b, nus[batch.outputs])
    return figures


def _nu_pairs(claim: Claim, data: Data, batch: Batch, beta: Floats, b: Floats, nus: Floats) -> Figures:
    """Undo the division by the margin. Where that is thin, the answer must be good to a share of it, as in a fit."""
    problems = claim.problems(NuSvc(1.0), batch)
    problems = replace(problems, totals=problems.totals * nus[:, None])
    mass = np.add.reduceat(np.abs(beta), batch.starts[:-1])
    margins = 2 * problems.totals[:, 0] / np.where(mass > 0, mass, np.inf)
    beta = beta * margins.repeat(np.diff(batch.starts))
    intercepts = np.stack([b - 1, b + 1], axis=1) * margins[:, None]
    w = None if claim.w is None else diagonal_matrix(margins) @ claim.w
    figures = claim.judge(data, problems, beta, intercepts, w)
    for k in np.flatnonzero((figures["status"] == OPTIMAL) & (RELIABLE * margins < claim.tol)).tolist():
        stricter = replace(claim, tol=RELIABLE * margins[k])
        own_w = None if w is None else w[[k]]
        (figures[k],) = stricter.judge(data, problems.single(k), beta[problems.variables_of(k)], intercepts[k], own_w)
    return figures


def _one_class(claim: Claim, data: Data, weights: Floats) -> Figures:
    assert claim.nu is not None
    (batch,) = claim.batches(weights, None)
    return claim.judge(
        data, claim.problems(OneClass(claim.nu), batch), claim.coef[0, batch.rows], claim.intercept, None
    )


def _regressor(claim: Claim, data: Data, y: Floats, weights: Floats, epsilon: float) -> Figures:
    assert claim.C is not None
    (batch,) = claim.batches(weights, y)
    net = claim.coef[0, batch.rows]
    b = claim.intercept
    if claim.nu is None:
        return claim.judge(data, claim.problems(EpsilonSvr(epsilon), batch), net, b, claim.w)
    if np.abs(net).sum() < claim.nu * claim.C * weights.sum() * (1 - claim.precision.total):
        # An α and α* that cancel are not stored, and they are optimal only if the tube has closed.
        return claim.judge(data, claim.problems(EpsilonSvr(0), batch), net, b, claim.w)

    # ε is not stored. Rows under their bound lie within it, and support vectors lie at least that far out.
    problems = claim.problems(NuSvr(claim.nu), batch)
    terms = batch.rows[net != 0], net[net != 0], data.settings.team()
    if claim.w is None:
        errors = batch.targets - multiply(data.gram(), batch.rows, *terms)[0] - centring_shift(data.gram(), *terms) - b
    else:
        errors = batch.targets - linear_outputs(data.X, claim.w, b, data.settings.team())[0, batch.rows]
    reach = np.append(errors, -errors)
    alpha = np.abs(problems.split(net))
    rounding = claim.precision.bound * alpha.max()
    least = reach[alpha < claim.C * np.tile(batch.weights, 2) - rounding].max(initial=0)
    tube = (least + reach[alpha > rounding].min()) / 2
    return claim.judge(data, problems, net, b + np.array([tube, -tube]), claim.w)
