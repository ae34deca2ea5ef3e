"""A saved pipeline in service, beside scikit-learn and ONNX Runtime: python benchmarks/serving.py [FILE]

Every contender serves the same scaler and support vectors, in a fresh process. It needs Linux, pandas, skl2onnx and
onnxruntime. Each figure is the least of several runs, and the contenders take their turns in each round.
"""

import argparse
import json
import os
import pickle
import subprocess
import sys
import tempfile
import time
from functools import partial
from pathlib import Path

import numpy as np
import pandas as pd
import skl2onnx
from cases import generate, read
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler

import fastsmo

ROUNDS = 9
BATCH_ROWS = 20_000
MOST_START_RATIO = 2
LEAST_FRAME_RATIO = 5

# Each defines predict(X). THREADS is 0 for every core.
LOADERS = {
    "`import numpy` alone": "predict = len",
    "scikit-learn": "import pickle; predict = pickle.load(open('model.pickle', 'rb')).predict",
    "ONNX Runtime": """
import onnxruntime
onnxruntime.disable_telemetry_events()
options = onnxruntime.SessionOptions()
options.intra_op_num_threads = THREADS
session = onnxruntime.InferenceSession('model.onnx', options)
predict = lambda X: session.run(['label'], {'X': X.astype('float32')})[0]""",
    "`load`": "import fastsmo; predict = fastsmo.load('model.npz').predict",
    "`load_predictor`": "import fastsmo; predict = fastsmo.load_predictor('model.npz').predict",
    "`compress`, `load_predictor`": "import fastsmo; predict = fastsmo.load_predictor('small.npz').predict",
}
FIRST_ROW = """
predict(numpy.array(ROW))
print(next(line.split()[1] for line in open('/proc/self/status') if line.startswith('VmHWM')))"""
IN_SERVICE = """
import json, time, timeit
X, labels = numpy.load('rows.npy'), numpy.load('labels.npy')
clock = time.process_time if THREADS else time.perf_counter
row = min(timeit.repeat(lambda: predict(X[:1]), timer=clock, number=50, repeat=20)) / 50
batch = min(timeit.repeat(lambda: predict(X), timer=clock, number=1, repeat=2 if row > 5e-4 else 5))
print(json.dumps([row, batch, numpy.mean(predict(X) == labels)]))"""


def prepare(X: np.ndarray, y: np.ndarray, folder: Path) -> None:
    batch = X[np.arange(BATCH_ROWS) % len(X)]
    ours = make_pipeline(StandardScaler(), fastsmo.SVC()).fit(X, y)
    small = fastsmo.compress(ours, X, verbose=False)
    theirs = fastsmo.to_sklearn(ours)
    fastsmo.save(ours, folder / "model.npz")
    fastsmo.save(small, folder / "small.npz")
    (folder / "model.pickle").write_bytes(pickle.dumps(theirs))
    graph = skl2onnx.to_onnx(theirs, np.float32(X[:1]), options={"zipmap": False})
    (folder / "model.onnx").write_bytes(graph.SerializeToString())
    np.save(folder / "rows.npy", batch)
    np.save(folder / "labels.npy", ours.predict(batch))
    report = small[-1].compression_
    print(f"{X.shape[0]:,} × {X.shape[1]}; {report.n_original:,} vectors, or {report.n_vectors:,} when compressed\n")


def run(code: str, folder: Path, one_thread: bool) -> tuple[float, str]:
    """The seconds that a fresh interpreter takes over this code, and what it prints."""
    # An installed package has its bytecode, so every side may keep theirs, whatever this shell says.
    environment = os.environ | {"PYTHONDONTWRITEBYTECODE": "", "PYTHONPYCACHEPREFIX": str(folder / "bytecode")}
    environment |= {"OMP_NUM_THREADS": "1", "OPENBLAS_NUM_THREADS": "1"} if one_thread else {}
    command = [sys.executable, "-c", f"import numpy\nTHREADS = {int(one_thread)}\n{code}"]
    started = time.perf_counter()
    child = subprocess.Popen(command, cwd=folder, env=environment, stdout=subprocess.PIPE, text=True)
    with child:
        output = child.stdout.read()
        _, status, usage = os.wait4(child.pid, 0)
    if status:
        raise RuntimeError(f"This failed:\n{code}")
    return usage.ru_utime + usage.ru_stime if one_thread else time.perf_counter() - started, output


def one_row_frames(X: np.ndarray, y: np.ndarray, one_thread: bool) -> tuple[float, float]:
    """The seconds that a bare SVC takes over a data frame of one row: ours, and scikit-learn's."""
    frame = pd.DataFrame(X).add_prefix("x")
    clock = time.process_time if one_thread else time.perf_counter
    ours = fastsmo.SVC().fit(frame, y)
    row = frame[:1]

    def seconds(model: object) -> float:
        started = clock()
        for _ in range(50):
            model.predict(row)
        return (clock() - started) / 50

    models = ours, ours.to_sklearn()
    first, second = np.min([[seconds(model) for model in models] for _ in range(ROUNDS)], axis=0)
    return first, second


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("file", nargs="?", type=Path, help="dense data in LIBSVM's format (default: generated data)")
    parser.add_argument("--one-thread", action="store_true", help="CPU time on one thread, for a busy machine")
    options = parser.parse_args()
    case = read(options.file, "SVC", {}) if options.file else generate("two-class")
    X, y = case.X, np.unique(case.y, return_inverse=True)[1]

    with tempfile.TemporaryDirectory() as name:
        prepare(X, y, Path(name))
        fresh = partial(run, folder=Path(name), one_thread=options.one_thread)
        first_row = f"\nROW = {X[:1].tolist()}{FIRST_ROW}"
        rounds = [{label: fresh(code + first_row) for label, code in LOADERS.items()} for _ in range(ROUNDS)]
        starts = {label: min(results[label] for results in rounds) for label in LOADERS}
        print(f"| | Start to first answer | Memory | One row | {BATCH_ROWS:,} rows | Same labels |\n{'|---' * 6}|")
        for k, (label, (seconds, kilobytes)) in enumerate(starts.items()):
            cells = " | | "
            if k:
                row, batch, same = json.loads(fresh(LOADERS[label] + IN_SERVICE)[1])
                cells = f"{1e6 * row:.0f} µs | {1e3 * batch:,.1f} ms | {same:.2%}"
            print(f"| {label} | {seconds:.2f} s | {int(kilobytes) / 1024:.0f} MB | {cells} |", flush=True)

    start_ratio = starts["`load_predictor`"][0] / starts["`import numpy` alone"][0]
    ours, theirs = one_row_frames(X, y, options.one_thread)
    print(f"\nload_predictor starts in {start_ratio:.2f} times NumPy's time (at most {MOST_START_RATIO}).")
    print(f"SVC on a frame of one row: {1e6 * ours:.0f} µs, against scikit-learn's {1e6 * theirs:.0f} µs: ", end="")
    print(f"{theirs / ours:.1f} times as fast (at least {LEAST_FRAME_RATIO}).")
    return int(start_ratio > MOST_START_RATIO or theirs / ours < LEAST_FRAME_RATIO)


if __name__ == "__main__":
    sys.exit(main())
