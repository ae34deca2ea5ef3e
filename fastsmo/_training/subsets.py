"""Random subsets of one fit's rows, and the answer on a subset as an unproven answer on them all."""

import math
from dataclasses import replace
from typing import NamedTuple

import numpy as np

from fastsmo._checks.inputs import take_rows
from fastsmo._checks.lazy import cached_property
from fastsmo._checks.settings import Settings
from fastsmo._checks.typing import Floats, Indices
from fastsmo._engine._batch import solve_batch
from fastsmo._engine._gram import centring_shift
from fastsmo._kernels.data import Data, GivenData, prepare
from fastsmo._model.pairs import class_pairs
from fastsmo._training.endings import MAX_TIME, OPTIMAL, STOPPED
from fastsmo._training.formulations import Formulation, NuSvr
from fastsmo._training.problems import OUR_BALANCE
from fastsmo._training.samples import Samples
from fastsmo._training.solutions import Solutions

HEAVY = 2  # times the mean weight: a heavier row is drawn more often
RARE = 1 / 4  # of the mean class's size: so is a row of a smaller class
COPIED_SHARE = 1 / 4  # of the rows: the most that are copied for a linear kernel
FLOAT64_COST = 2  # of a kernel value, against float32
UNKNOWN = ("violation", "outward", "inward", "quadratic", "gap", "primal", "mean_fit")  # they need every row's output


class Subset(NamedTuple):
    members: Indices  # of the whole fit
    share: float  # of the whole fit's weight that it stands for
    samples: Samples


class Subsets:
    """Each holds the smaller ones, and some of every class. They are the same on every run.

    A row that is drawn more often than the rest has its weight cut in proportion (Horvitz and Thompson 1952). So a
    subset's loss is a fair share of the whole loss, and no row's bound is above its own.
    """

    def __init__(self, samples: Samples, formulation: Formulation) -> None:
        self.whole = samples
        self.exact_balance = not formulation.has_cost  # whether ν is feasible depends on it
        counts = samples.counts[0][samples.counts[0] > 0]
        # float32 and few passes, since on easy data a whole fit takes little more than this.
        self.importance = np.maximum(RARE * counts.mean() / counts, 1).astype(np.float32).repeat(counts)
        heavy = HEAVY * samples.weights.mean()
        if samples.weights.max() > heavy:
            np.maximum(self.importance, samples.weights / heavy, out=self.importance)
        self.total_importance = float(self.importance.sum())
        self.keys = np.random.default_rng(0).random(len(samples.rows), np.float32)
        self.keys /= self.importance
        self.keys[counts.cumsum() - 1] = 0

    @cached_property
    def class_weights(self) -> Floats:
        return self.whole.class_weights()[0]

    def draw(self, rows: float) -> Subset:
        """Of about this many rows."""
        whole = self.whole
        share = rows / self.total_importance
        members = np.flatnonzero(self.keys < share)
        labels = whole.counts[0].cumsum().searchsorted(members, side="right")
        weights = whole.weights[members] / self.importance[members].astype(np.float64).clip(max=max(1 / share, 1))
        if self.exact_balance:
            weights *= share * self.class_weights[labels] / np.bincount(labels, weights)[labels]
        samples = replace(
            whole,
            starts=np.array([0, len(members)]),
            counts=np.bincount(labels, minlength=whole.n_classes)[None],
            rows=whole.rows[members],
            positions=whole.positions[members],
            weights=weights,
            targets=None if whole.targets is None else whole.targets[members],
        )
        return Subset(members, share, samples)


def narrow(data: Data, formulation: Formulation, samples: Samples, Cs: Floats) -> tuple[Data, Samples]:
    """A Data of the subset's rows alone, where a fit would otherwise pay for all the rest.

    A kernel function is called for whole rows of its matrix, and a linear kernel's preconditioner reads all of X.
    """
    if isinstance(data, GivenData):
        gains = data.matrix is None
    else:
        gains = data.kernel.is_linear and len(samples.rows) <= COPIED_SHARE * data.n_rows
    if not gains or np.isinf(Cs).any():  # a witness that classes are not separable must number the caller's rows
        return data, samples
    own = prepare(take_rows(data.X, samples.rows), data.kernel, data.settings, zero_sum=formulation.zero_sum)
    return own, replace(samples, rows=np.arange(len(samples.rows)))


