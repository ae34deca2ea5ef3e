"""Spends max_time on all of a fit's rows if that should finish, and otherwise on the largest random subset that will.

A search that is cut short early has seen a few working sets, and predicts worse than a finished fit on far fewer rows.
"""

import math
from collections.abc import Callable
from dataclasses import replace

import numpy as np

from fastsmo._checks.lazy import cached_property
from fastsmo._checks.settings import LEAST_PROVING_SECONDS, Settings
from fastsmo._checks.typing import Figures, Floats
from fastsmo._engine._runtime import clock
from fastsmo._kernels.data import Data
from fastsmo._training.endings import MAX_TIME, STOPPED
from fastsmo._training.forecast import Forecast
from fastsmo._training.formulations import Formulation
from fastsmo._training.samples import Samples
from fastsmo._training.solutions import Solutions
from fastsmo._training.subsets import Subset, Subsets, judge, judging_cycles, narrow, widen

# ---- Pilots: small fits that are made for their times ----

CYCLES_PER_SECOND = 2e9  # on one thread, for guesses that are made with no clock
# None is made if a guess at the whole fit is under this many seconds, or this share of the time left.
QUICK_SECONDS = 0.05
QUICK_SHARE = 1 / 30
EASY_BOUND = 10  # past this C × max K, the guess grows with C
FIRST_SHARE = 1 / 64  # of the rows, within these limits:
FIRST_ROWS = 64, 256
PILOT_OF_WHOLE = 0.06  # the last pilot takes at most this share of the whole fit's time,
PILOT_OF_TIME = 1 / 12  # and this share of the time left
LEAST_GROWTH, GREATEST_GROWTH = 1.5, 4.5  # in rows, from one fit to the next
AMPLE = 8  # with this many times the forecast left, a better forecast would change nothing

# ---- The fit whose model is returned ----

HOPEFUL = 1.5  # all the rows are tried if their forecast is within this many times what is left: it may be too high
AIM = 0.65  # a subset is sized for this share of what is left, as its forecast may be too low
TOO_BRIEF, SECOND_AIM = 1 / 3, 0.5  # of the subsets' time: one that ends so soon is followed by one of this length
WORTH_ANOTHER = 1.15  # times the rows

# ---- After the deadline, a fit has as long again ----

# Of max_time: the first part is for a certificate, or for a subset that is late. The rest is for a smaller subset.
LATE_SHARE = 0.25
RETRY_SHARE = 0.75
# Of target'β. With a duality gap under this, a search that was cut short predicts as well as a fit on half the rows.
SMALL_GAP = 0.1

Trainer = Callable[[Data, Formulation, Samples, Settings, Floats, Floats | None], Solutions]


def train_in_time(
    train: Trainer,
    data: Data,
    formulation: Formulation,
    samples: Samples,
    settings: Settings,
    Cs: Floats,
    start: Floats | None,
) -> Solutions:
    """What `train` gives for a lone fit, unless the deadline would leave that a poor model."""
    # A start is there to be resumed. Without a C it is no model until it is feasible, and then it may be a poor one.
    if (start is not None and formulation.has_cost) or len(samples.rows) < 2 * _first_rows(samples):
        return train(data, formulation, samples, settings, Cs, start)

    fits = SubsetFits(train, data, formulation, samples, settings, Cs)
    if start is None and not _is_quick(data, samples, settings, Cs) and not fits.grow():
        return fits.answer()

    began = clock()
    proving = max(LATE_SHARE * (settings.last_call - settings.deadline), LEAST_PROVING_SECONDS)
    whole = train(data, formulation, samples, replace(settings, last_call=settings.deadline + proving), Cs, start)
    fits.work += whole.work
    if not _is_usable(whole):
        fits.forecast.note_cut_short(len(samples.rows), clock() - began)
        fits.grow()
        if fits.best is not None:
            return fits.answer()
    return replace(whole, settings=settings, work=fits.work)


def _first_rows(samples: Samples) -> float:
    least, most = FIRST_ROWS
    return max(min(FIRST_SHARE * len(samples.rows), most), least, samples.n_classes)


def _is_quick(data: Data, samples: Samples, settings: Settings, Cs: Floats) -> bool:
    gram = data.gram(samples.gamma_of(0))
    hardness = max(float(Cs.max() * samples.weights.mean()) * gram.largest**2 / EASY_BOUND, 1)
    seconds = hardness * len(samples.rows) ** 2 * max(gram.cost, 1) / CYCLES_PER_SECOND
    return seconds <= max(QUICK_SECONDS, QUICK_SHARE * (settings.deadline - clock()))


def _is_usable(found: Solutions) -> bool:
    """Whether the deadline cut no search short, or only near its end."""
    cut = found.figures[found.figures["status"] == MAX_TIME]
    # Infinite bounds are left out of the gap, and with ν alone there is no target to measure it by.
    if np.isinf(found.Cs).any() or not found.formulation.has_cost:
        return not len(cut)
    return bool((cut["gap"] <= SMALL_GAP * cut["linear"]).all())


