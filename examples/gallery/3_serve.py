"""
Shrink a model and put it into service
======================================

Who will see a doctor this year? The records of the RAND Health Insurance Experiment are noisy, so an SVM keeps most of
them as support vectors. `~fastsmo.compress` finds a few that give the same labels.
"""

import tempfile
from pathlib import Path

import matplotlib.pyplot as plt
from sklearn.model_selection import train_test_split
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler
from statsmodels.datasets import randhie

import fastsmo

X = randhie.load_pandas().data
y = X.pop("mdvis") > 1
X_train, X_test, y_train, y_test = train_test_split(X, y, random_state=0)

full = make_pipeline(StandardScaler(), fastsmo.SVC()).fit(X_train, y_train)
small = fastsmo.compress(full, X_train)
print(small[-1].compression_)
print(f"test accuracy: {full.score(X_test, y_test):.3f} before, {small.score(X_test, y_test):.3f} after")

figure, ax = plt.subplots(layout="constrained")
ax.plot(full.decision_function(X_test), small.decision_function(X_test), ".", markersize=3)
ax.axhline(0, color="grey", linewidth=0.5)
ax.axvline(0, color="grey", linewidth=0.5)
ax.set_xlabel(f"decision value, from {len(full[-1].support_):,} vectors")
ax.set_ylabel(f"from {len(small[-1].support_):,} vectors")

# %%
# The file holds the scaler too. The process that serves it needs only NumPy and fastsmo.

with tempfile.TemporaryDirectory() as folder:
    path = Path(folder) / "visits.npz"
    fastsmo.save(small, path)
    print(f"{path.stat().st_size / 1000:.0f} kB", fastsmo.load_predictor(path).predict(X_test[:5]))