def widen(found: Solutions, subset: Subset, data: Data, whole: Samples, settings: Settings) -> Solutions:
    """The same model, with no claim about the rows that it never saw."""
    formulation = found.formulation
    figures = found.figures.copy()
    # A one-class model's outputs grow with the total weight, and should have the units of a fit on every row.
    factor = 1.0 if formulation.zero_sum else 1 / subset.share
    coef = np.zeros((*found.coef.shape[:2], len(whole.rows)))
    coef[:, :, subset.members] = factor * found.coef

    if found.data is not data and data.kernel.is_linear:
        figures["shift"][:, 0] = _shifts(found, subset.samples, data)

    solved = np.ones(1, bool)
    if formulation.has_classes:
        first, second = class_pairs(whole.n_classes)
        solved = whole.counts[0, first] * whole.counts[0, second] > 0
    # At the whole problem's total, a ν model's coefficients pass their bounds.
    for name in UNKNOWN if formulation.has_cost else (*UNKNOWN, "outside"):
        figures[name][..., solved] = np.nan
    figures["status"][..., solved] = STOPPED if (figures["status"] == STOPPED).any() else MAX_TIME
    return replace(
        found,
        data=data,
        samples=whole,
        settings=settings,
        coef=coef,
        intercept=factor * found.intercept,
        figures=figures,
        tols=formulation.tols(settings.tol, data, whole),
        subset_size=len(subset.members),
    )


def _shifts(found: Solutions, samples: Samples, data: Data) -> Floats:
    """[step, output]: what the sums lose to this Data's centre, before any division by a margin."""
    gram = data.gram()
    team = data.settings.team()
    shifts = np.zeros((len(found.coef), samples.n_outputs))
    for batch in samples.batches():
        coef = found.coef[:, batch.coef_rows, batch.members]
        for step, k in np.ndindex(len(coef), len(batch.outputs)):
            points = slice(batch.starts[k], batch.starts[k + 1])
            shifts[step, batch.outputs[k]] = centring_shift(gram, batch.rows[points], coef[step, points].copy(), team)
    return shifts if found.margins is None else shifts * found.margins[:, 0]


def judging_cycles(found: Solutions) -> float:
    """Roughly what `judge` would take. Infinite for a model that is not a feasible β for the whole problem."""
    formulation = found.formulation
    samples = found.samples
    if not formulation.has_cost or isinstance(formulation, NuSvr) or found.planes or len(found.coef) > 1:
        return math.inf
    if isinstance(found.data, GivenData) and found.data.matrix is None:  # a function's cost is unknown
        return math.inf
    values = np.count_nonzero(found.coef) * len(samples.rows) * min(2 / samples.n_classes, 1)
    return FLOAT64_COST * values * max(found.data.gram(samples.gamma_of(0)).cost, 1)


def judge(found: Solutions, last_call: float) -> None:
    """Give each output of a widened model the gate's figures on every row, if they are found by then."""
    samples = found.samples
    figures = found.figures[0, 0]
    settings = replace(found.settings, tol=float(found.tols[0]), last_call=last_call, callback=None)
    gram = found.data.gram(samples.gamma_of(0))
    for batch in samples.batches():
        problems = replace(found.formulation.problems(batch), Cs=found.Cs[batch.fits])
        beta = problems.split(found.coef[0, batch.coef_rows, batch.members])
        claims = problems.claiming(beta, found.intercept[0, 0, batch.outputs], 0, OUR_BALANCE)
        (judged,) = solve_batch(gram, claims, settings, settings.team())[1]
        if np.isnan(judged["violation"]).any():
            return
        judged["status"] = np.where(judged["status"] == OPTIMAL, OPTIMAL, figures["status"][batch.outputs])
        judged["steps"] = figures["steps"][batch.outputs]
        figures[batch.outputs] = judged
