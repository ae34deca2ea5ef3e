"""
See a margin and its proof
==========================

Two measurements nearly tell one grower's wines from the others' (Forina and others, from the UCI repository). The solid
line is the boundary, and the dashed ones are its margins. Only the marked rows, the support vectors, shape it.
"""

from sklearn.datasets import load_wine
from sklearn.preprocessing import StandardScaler

import fastsmo

wines, grower = load_wine(return_X_y=True, as_frame=True)
X = StandardScaler().set_output(transform="pandas").fit_transform(wines[["alcohol", "flavanoids"]])
y = (grower == 1).map({True: "second grower", False: "others"})

fit = fastsmo.solve(X, y, kernel="rbf", C=10)
fastsmo.plot.boundary(fit, X, y)
print(fit)

# %%
# The best possible objective lies between the primal and the dual. `~fastsmo.check_kkt` recomputes the proof from the
# data alone, and is not fooled by an answer that is slightly off.

print(fastsmo.check_kkt(X, y, fit.alpha, kernel="rbf", C=10).ok)
print(fastsmo.check_kkt(X, y, 0.99 * fit.alpha, kernel="rbf", C=10).ok)
