"""Sorts fits' rows by class, and lists the points of their pairs of classes. See fastsmo._training.samples.

NumPy needs dozens of calls for this, which take as long as a small fit does.
"""

import numpy as np

from fastsmo._engine._runtime cimport Arena
from fastsmo._engine._simd cimport Index


def sort_members(const Index[::1] starts, const double[:] weights, const Index[:] labels, Index n_classes):
    """Of the entries with a positive weight: where each fit's begin, counts[fit, class], and their positions.

    `labels` is None if there is one class.
    """
    cdef Index fit, k, cell, total = 0, n_fits = starts.shape[0] - 1
    cdef Index[:, ::1] counts = np.zeros((n_fits, n_classes), np.intp)
    cdef Index[::1] own_starts = np.zeros(n_fits + 1, np.intp)
    cdef Arena arena = Arena()
    cdef Index *places = arena.indices(n_classes)
    if starts[n_fits] != weights.shape[0] or (labels is not None and labels.shape[0] != weights.shape[0]):
        raise ValueError("Each entry needs one weight and one label.")
    for fit in range(n_fits):
        for k in range(starts[fit], starts[fit + 1]):
            cell = 0 if labels is None else labels[k]
            if not 0 <= cell < n_classes:
                raise ValueError(f"A label's index must be under {n_classes}; got {cell}.")
            counts[fit, cell] += weights[k] > 0
            total += weights[k] > 0
        own_starts[fit + 1] = total

    cdef Index[::1] positions = np.empty(total, np.intp)
    for fit in range(n_fits):
        for cell in range(n_classes):
            places[cell] = places[cell - 1] + counts[fit, cell - 1] if cell else own_starts[fit]
        for k in range(starts[fit], starts[fit + 1]):
            if weights[k] > 0:
                cell = 0 if labels is None else labels[k]
                positions[places[cell]] = k
                places[cell] += 1
    return own_starts.base, counts.base, positions.base


def pair_points(const Index[:, ::1] counts, const Index[:] fits, const Index[:] firsts, const Index[:] seconds):
    """For these pairs of classes: where each one's points begin; and each point's member, row of `coef`, and sign."""
    cdef Index k, side, own, member, point = 0, n_pairs = fits.shape[0], n_classes = counts.shape[1]
    cdef Index[::1] starts = np.zeros(n_pairs + 1, np.intp)
    cdef Arena arena = Arena()
    cdef Index *class_starts = arena.indices(counts.shape[0] * n_classes + 1)
    class_starts[0] = 0
    for k in range(counts.shape[0] * n_classes):
        class_starts[k + 1] = class_starts[k] + counts[k // n_classes, k % n_classes]
    for k in range(n_pairs):
        starts[k + 1] = starts[k] + counts[fits[k], firsts[k]] + counts[fits[k], seconds[k]]

    cdef Index[::1] members = np.empty(starts[n_pairs], np.intp), coef_rows = np.empty(starts[n_pairs], np.intp)
    cdef double[::1] signs = np.empty(starts[n_pairs])
    for k in range(n_pairs):
        for side in range(2):
            own = fits[k] * n_classes + (seconds[k] if side else firsts[k])
            for member in range(class_starts[own], class_starts[own + 1]):
                members[point] = member
                coef_rows[point] = firsts[k] if side else seconds[k] - 1
                signs[point] = -1 if side else 1
                point += 1
    return starts.base, members.base, coef_rows.base, signs.base
