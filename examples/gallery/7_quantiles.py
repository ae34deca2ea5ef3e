"""
Build a model that the library lacks
====================================

How much do households spend on food? In Engel's survey of 1857 the spread grows with income, so one curve is too
few. Quantile regression is an SVM with other bounds, and takes one call of `~fastsmo.solve_qp`.
"""

import matplotlib.pyplot as plt
import numpy as np
from statsmodels.datasets import engel

import fastsmo

data = engel.load_pandas().data
X = np.log(data[["income"]].to_numpy())
y = np.log(data["foodexp"].to_numpy())
K = fastsmo.KernelMatrix(X, kernel="rbf", gamma=0.2)
incomes = np.geomspace(400, 2800, 100)
C = 10

figure, ax = plt.subplots(layout="constrained")
ax.plot(data["income"], data["foodexp"], ".", color="grey")
for share in (0.9, 0.5, 0.1):
    result = fastsmo.solve_qp(K, -y, np.ones(len(y)), C * (share - 1), C * share)
    curve = K.dot(result.alpha, np.log(incomes)[:, None]) + result.b
    ax.plot(incomes, np.exp(curve), label=f"{share:.0%} spend less")
    print(f"{result.status}: {np.mean(y < K.dot(result.alpha) + result.b):.0%} of households lie under the curve")
ax.set(xlabel="income (francs a year)", ylabel="spent on food", xlim=(300, 2900))
ax.legend()