class SubsetFits:
    """Fits on ever larger subsets of one fit's rows."""

    def __init__(
        self, train: Trainer, data: Data, formulation: Formulation, samples: Samples, settings: Settings, Cs: Floats
    ) -> None:
        self.train = train
        self.data = data
        self.formulation = formulation
        self.samples = samples
        self.settings = settings
        self.Cs = Cs
        self.forecast = Forecast()
        self.best: tuple[Solutions, Subset] | None = None
        self.work: list[Figures] = []

    @cached_property
    def subsets(self) -> Subsets:
        return Subsets(self.samples, self.formulation)

    def grow(self) -> bool:
        """Until time allows no larger subset. Returns True, and stops there, if all the rows are worth trying."""
        forecast = self.forecast
        n_rows = len(self.samples.rows)
        first = self.subsets.draw(_first_rows(self.samples))  # this orders all the rows, so the clock is read after it
        is_retry = forecast.too_large is not None
        most_rows = (n_rows if forecast.too_large is None else forecast.too_large.rows) / WORTH_ANOTHER
        began = clock()
        end, limit = self._times(began, is_retry)

        # With no other model to fall back on, the first pilot gets the certificate's time too.
        first_limit = limit if is_retry else max(self.settings.last_call, limit + LEAST_PROVING_SECONDS)
        going = bool(forecast.timings) or self._fit(first, first_limit)
        while going:
            now = clock()
            latest = forecast.timings[-1]
            left = 0 if is_retry else self.settings.deadline - now
            likely = forecast.seconds_for(n_rows)
            least = forecast.seconds_for(n_rows, rise=0)
            if AMPLE * likely < left:
                return True
            pilot = forecast.rows_in(min(PILOT_OF_WHOLE * least, PILOT_OF_TIME * (end - now)))
            if pilot > GREATEST_GROWTH * latest.rows:  # so leave a fair step from this pilot to the last
                going = self._fit(self._draw(min(GREATEST_GROWTH * latest.rows, 2 * pilot / GREATEST_GROWTH)), limit)
            elif pilot > LEAST_GROWTH * latest.rows:
                going = self._fit(self._draw(pilot), limit)
            elif likely < HOPEFUL * left or least < left:
                return True
            else:
                aim = AIM * (end - now)
                if latest.seconds < TOO_BRIEF * (end - began):
                    aim = max(aim, min(SECOND_AIM * (end - began), AIM * (limit - now)))
                rows = min(forecast.rows_in(aim), GREATEST_GROWTH * latest.rows, most_rows)
                going = rows > WORTH_ANOTHER * latest.rows and self._fit(self._draw(rows), limit, is_pilot=False)
        if forecast.too_large is not None and forecast.timings and not is_retry:
            self.grow()
        return False

    def answer(self) -> Solutions:
        assert self.best is not None
        found = replace(widen(*self.best, self.data, self.samples, self.settings), work=self.work)
        now = clock()
        last_call = min(max(self.settings.deadline, now + LEAST_PROVING_SECONDS), self.settings.last_call)
        if judging_cycles(found) <= CYCLES_PER_SECOND * self.settings.threads * (last_call - now):
            judge(found, last_call)
        return found

    def _times(self, now: float, is_retry: bool) -> tuple[float, float]:
        """When the subsets should end, and when one that is late is cut short."""
        deadline = self.settings.deadline
        max_time = self.settings.max_time
        if max_time == math.inf:  # the deadline is shared with other fits
            return deadline, max(deadline, now)
        end = max(deadline, now + RETRY_SHARE * max_time)  # whatever took the time so far
        return end, max(end, deadline + (1 if is_retry else LATE_SHARE) * max_time)

    def _draw(self, rows: float) -> Subset:
        subset = self.subsets.draw(rows)
        # Rare classes and heavy rows may all be in already, so a subset can be smaller than was asked.
        while len(subset.members) <= self.forecast.timings[-1].rows:
            rows *= WORTH_ANOTHER
            subset = self.subsets.draw(rows)
        return subset

    def _fit(self, subset: Subset, limit: float, is_pilot: bool = True) -> bool:
        """Returns whether a larger subset may follow."""
        if len(subset.members) == len(self.samples.rows):
            return False

        # A fit that has time shows its callback the same rounds as one with no deadline.
        callback = None if is_pilot else self.settings.callback
        settings = replace(self.settings, deadline=limit, last_call=limit + LEAST_PROVING_SECONDS, callback=callback)
        began = clock()
        data, samples = narrow(self.data, self.formulation, subset.samples, self.Cs)
        found = self.train(data, self.formulation, samples, settings, self.Cs, None)
        self.work += found.work
        is_only_model = self.best is None and self.forecast.too_large is None
        if _is_usable(found) or is_only_model:
            self.best = found, subset
        note = self.forecast.note if _is_usable(found) else self.forecast.note_cut_short
        note(len(subset.members), clock() - began)
        return not np.isin(found.figures["status"], (MAX_TIME, STOPPED)).any()
