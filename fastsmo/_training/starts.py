"""Starts for a lone fit: its estimator's last model, or a scope's answer for the same rows, labels and weights."""

import math
from functools import cache
from typing import NamedTuple

import numpy as np

from fastsmo._checks.settings import Settings
from fastsmo._checks.typing import Floats, Indices
from fastsmo._engine._content import row_hashes
from fastsmo._kernels.data import Data, FeatureData
from fastsmo._kernels.tables import Hashes
from fastsmo._model.model import Model
from fastsmo._training.formulations import Formulation
from fastsmo._training.samples import Samples
from fastsmo._training.solutions import Solutions
from fastsmo._training.training import train

# A start costs a pass over its support vectors' columns. That pays only if a fit takes this many steps for each.
STEPS_WORTH_KEEPING = 3
LOWEST_RATIO, HIGHEST_RATIO = 1 / 2, 16  # of the new C to the old
LEAST_ROWS = 500  # a smaller fit is over about as soon as its rows are looked up


class Answer(NamedTuple):
    C: float
    keys: Hashes  # of its support vectors
    coef: Floats


def train_alone(data: Data, formulation: Formulation, samples: Samples, settings: Settings, C: float) -> Solutions:
    """One fit. In a scope, it starts from the last answer to the same problem, if that had a C near this one."""
    if not isinstance(data, FeatureData) or data.store is None or len(samples.rows) < LEAST_ROWS:
        return train(data, formulation, samples, settings, C)
    if math.inf == C or not (settings.is_unlimited and data.kernel.semidefinite):  # the start would decide the answer
        return train(data, formulation, samples, settings, C)

    # gamma="scale" is a sum, whose last bits depend on the order of the rows.
    kernel = data.kernel
    store = data.store
    family = len(samples.rows), kernel.name, float(f"{kernel.gamma:.9g}"), kernel.degree, kernel.coef0, formulation
    keys = cache(lambda: _member_keys(data, samples))
    start = None
    last = store.answer(family) and store.answer((family, int(keys().sum())))
    if last and LOWEST_RATIO <= C / last.C <= HIGHEST_RATIO:
        places = _match(last.keys, keys())
        start = np.zeros((len(last.coef), len(samples.rows)))
        start[:, places] = last.coef * (C / last.C)
    solutions = train(data, formulation, samples, settings, C, start)

    coef = solutions.coef[0]
    figures = solutions.figures
    is_hard = start is not None or figures["steps"].sum() > STEPS_WORTH_KEEPING * np.count_nonzero(coef)
    if is_hard and not figures["status"].any():
        used = coef.any(axis=0)
        answer = Answer(C, keys()[used], coef[:, used])
        store.keep_answer((family, int(keys().sum())), answer, answer.keys.nbytes + answer.coef.nbytes)
        store.keep_answer(family, True, 0)  # until then, no row need be hashed
    return solutions


def _member_keys(data: FeatureData, samples: Samples) -> Hashes:
    """Equal for members with the same row, target and weight."""
    members = np.empty((len(samples.rows), 3))
    members.view(np.uint64)[:, 0] = data.content.hashes[samples.rows]
    members[:, 1] = samples.weights
    members[:, 2] = (
        np.arange(samples.n_classes).repeat(samples.counts[0]) if samples.targets is None else samples.targets
    )
    return row_hashes(members, data.content.team)


def start_from_model(model: Model, data: Data, samples: Samples) -> Floats | None:
    """[other class, member]: the model's coefficients, on the rows that equal its support vectors."""
    if len(model.coef) != max(samples.n_classes - 1, 1):
        return None
    places = np.where(model.support < data.n_rows, model.support, -1)
    if isinstance(data, FeatureData) and model.kernel.has_features and len(places):
        found = _follow(row_hashes(model.vectors, data.content.team), model.support, data.content.hashes)
        # Where the features have changed, as by a new scaling, the same positions are the best guess.
        places = found if (found >= 0).any() else places
    start = np.zeros((len(model.coef), data.n_rows))
    start[:, places[places >= 0]] = model.coef[:, places >= 0]
    return start[:, samples.rows]


def _follow(wanted: Hashes, positions: Indices, hashes: Hashes) -> Indices:
    """Where rows have gone. Equal rows can differ in their targets, so one that moved as most did keeps that place."""
    places = _match(wanted, hashes)
    found = places >= 0
    if not found.any():
        return places
    shifts, counts = np.unique(places[found] - positions[found], return_counts=True)
    for shift in (shifts[counts.argmax()], 0):
        moved = (positions + shift).clip(0, len(hashes) - 1)
        kept = (hashes[moved] == wanted) & (moved == positions + shift)
        if np.count_nonzero(kept) > np.count_nonzero(found) / 2:
            places = np.where(kept, moved, np.where(np.isin(places, moved[kept]), -1, places))
    return places


def _match(wanted: Hashes, hashes: Hashes) -> Indices:
    """A place among `hashes` for each, or -1. Equal ones get different places."""
    order = hashes.argsort(kind="stable")
    own_order = wanted.argsort(kind="stable")
    ascending = wanted[own_order]
    repeats = np.arange(len(wanted)) - np.searchsorted(ascending, ascending)
    ranks = np.searchsorted(hashes[order], ascending) + repeats
    candidates = order[ranks.clip(max=len(order) - 1)]
    places = np.empty(len(wanted), np.intp)
    places[own_order] = np.where((ranks < len(order)) & (hashes[candidates] == ascending), candidates, -1)
    return places
