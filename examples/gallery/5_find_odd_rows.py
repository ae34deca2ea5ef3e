"""
Find the odd ones out
=====================

A one-class model needs no labels. Here one learns what each handwritten digit (Alpaydin and Kaynak, from the UCI
repository) looks like, and ranks new images by how far outside its region they fall.
"""

import matplotlib.pyplot as plt
from sklearn.datasets import load_digits

import fastsmo

X, y = load_digits(return_X_y=True)
figure, axes = plt.subplots(2, 10, figsize=(10, 2.4), layout="constrained", subplot_kw={"xticks": [], "yticks": []})
for digit in range(10):
    seen = X[y == digit][::2]
    new = X[y == digit][1::2]
    scores = fastsmo.OneClassSVM(nu=0.5).fit(seen).decision_function(new)
    axes[0, digit].imshow(new[scores.argmax()].reshape(8, 8), cmap="gray_r")
    axes[1, digit].imshow(new[scores.argmin()].reshape(8, 8), cmap="gray_r")
axes[0, 0].set_ylabel("typical")
axes[1, 0].set_ylabel("oddest")
