"""The answers of many fits, and the model, report and held-out outputs of each."""

import math
from dataclasses import dataclass, replace

import numpy as np
import scipy.sparse as sp

from fastsmo._checks.settings import Settings
from fastsmo._checks.typing import Figures, Floats, Indices, Matrix
from fastsmo._engine._held_out import held_out_sums
from fastsmo._engine._runtime import Team
from fastsmo._kernels.data import Data, FeatureData
from fastsmo._model.model import Model, Pool, Share
from fastsmo._model.pairs import pair_of_coefficient
from fastsmo._model.predictors import Hardware
from fastsmo._training.formulations import Formulation
from fastsmo._training.report import Columns, KKTReport, conditions_of, objectives_of
from fastsmo._training.samples import Samples


@dataclass
class Trained:
    """A model, and the solver's account of each of its outputs."""

    model: Model
    figures: Figures
    tol: float
    threads: int
    hard_margin: bool = False
    margins: Floats | float = 1.0  # what ν-SVC's solutions were divided by
    nus: Floats | None = None  # and the ν of each
    subset_size: int | None = None

    def report(self, classes: np.ndarray | None = None) -> KKTReport:
        model = self.model
        figures = self.figures
        margins = self.margins
        threads = self.threads
        least_margin = 1 - figures["outward"] if self.hard_margin else None

        def objectives() -> Columns:
            quadratic = figures["quadratic"]
            # The certificate may have had no need of every support vector's sum.
            if np.isnan(quadratic).any() and not np.isnan(figures["violation"]).any():
                quadratic = model.self_products(Hardware(Team(threads))) * margins**2
            return objectives_of(figures, quadratic, least_margin)

        return KKTReport(self.tol, conditions_of(figures), objectives, classes)


