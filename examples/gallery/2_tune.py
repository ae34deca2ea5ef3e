"""
Tune a diagnosis, and score it honestly
=======================================

Which tumours are malignant? The measurements (Wolberg, Street and Mangasarian, from the UCI repository) have very
different units, so a scaler comes first. The search's fits share their work, which makes a fine grid cheap.
"""

import numpy as np
from sklearn.datasets import load_breast_cancer
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler

import fastsmo

X, y = load_breast_cancer(return_X_y=True)
grid = {"svc__C": 2.0 ** np.arange(-3, 12, 2), "svc__gamma": 2.0 ** np.arange(-13, 0, 2)}
search = fastsmo.GridSearchCV(make_pipeline(StandardScaler(), fastsmo.SVC()), grid).fit(X, y)
print(f"best: {search.best_score_:.3f}", search.best_estimator_[-1])
fastsmo.plot.heatmap(search)

# %%
# The best of many scores is a little too hopeful. Cross-validating the whole search gives a fair one.

scores = fastsmo.cross_val_score(search, X, y)
print(f"nested: {scores.mean():.3f} ± {scores.std():.3f}")
