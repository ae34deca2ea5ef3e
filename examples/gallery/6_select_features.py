"""
Choose a few measurements
=========================

The l1 penalty sets most weights to exactly zero. As C rises from `~fastsmo.l1_min_c`, measurements join the model in
turn. A handful of these 30 (Wolberg, Street and Mangasarian, from the UCI repository) tell tumours apart nearly as
well as all of them.
"""

import matplotlib.pyplot as plt
import numpy as np
from sklearn.datasets import load_breast_cancer
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler, scale

import fastsmo

X, y = load_breast_cancer(return_X_y=True, as_frame=True)
Cs = fastsmo.l1_min_c(scale(X), y) * np.geomspace(1.2, 1000, 25)
pipeline = make_pipeline(StandardScaler(), fastsmo.LinearSVC(penalty="l1"))
search = fastsmo.GridSearchCV(pipeline, {"linearsvc__C": Cs}).fit(X, y)
weights = np.array([pipeline.set_params(linearsvc__C=C).fit(X, y)[-1].coef_[0] for C in Cs])

figure, (upper, lower) = plt.subplots(2, sharex=True, layout="constrained")
upper.semilogx(Cs, search.cv_results_["mean_test_score"])
upper.set_ylabel("held-out accuracy")
lower.step(Cs, np.count_nonzero(weights, axis=1), where="mid")
lower.set(xlabel="C", ylabel="measurements used")
print(f"At C = {Cs[4]:.4f}:", ", ".join(X.columns[weights[4] != 0]))
