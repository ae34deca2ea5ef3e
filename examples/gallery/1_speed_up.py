"""
Speed up a script without editing it
====================================

This job reads handwritten digits (Alpaydin and Kaynak, from the UCI repository), and knows only scikit-learn. It runs
once as it is, and once under the patch. ``fastsmo run script.py`` does the same to a whole program.
"""

import time

import matplotlib.pyplot as plt
import numpy as np
from sklearn.datasets import load_digits
from sklearn.model_selection import GridSearchCV, train_test_split
from sklearn.svm import SVC

import fastsmo

X, y = load_digits(return_X_y=True)
X_train, X_test, y_train, y_test = train_test_split(X, y, random_state=0)

# Copies that are shifted by a pixel make five times the rows.
images = X_train.reshape(-1, 8, 8)
shifted = [np.roll(images, step, axis) for step in (-1, 1) for axis in (1, 2)]
X_train = np.concatenate([images, *shifted]).reshape(-1, 64)
y_train = np.tile(y_train, 5)


def job():
    started = time.perf_counter()
    search = GridSearchCV(SVC(), {"C": [1, 10], "gamma": [0.0003, 0.001]}, cv=3).fit(X_train, y_train)
    print(search.best_params_, f"test accuracy {search.score(X_test, y_test):.3f}")
    return search, time.perf_counter() - started


_, before = job()
fastsmo.patch_sklearn()
with fastsmo.sharing():
    search, after = job()
fastsmo.unpatch_sklearn()

# %%
# The times are those of the machine that built this page, where scikit-learn's search uses one core.

figure, ax = plt.subplots(figsize=(7, 2.5), layout="constrained")
ax.bar_label(ax.barh(["under the patch", "scikit-learn"], [after, before]), fmt=" %.1f s")
ax.set(xlabel="seconds", title=f"A grid search on {len(X_train):,} digits", xmargin=0.12)

# %%
# The model is still scikit-learn's. `~fastsmo.audit` proves that it is optimal.

print(fastsmo.audit(search, X_train, y_train))
