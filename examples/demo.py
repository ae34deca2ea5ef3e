"""Trains on two of scikit-learn's bundled data sets, and times scikit-learn on the same fits."""

import timeit
from collections.abc import Callable

import sklearn.svm
from sklearn.datasets import load_breast_cancer, load_digits
from sklearn.model_selection import train_test_split
from sklearn.preprocessing import scale

import fastsmo


def print_times(ours: Callable[[], object], theirs: Callable[[], object]) -> None:
    our_time, their_time = (min(timeit.repeat(fit, number=1, repeat=5)) for fit in (ours, theirs))
    print(f"fit: fastsmo {1e3 * our_time:.2f} ms, scikit-learn {1e3 * their_time:.2f} ms\n")


def breast_cancer() -> None:
    X, y = load_breast_cancer(return_X_y=True)
    X = scale(X)
    print(f"Breast cancer, standardised: {X.shape[0]} rows, {X.shape[1]} features")
    print(fastsmo.solve(X, y))
    print_times(lambda: fastsmo.solve(X, y), lambda: sklearn.svm.SVC(kernel="linear").fit(X, y))


def digits() -> None:
    X, X_test, y, y_test = train_test_split(*load_digits(return_X_y=True), random_state=0)
    print(f"Digits, RBF kernel: {X.shape[0]} rows, {X.shape[1]} features, 10 classes")
    ours, theirs = fastsmo.SVC().fit(X, y), sklearn.svm.SVC().fit(X, y)
    print(ours.kkt_)
    print(f"test accuracy: fastsmo {ours.score(X_test, y_test):.2%}, scikit-learn {theirs.score(X_test, y_test):.2%}")
    print_times(lambda: ours.fit(X, y), lambda: theirs.fit(X, y))


if __name__ == "__main__":
    breast_cancer()
    digits()
