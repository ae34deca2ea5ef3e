"""
Restore a photo from a fifth of its pixels
==========================================

Each known pixel is a row, and a regression on its position fills in the rest. That is a fit on 32,000 rows and a
prediction of 160,000. The photo comes with scikit-learn, which credits danielbuechele and vultilion on Flickr
(CC BY 2.0).
"""

import time

import matplotlib.pyplot as plt
import numpy as np
from sklearn.datasets import load_sample_image

import fastsmo

photo = load_sample_image("flower.jpg")[:400, 110:510].mean(axis=2) / 255
positions = np.indices(photo.shape).reshape(2, -1).T
known = np.random.default_rng(0).random(photo.shape) < 0.2

started = time.perf_counter()
model = fastsmo.SVR(gamma=0.01, C=0.2, epsilon=0.02).fit(positions[known.ravel()], photo[known])
restored = model.predict(positions).reshape(photo.shape)
print(f"{known.sum():,} rows, {len(model.support_):,} support vectors, {time.perf_counter() - started:.1f} s")
print(f"mean error in the unknown pixels: {np.abs(restored - photo)[~known].mean():.1%} of white")
print(model.kkt_)

figure, axes = plt.subplots(1, 3, figsize=(10, 3.7), layout="constrained")
images = {"known": photo * known, "restored": restored, "original": photo}
for ax, (title, image) in zip(axes, images.items(), strict=True):
    ax.imshow(image, cmap="gray", vmin=0, vmax=1)
    ax.set(title=title, xticks=[], yticks=[])
