"""How a fit's time grows with its rows, from the times of smaller fits."""

import math
from dataclasses import dataclass, field
from typing import NamedTuple

USUAL_POWER = 2.0  # rows × support vectors
LEAST_POWER, GREATEST_POWER = 1.0, 2.6  # for few support vectors, and for a large C
# Costs that grow more slowly weigh on small fits, so the power tends to rise by this much from one size to the next.
RISE = 0.35
BASELINE = 2.5  # times the rows: a size this far back is used if there is one, so that the clock's noise matters less
LIKELY_NEED = 1.5  # times what a fit had when it was cut short
LEAST_SECONDS = 1e-6


class Timing(NamedTuple):
    rows: int
    seconds: float


@dataclass
class Forecast:
    """A power law through the latest fit that finished. Their sizes ascend."""

    timings: list[Timing] = field(default_factory=list)
    too_large: Timing | None = None  # a fit that was cut short, with its likely time

    def note(self, rows: int, seconds: float) -> None:
        self.timings.append(Timing(rows, max(seconds, LEAST_SECONDS)))

    def note_cut_short(self, rows: int, seconds: float) -> None:
        self.too_large = Timing(rows, max(LIKELY_NEED * seconds, LEAST_SECONDS))

    def seconds_for(self, rows: float, rise: float = RISE) -> float:
        latest = self.timings[-1]
        return latest.seconds * (rows / latest.rows) ** self._power(rise)

    def rows_in(self, seconds: float) -> float:
        latest = self.timings[-1]
        return latest.rows * (max(seconds, 0) / latest.seconds) ** (1 / self._power(RISE))

    def _power(self, rise: float) -> float:
        latest = self.timings[-1]
        power = USUAL_POWER
        if len(self.timings) > 1:
            far = [timing for timing in self.timings if BASELINE * timing.rows <= latest.rows]
            seen = _power_between(far[-1] if far else self.timings[0], latest)
            power = min(max(seen, min(seen + rise, USUAL_POWER), LEAST_POWER), GREATEST_POWER)
        if self.too_large is not None and self.too_large.rows > latest.rows:
            power = max(power, min(_power_between(latest, self.too_large), 2 * GREATEST_POWER))
        return power


def _power_between(smaller: Timing, larger: Timing) -> float:
    return math.log(larger.seconds / smaller.seconds) / math.log(larger.rows / smaller.rows)
