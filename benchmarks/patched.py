"""Times jobs in other libraries on generated data, as they are and under the patch and a sharing scope.

It needs the dependency group "libraries". "Score" is the job's own measure of its result, such as an accuracy.
"Served" counts the fits that fastsmo ran, out of all the job's SVM fits.
"""

import argparse
import logging
import statistics
import time
import warnings
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from logging.handlers import BufferingHandler
from typing import Any

import nibabel
import numpy as np
from imblearn.over_sampling import SMOTE, SVMSMOTE
from imblearn.pipeline import make_pipeline
from mne import set_log_level
from mne.decoding import GeneralizingEstimator, SlidingEstimator, Vectorizer, cross_val_multiscore
from nilearn.decoding import Decoder, DecoderRegressor, SearchLight
from pyod.models.ocsvm import OCSVM
from scipy.ndimage import gaussian_filter
from sklearn import svm
from sklearn.datasets import make_classification
from sklearn.metrics import roc_auc_score
from sklearn.model_selection import GridSearchCV
from sklearn.neighbors import KNeighborsClassifier
from sklearn.preprocessing import StandardScaler

import fastsmo

MOST_REPEATS = 3
REPEAT_SECONDS = 5.0
Job = Callable[[float], Callable[[], float]]  # size -> the part to time, which returns its score


def rare_class(rows: int) -> tuple[np.ndarray, np.ndarray]:
    return make_classification(rows, 20, n_informative=8, weights=[0.9], flip_y=0.03, random_state=0)


def scans(count: int, side: int) -> tuple[Any, Any, np.ndarray]:
    """Smooth noise in a cube of voxels, a mask, and the strength of a signal in one region of each scan."""
    random = np.random.default_rng(0)
    strengths = random.normal(size=count)
    voxels = gaussian_filter(random.normal(size=(side, side, side, count)), (1, 1, 1, 0))
    voxels[2:6, 2:6, 2:6] += 0.15 * strengths
    affine = np.diag([4.0, 4.0, 4.0, 1.0])
    return nibabel.Nifti1Image(voxels, affine), nibabel.Nifti1Image(np.ones((side,) * 3, np.int8), affine), strengths


def epochs(count: int, channels: int, times: int, strength: float = 0.3) -> tuple[np.ndarray, np.ndarray]:
    """[epoch, channel, time], in volts, with a response to one of two conditions that rises and falls."""
    random = np.random.default_rng(0)
    conditions = random.integers(2, size=count)
    response = strength * np.outer(random.normal(size=channels), np.hanning(times))
    return 1e-6 * (random.normal(size=(count, channels, times)) + conditions[:, None, None] * response), conditions


def pyod_detector(size: float) -> Callable[[], float]:
    X, outliers = rare_class(round(15_000 * size))
    held = len(X) // 3
    X[outliers == 1] *= 1.5
    return lambda: roc_auc_score(outliers[:held], OCSVM().fit(X[held:]).decision_function(X[:held]))


def imblearn_svmsmote(size: float) -> Callable[[], float]:
    X, y = rare_class(round(25_000 * size))
    held = len(y) // 20

    def run() -> float:
        resampled = SVMSMOTE(random_state=0).fit_resample(X[held:], y[held:])
        return KNeighborsClassifier().fit(*resampled).score(X[:held], y[:held])

    return run


def imblearn_search(size: float) -> Callable[[], float]:
    X, y = rare_class(round(3000 * size))
    pipeline = make_pipeline(StandardScaler(), SMOTE(random_state=0), svm.SVC())
    return lambda: GridSearchCV(pipeline, {"svc__C": [1, 10, 100]}, scoring="roc_auc").fit(X, y).best_score_


def decoding(kind: Any, estimator: Any, size: float) -> Callable[[], float]:
    images, mask, strengths = scans(round(400 * size), 16)
    y = strengths if kind is DecoderRegressor else strengths > 0
    decoder = kind(estimator, mask=mask, cv=5, screening_percentile=100, standardize="zscore_sample")
    return lambda: np.mean(list(decoder.fit(images, y).cv_scores_.values()))


def nilearn_decoder(size: float) -> Callable[[], float]:
    return decoding(Decoder, "svc", size)


def nilearn_decoder_l1(size: float) -> Callable[[], float]:
    return decoding(Decoder, "svc_l1", size)


