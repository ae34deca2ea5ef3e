"""Times the command line's start and its reading of a large file: python benchmarks/command_line.py

It needs LIBSVM's svm-train. Each figure is the least of several runs, taken in turn with its yardstick's.
"""

import argparse
import os
import shutil
import subprocess
import sys
import tempfile
import time
from pathlib import Path

import numpy as np

TRAIN = [sys.executable, "-c", "import sys; from fastsmo._cli import main_train; sys.exit(main_train())"]
IMPORTS = [sys.executable, "-c", "import numpy, scipy.sparse"]
MOST_START_RATIO = 1.5
MOST_READ_RATIO = 1.0


def as_text(labels: np.ndarray, columns: np.ndarray, values: np.ndarray, form: str) -> str:
    rows = zip(labels.tolist(), columns.tolist(), values.tolist(), strict=True)
    return "".join(f"{y} {' '.join(f'{j}:{x:{form}}' for j, x in zip(js, xs, strict=True))}\n" for y, js, xs in rows)


def small_problem(random: np.random.Generator) -> str:
    """With heart_scale's shape, and classes that overlap about as much."""
    X = random.uniform(-1, 1, (270, 13))
    labels = np.where(X[:, :4].sum(axis=1) + 0.6 * random.normal(size=270) > 0, 1, -1)
    return as_text(labels, np.tile(np.arange(1, 14), (270, 1)), X, "g")


def large_files(random: np.random.Generator) -> dict[str, str]:
    """A block of rows for each. They have one label, so both programs read them and find nothing to solve."""
    shape = (500, 100)
    labels = np.ones(500, int)
    dense = np.ones(shape, int).cumsum(axis=1)
    sparse = random.integers(1, 1000, shape).cumsum(axis=1)
    return {
        "dense, 6 digits": as_text(labels, dense, random.uniform(-1, 1, shape), "g"),
        "dense, 17 digits": as_text(labels, dense, random.normal(size=shape), ".17g"),
        "dense, exponents": as_text(labels, dense, random.normal(size=shape), "e"),
        "sparse, binary": as_text(labels, sparse, np.ones(shape), "g"),
    }


def side_by_side(ours: list[str], theirs: list[str], repeats: int, folder: Path) -> tuple[float, float]:
    # An installed package has its bytecode, so both sides may keep theirs, whatever this shell says.
    environment = os.environ | {"PYTHONDONTWRITEBYTECODE": "", "PYTHONPYCACHEPREFIX": str(folder / "bytecode")}

    def seconds(command: list[str]) -> float:
        start = time.perf_counter()
        subprocess.run(command, cwd=folder, env=environment, check=True, capture_output=True)
        return time.perf_counter() - start

    first, second = np.min([(seconds(ours), seconds(theirs)) for _ in range(repeats)], axis=0)
    return first, second


def report(job: str, yardstick: str, ours: float, theirs: float, most: float) -> bool:
    print(f"| {job} | {ours:.3f} s | {yardstick} | {theirs:.3f} s | {ours / theirs:.2f} | {most:g} |", flush=True)
    return ours <= most * theirs


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--small", type=Path, help="a small data file, such as heart_scale (default: one like it)")
    parser.add_argument("--megabytes", type=float, default=100, help="the size of the large files (default 100)")
    options = parser.parse_args()
    random = np.random.default_rng(0)
    if not shutil.which("svm-train"):
        parser.error("svm-train is not installed (Debian: libsvm-tools)")

    print("| Job | fastsmo-train | Yardstick | Its time | Ratio | At most |\n|---|---|---|---|---|---|")
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        (folder / "data").write_bytes(options.small.read_bytes() if options.small else small_problem(random).encode())
        times = side_by_side([*TRAIN, "data"], IMPORTS, 10, folder)
        job = f"Train on {options.small.name if options.small else '270 × 13'}"
        met = [report(job, f"`{IMPORTS[-1]}`", *times, MOST_START_RATIO)]
        for kind, block in large_files(random).items():
            (folder / "data").write_text(block * max(round(1e6 * options.megabytes / len(block)), 1))
            times = side_by_side([*TRAIN, "data"], ["svm-train", "data"], 2, folder)
            met.append(report(f"Read {options.megabytes:g} MB: {kind}", "`svm-train`", *times, MOST_READ_RATIO))
    return int(not all(met))


if __name__ == "__main__":
    sys.exit(main())
