"""Draws the README's picture: python examples/plot_boundary.py docs/boundary.png"""

import sys

import matplotlib.pyplot as plt
from sklearn.datasets import make_moons

import fastsmo

X, y = make_moons(200, noise=0.2, random_state=0)
model = fastsmo.SVC(C=10, gamma=1).fit(X, y)

plt.rcParams["legend.loc"] = "upper right"
figure, ax = plt.subplots(figsize=(9, 4.8), layout="constrained")
fastsmo.plot.boundary(model, X, y, ax=ax)
ax.set_title("fastsmo.SVC(C=10, gamma=1)")
figure.savefig(sys.argv[1] if len(sys.argv) > 1 else "boundary.png", dpi=110)