def nilearn_regressor(size: float) -> Callable[[], float]:
    return decoding(DecoderRegressor, "svr", size)


def nilearn_searchlight(size: float) -> Callable[[], float]:
    images, mask, strengths = scans(round(200 * size), 6)
    return lambda: SearchLight(mask, radius=6, cv=3).fit(images, strengths > 0).scores_.mean()


def mne_sliding(size: float) -> Callable[[], float]:
    X, y = epochs(round(600 * size), 64, 20)
    sliding = SlidingEstimator(make_pipeline(StandardScaler(), svm.SVC(kernel="linear")), scoring="roc_auc")
    return lambda: cross_val_multiscore(sliding, X, y, cv=5).mean()


def mne_generalizing(size: float) -> Callable[[], float]:
    X, y = epochs(round(600 * size), 64, 20)
    generalizing = GeneralizingEstimator(make_pipeline(StandardScaler(), svm.SVC()), scoring="roc_auc")
    return lambda: cross_val_multiscore(generalizing, X, y, cv=5).mean()


def mne_whole_epochs(size: float) -> Callable[[], float]:
    X, y = epochs(round(1000 * size), 64, 50, strength=0.1)
    return lambda: cross_val_multiscore(make_pipeline(Vectorizer(), StandardScaler(), svm.SVC()), X, y, cv=5).mean()


JOBS: dict[str, Job] = {
    job.__name__.replace("_", "-"): job
    for job in (
        *(pyod_detector, imblearn_svmsmote, imblearn_search),
        *(nilearn_decoder, nilearn_decoder_l1, nilearn_regressor, nilearn_searchlight),
        *(mne_sliding, mne_generalizing, mne_whole_epochs),
    )
}


@contextmanager
def patched() -> Iterator[None]:
    """Each run has a scope of its own, so that it gains nothing from the run before."""
    fastsmo.patch_sklearn()
    try:
        with fastsmo.sharing():
            yield
    finally:
        fastsmo.unpatch_sklearn()


def under_patch(run: Callable[[], float]) -> tuple[float, int, int]:
    """The score, the fits that fastsmo served, and all the fits."""
    logger = logging.getLogger("fastsmo.patch")
    handler = BufferingHandler(capacity=10**9)
    logger.setLevel(logging.INFO)
    logger.addHandler(handler)
    try:
        with patched():
            score = run()
    finally:
        logger.removeHandler(handler)
        logger.setLevel(logging.NOTSET)
    fits = [line for record in handler.buffer if "ran the fit" in (line := record.getMessage())]
    return score, sum("fastsmo ran" in line for line in fits), len(fits)


def timed(call: Callable[[], Any], clock: Callable[[], float]) -> tuple[float, Any]:
    """The least time of a few runs, and the result."""
    times: list[float] = []
    while len(times) < MOST_REPEATS and sum(times) < REPEAT_SECONDS:
        start = clock()
        result = call()
        times.append(clock() - start)
    return min(times), result


def race(name: str, size: float, clock: Callable[[], float]) -> float:
    """Prints one row of the table, and returns the gain."""
    run = JOBS[name](size)
    after, (score, served, fits) = timed(lambda: under_patch(run), clock)
    before, their_score = timed(run, clock)
    cells = f"{before:.2f} s", f"{after:.2f} s", f"{before / after:.1f}×", f"{their_score:.4f}", f"{score:.4f}"
    print(f"| `{name}` | {' | '.join(cells)} | {served} of {fits} |", flush=True)
    return before / after


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--jobs", nargs="+", choices=JOBS, default=list(JOBS))
    parser.add_argument("--size", type=float, default=1.0, help="multiplies the number of rows")
    parser.add_argument("--cpu-time", action="store_true", help="for a busy machine; set OMP_NUM_THREADS=1 too")
    arguments = parser.parse_args()
    clock = time.process_time if arguments.cpu_time else time.perf_counter
    set_log_level("ERROR")
    warnings.filterwarnings("ignore", module="nilearn|__main__")

    fastsmo.show_config()
    print("\n| Job | Before | After | Gain | Score before | Score after | Served |\n|---|---|---|---|---|---|---|")
    gains = [race(name, arguments.size, clock) for name in arguments.jobs]
    print(f"\nGeometric mean: {statistics.geometric_mean(gains):.1f}×")


if __name__ == "__main__":
    main()
