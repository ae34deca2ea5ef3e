"""Shows how far each fit is from what the mathematics and the CPU allow. It needs a C compiler.

search, proof   kernel values that the search and the certificate compute, over rows x support vectors
values/ns       the search's kernel values, over the time in tiles and updates, on one thread
peak            the multiply-adds in those values' dot products, as a share of one core's float32 peak;
                exp, packing and reading the cache take time but add nothing here
select ... rest shares of the one-thread fit; "rest" is outside the solver
2 threads       the speed-up over one thread
serial          the share of the fit that would explain that speed-up, by Amdahl's law
"""

import argparse
import math
import os
import subprocess
import tempfile
import time
from dataclasses import dataclass
from functools import cache
from pathlib import Path
from typing import Any
from unittest import mock

from cases import add_case_arguments, chosen_cases
from sklearn.base import clone
from timing import best_time

import fastsmo
from fastsmo._checks.inputs import as_matrix
from fastsmo._checks.typing import Figures
from fastsmo._engine import _simd
from fastsmo._engine._runtime import Team
from fastsmo._estimators.base import BaseSVM
from fastsmo._kernels.layout import arrange

PHASES = ("select", "tiles", "steps", "updates", "certify")  # the order of FIGURES["seconds"]
LEVEL_FLAGS = {
    "avx512": ["-DVECTOR_BYTES=64", "-mavx512f"],
    "avx2": ["-DVECTOR_BYTES=32", "-mavx2", "-mfma"],
    "baseline": ["-DVECTOR_BYTES=16"],
}
HEADER = (
    f"{'':16}{'seconds':>9}{'support':>9}{'search':>8}{'proof':>7}{'values/ns':>11}{'peak':>6}"
    + "".join(f"{phase:>8}" for phase in (*PHASES, "rest"))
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

    @property
    def serial_share(self) -> float:
        return min(max(2 / self.two_threads - 1, 0), 1)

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
    source, flags = Path(__file__).with_name("fma_peak.c"), ["-O3", "-ffp-contract=fast", *LEVEL_FLAGS[_simd.in_use()]]
    with tempfile.TemporaryDirectory() as folder:
        program = Path(folder, "fma_peak")
        subprocess.run([os.environ.get("CC", "cc"), *flags, source, "-o", program], check=True)
        return float(subprocess.check_output([program]))


def fastest_fit(model: BaseSVM, X: Any, y: Any) -> tuple[float, Figures]:
    """The seconds of the best of several fits, and the solver's account of that one."""
    fits = []

    def fit() -> None:
        start = time.perf_counter()
        model.fit(X, y)
        fits.append((time.perf_counter() - start, adopt.call_args.args[0].figures))

    with mock.patch.object(model, "_adopt_trained", wraps=model._adopt_trained) as adopt:
        best_time(fit)
    return min(fits, key=lambda timed: timed[0])


def limits(estimator: BaseSVM, X: Any, y: Any = None) -> Limits:
    """Measure any of the five estimators on any data."""
    model = clone(estimator).set_params(n_jobs=1)
    seconds, figures = fastest_fit(model, X, y)
    threaded_seconds = fastest_fit(clone(estimator).set_params(n_jobs=2), X, y)[0]
    phases = dict(zip(PHASES, figures["seconds"].sum(axis=0), strict=True))
    # The linear kernel works on w, so its count of kernel values says nothing.
    search, proof = figures["values"].sum(axis=0) if model.kernel != "linear" else (math.nan, math.nan)
    rate, floor = search / (phases["tiles"] + phases["updates"]), X.shape[0] * len(model.support_)
    # Zeros need no arithmetic, whichever container they come in.
    entries = arrange(as_matrix(X), Team(1), centred=estimator.kernel == "rbf").mean_entries  # as stored
    phases["rest"] = seconds - sum(phases.values())
    return Limits(
        seconds=seconds,
        support=len(model.support_),
        search_over_floor=search / floor,
        proof_over_floor=proof / floor,
        values_per_ns=rate / 1e9,
        share_of_peak=rate * entries / fma_peak(),
        time_shares={phase: spent / seconds for phase, spent in phases.items()},
        two_threads=seconds / threaded_seconds,
    )


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    add_case_arguments(parser)
    arguments = parser.parse_args()
    fastsmo.show_config()
    print(f"one core's peak: {2 * fma_peak() / 1e9:.1f} GFLOP/s in float32\n\n{HEADER}")
    for case in chosen_cases(arguments):
        print(limits(case.estimator(fastsmo), case.X, case.y).row(case.name), flush=True)


if __name__ == "__main__":
    main()
