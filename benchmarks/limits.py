"""Shows how far each fit is from what the mathematics and the CPU allow. It needs a C compiler.

search, proof   kernel values that the search and the certificate compute, over rows x support vectors
values/ns       the search's kernel values, over the time in tiles and updates, on one thread
peak            the multiply-adds in those values' dot products, as a share of one core's float32 peak;
                exp, packing and reading the cache take time but add nothing here
select ... rest shares of the one-thread fit; "rest" is outside the solver
2 threads       the speed-up over one thread: the median of fits taken in turns
serial          the time that timers find outside every shared loop on two threads, as a share of the one-thread fit
"""

import argparse
import math
import os
import statistics
import subprocess
import tempfile
import time
from dataclasses import dataclass
from functools import cache
from pathlib import Path
from typing import Any, NamedTuple
from unittest import mock

import numpy as np
from cases import add_case_arguments, chosen_cases
from sklearn.base import clone

import fastsmo
from fastsmo._checks.inputs import as_matrix
from fastsmo._checks.typing import Figures
from fastsmo._engine import _simd
from fastsmo._engine._runtime import Team, parallel_seconds
from fastsmo._estimators import kernel_svm
from fastsmo._kernels.kernels import KERNELS
from fastsmo._kernels.layout import arrange

PHASES = ("selection", "tiles", "steps", "updates", "starter", "certificate")  # fields of _batch.WORK
MOST_PAIRS = 15
PAIRS_SECONDS = 3.0
ISA_FLAGS = {
    "avx512": ["-DVECTOR_BYTES=64", "-mavx512f"],
    "avx2": ["-DVECTOR_BYTES=32", "-mavx2", "-mfma"],
    "baseline": ["-DVECTOR_BYTES=16"],
}
HEADER = (
    f"{'':16}{'seconds':>9}{'support':>9}{'search':>8}{'proof':>7}{'values/ns':>11}{'peak':>6}"
    + "".join(f"{phase[:7]:>8}" for phase in (*PHASES, "rest"))
    + f"{'2 threads':>11}{'serial':>8}"
)


@dataclass(frozen=True)
class Limits:
    seconds: float  # on one thread
    support: int
    search_over_floor: float
    proof_over_floor: float
    values_per_ns: float
    share_of_peak: float
    time_shares: dict[str, float]
    two_threads: float
    serial_share: float

    def row(self, name: str) -> str:
        """One line of the table under HEADER."""
        return (
            (
                f"{name:16}{self.seconds:9.3f}{self.support:9,}{self.search_over_floor:8.2f}{self.proof_over_floor:7.2f}"
                f"{self.values_per_ns:11.3f}{self.share_of_peak:6.0%}"
                + "".join(f"{share:8.0%}" for share in self.time_shares.values())
                + f"{self.two_threads:10.2f}x{self.serial_share:8.0%}"
            )
            .replace(" nan%", "    -")
            .replace(" nan", "   -")
        )


@cache
def fma_peak() -> float:
    """One core's float32 multiply-adds a second, at the instruction set that fastsmo uses."""
    source = Path(__file__).with_name("fma_peak.c")
    flags = ["-O3", "-ffp-contract=fast", *ISA_FLAGS[_simd.in_use()]]
    with tempfile.TemporaryDirectory() as folder:
        program = Path(folder, "fma_peak")
        subprocess.run([os.environ.get("CC", "cc"), *flags, source, "-o", program], check=True)
        return float(subprocess.check_output([program]))


class Timed(NamedTuple):
    seconds: float
    serial_seconds: float
    work: Figures  # the solver's account


def timed_fit(model: Any, X: Any, y: Any) -> Timed:
    works = []
    train = kernel_svm.train

    def train_and_keep_work(*arguments: Any) -> Any:
        solutions = train(*arguments)
        works.append(np.concatenate(solutions.work))
        return solutions

    with mock.patch.object(kernel_svm, "train", train_and_keep_work):
        start = time.perf_counter()
        shared = parallel_seconds()
        model.fit(X, y)
        seconds = time.perf_counter() - start
    return Timed(seconds, seconds - (parallel_seconds() - shared), works.pop())


def limits(estimator: Any, X: Any, y: Any = None) -> Limits:
    """Measure any of the five estimators on any data."""
    model, threaded = (clone(estimator).set_params(n_jobs=threads) for threads in (1, 2))
    pairs: list[tuple[Timed, Timed]] = []  # in turns, because a shared machine's speed drifts
    while len(pairs) < MOST_PAIRS and sum(one.seconds for one, _ in pairs) < PAIRS_SECONDS:
        pairs.append((timed_fit(model, X, y), timed_fit(threaded, X, y)))
    seconds, _, work = min((one for one, _ in pairs), key=lambda timed: timed.seconds)
    phases = {phase: work[phase].sum() for phase in PHASES}
    # The linear kernel works on w, so its count of kernel values says nothing.
    search, proof = (
        math.nan if model.kernel == "linear" else work[f"{part}_values"].sum() for part in ("search", "certificate")
    )
    rate = search / (phases["tiles"] + phases["updates"])
    floor = X.shape[0] * len(model.support_)
    # Zeros need no arithmetic, whichever container they come in.
    kernel = KERNELS[model.kernel]()
    entries = arrange(as_matrix(X), kernel, Team(1), centred=kernel.shift_invariant).mean_entries  # as stored
    phases["rest"] = seconds - sum(phases.values())
    return Limits(
        seconds=seconds,
        support=len(model.support_),
        search_over_floor=search / floor,
        proof_over_floor=proof / floor,
        values_per_ns=rate / 1e9,
        share_of_peak=rate * entries / fma_peak(),
        time_shares={phase: spent / seconds for phase, spent in phases.items()},
        two_threads=statistics.median(one.seconds / two.seconds for one, two in pairs),
        serial_share=statistics.median(two.serial_seconds / one.seconds for one, two in pairs),
    )


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    add_case_arguments(parser)
    arguments = parser.parse_args()
    fastsmo.show_config()
    print(f"one core's peak: {2 * fma_peak() / 1e9:.1f} GFLOP/s in float32\n\n{HEADER}")
    speed_ups = []
    for case in chosen_cases(arguments):
        found = limits(case.estimator(fastsmo), case.X, case.y)
        speed_ups.append(found.two_threads)
        print(found.row(case.name), flush=True)
    print(f"two threads: geometric mean {statistics.geometric_mean(speed_ups):.2f}x")


if __name__ == "__main__":
    main()