@dataclass
class Solutions:
    """A step is one of a fit's values of C."""

    data: Data
    formulation: Formulation
    samples: Samples
    settings: Settings
    Cs: Floats  # [fit, step]
    coef: Floats  # [step, other class, member], as in Model.coef
    intercept: Floats  # [step, fit, output], as are the next two
    figures: Figures
    margins: Floats | None
    work: list[Figures]  # records of _batch.WORK, for benchmarks and tests
    tols: Floats  # by fit: settings.tol, in the units of its outputs
    nus: Floats | None  # like margins: the ν that each of ν-SVC's outputs was solved for
    planes: list[Matrix]  # each w that figures["plane"] numbers, as one row, before any division by a margin
    subset_size: int | None = None  # the rows that were fitted, if max_time was too short for them all

    def trained(self, fit: int = 0, step: int = 0, pool: tuple[Pool, Indices] | None = None) -> Trained:
        """`pool` is what the method of that name returns, if the model is to share its support vectors."""
        samples = self.samples
        members = self.samples.members_of(fit)
        coef = self.coef[step, :, members]
        used = coef.any(axis=0)
        first, last = samples.given_starts[fit : fit + 2].tolist()
        support = samples.positions[members][used] - first
        counts = np.bincount(np.arange(samples.n_classes).repeat(samples.counts[fit])[used], None, samples.n_classes)
        # With a pool, the model needs no rows of its own.
        kernel, source, n_features = self.data.stored_state(
            samples.given_rows[first:last], support if pool is None else support[:0], samples.gamma_of(fit)
        )
        source = source if pool is None else Share(pool[0], pool[1][samples.rows[members][used]])
        coef = coef if len(support) == used.size and coef.size == self.coef.size else coef.compress(used, axis=1)
        model = Model(kernel, support, source, counts, coef, self.intercept[step, fit].copy(), n_features)
        hard_margin = self.formulation.has_classes and math.isinf(self.Cs[fit, step])
        margins = 1.0 if self.margins is None else self.margins[step, fit]
        if self.planes and (numbers := self.figures["plane"][step, fit]).any():
            model = replace(model, held_w=self._weights(model, numbers, np.ones(len(numbers)) / margins))
        nus = None if self.nus is None else self.nus[step, fit].copy()
        tol = float(self.tols[fit])
        figures = self.figures[step, fit]
        return Trained(model, figures, tol, self.settings.threads, hard_margin, margins, nus, self.subset_size)

    def _weights(self, model: Model, numbers: Indices, factors: Floats) -> Matrix:
        """Each output's w: one of `planes`, or else the one that the model derives."""
        rows = [self.planes[number - 1] * factors[k] if number else model.w[[k]] for k, number in enumerate(numbers)]
        return sp.vstack(rows, format="csr") if sp.issparse(rows[0]) else np.vstack(rows)

    def used_rows(self) -> Indices:
        """The Data's rows that are support vectors of any fit, with repeats."""
        return self.samples.rows[self.coef.any(axis=(0, 1))]

    def held_out(self, queries: Indices, starts: Indices, counts: Indices | None = None) -> Floats:
        """[step, output, query]: each fit's outputs at its queries, which are rows of the Data, laid end to end.

        If each fit's queries are sorted by class, with these counts, they get only their own class's pairs,
        in the layout of `coef`.
        """
        samples = self.samples
        ends = None if counts is None else counts.cumsum(axis=1)
        gram = self.data.gram(samples.gamma_of(0))
        arguments = samples.rows, samples.starts, samples.counts.cumsum(axis=1), queries, starts, ends, samples.gammas
        outputs = held_out_sums(gram, self.coef, *arguments, self.settings.team())
        # The Gram's rows may be centred, and these are the intercepts that go with them.
        intercept = self.intercept + self.figures["shift"] / (1 if self.margins is None else self.margins)
        if counts is None:
            outputs += (
                intercept.transpose(0, 2, 1).repeat(np.diff(starts), axis=2)
                if len(samples) > 1
                else intercept[:, 0, :, None]
            )
        else:
            by_class = intercept[0][:, pair_of_coefficient(samples.n_classes)].reshape(counts.size, -1)
            outputs[0] += by_class.repeat(counts.ravel(), axis=0).T
        # Sums of kernel values say nothing of a model that holds its w.
        for step, fit in np.argwhere(self.figures["plane"].any(axis=2)) if self.planes else ():
            own = slice(starts[fit], starts[fit + 1])
            if own.start == own.stop:
                continue
            values = self.trained(fit, step).model.decision(self.data.X[queries[own]], Hardware(self.settings.team()))
            if counts is not None:
                pairs = pair_of_coefficient(samples.n_classes).repeat(counts[fit], axis=0)
                values = np.take_along_axis(values, pairs, axis=1)
            outputs[step, :, own] = values.T
        return outputs

    def of_fit(self, fit: int, step: int | None = None) -> "Solutions":
        """One fit alone, at every step or at one."""
        steps = slice(None) if step is None else slice(step, step + 1)
        samples = self.samples
        members = self.samples.members_of(fit)
        one = slice(fit, fit + 1)
        first, last = samples.given_starts[fit : fit + 2]
        alone = Samples(
            np.array([0, members.stop - members.start]),
            samples.counts[one],
            samples.rows[members],
            samples.positions[members] - first,
            samples.weights[members],
            None if samples.targets is None else samples.targets[members],
            np.array([0, last - first]),
            samples.given_rows[first:last],
            None if samples.gammas is None else samples.gammas[one],
        )
        return replace(
            self,
            samples=alone,
            Cs=self.Cs[one, steps],
            coef=np.ascontiguousarray(self.coef[steps, :, members]),
            intercept=self.intercept[steps, one],
            figures=self.figures[steps, one],
            margins=None if self.margins is None else self.margins[steps, one],
            tols=self.tols[one],
            nus=None if self.nus is None else self.nus[steps, one],
        )


def pool_of(data: Data, solutions: list[Solutions]) -> tuple[Pool, Indices] | None:
    """The support vectors of all these fits, and each row's place among them. None if the models keep no rows."""
    if not isinstance(data, FeatureData):
        return None
    used = np.zeros(data.n_rows, bool)
    for some in solutions:
        used[some.used_rows()] = True
    return Pool(data.take(np.flatnonzero(used))), used.cumsum() - 1
