"""A model that predicts as LIBSVM does: ties go to the label listed first, and rows may have any width."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from fastsmo._checks.lazy import cached_property
from fastsmo._checks.sparse import csr_like, issparse
from fastsmo._checks.state import State, indices
from fastsmo._checks.typing import Floats, Indices, Matrix
from fastsmo._model.model import Model
from fastsmo._model.pairs import class_pairs
from fastsmo._model.predictors import Hardware
from fastsmo._model.probabilities import probabilities

LEAST_DENSITY = 0.25  # of a matrix that is worth holding dense


@dataclass(frozen=True, eq=False)
class ListedModel(Model):
    listed: Indices  # the classes in the file's order; [0] if there are none

    def decision(self, X: Any, hardware: Hardware, finish: Callable[[Floats], Floats] = np.transpose) -> Floats:
        model, X = same_width(self._sorted, X)
        return model.decision(X, hardware, finish)

    def winners(self, X: Any, hardware: Hardware) -> Indices:
        model, X = same_width(self._as_listed, X)
        winners = model.winners(X, hardware)
        return self.listed[winners] if len(self.listed) > 1 else winners

    def vote(self, outputs: Floats) -> Indices:
        if len(self.listed) == 1:
            return super().vote(outputs)
        pairs, signs = _old_pairs(self.listed)
        return self.listed[super().vote(outputs[pairs] * signs[:, None])]

    def probabilities(self, outputs: Floats, sigmoids: Floats) -> Floats:
        """Coupling stops at a tolerance, so it sweeps the classes in the file's order."""
        return probabilities(outputs, sigmoids, len(self.counts), self.listed)

    def describe(self, *, sharing: bool = False) -> State:
        return super().describe(sharing=sharing) | {"libsvm_order": self.listed}

    @cached_property
    def _sorted(self) -> Model:
        return reorder_classes(self, np.arange(len(self.listed)))

    @cached_property
    def _as_listed(self) -> Model:
        return reorder_classes(self, self.listed)


def same_width(model: Model, X: Matrix) -> tuple[Model, Matrix]:
    """A feature that one side lacks is zero there. A missing kernel value is not, and stays an error."""
    if not model.kernel.has_features:
        return replace(model, n_features=max(model.n_features, X.shape[1])), X
    if X.shape[1] < model.n_features:
        return model, _widen(X, model.n_features, model.vectors)
    if X.shape[1] > model.n_features:
        return replace(model, source=_widen(model.vectors, X.shape[1], X), n_features=X.shape[1]), X
    return model, X


def _widen(X: Matrix, width: int, wide: Matrix) -> Matrix:
    """With zeros added. Only a sparse matrix can be too wide to pad, so X becomes one only if `wide` is."""
    if issparse(X):
        return dense_if_full(csr_like(X, X.data, X.indices, X.indptr, width))
    if not issparse(wide):
        return np.pad(X, [(0, 0), (0, width - X.shape[1])])
    rows, columns = X.nonzero()
    indptr = np.searchsorted(rows, np.arange(len(X) + 1))
    return dense_if_full(csr_like(wide, X[rows, columns], columns, indptr, width))


def dense_if_full(X: Matrix) -> Matrix:
    return X.toarray() if X.nnz >= LEAST_DENSITY * max(X.shape[0], 1) * X.shape[1] else X


def _old_pairs(order: Indices) -> tuple[Indices, Floats]:
    """For each pair of the classes in this order: which pair it was, and −1 if it has turned round."""
    first, second = class_pairs(len(order))
    pair = np.empty((len(order), len(order)), np.intp)
    pair[first, second] = pair[second, first] = np.arange(len(first))
    return pair[order[first], order[second]], np.where(order[first] < order[second], 1.0, -1.0)


def reorder_classes(model: Model, order: Indices) -> Model:
    """The plain model whose class c is this one's class order[c]."""
    if (np.diff(order) > 0).all():
        return Model(
            model.kernel, model.support, model.vectors, model.counts, model.coef, model.intercept, model.n_features
        )
    places = np.split(np.arange(len(model.support)), model.counts.cumsum()[:-1])
    blocks: list[Floats] = []
    for own in order:
        others = order[order != own]
        turned = (others < own) != (np.arange(len(others)) < len(blocks))
        blocks.append(model.coef[np.ix_(others - (others > own), places[own])] * np.where(turned, -1, 1)[:, None] + 0.0)
    moved = np.concatenate([places[own] for own in order])
    vectors = model.vectors[moved] if model.kernel.has_features else model.vectors
    pairs, signs = _old_pairs(order)
    coef = np.ascontiguousarray(np.hstack(blocks))
    intercept = model.intercept[pairs] * signs
    return Model(model.kernel, model.support[moved], vectors, model.counts[order], coef, intercept, model.n_features)


def reorder_sigmoids(sigmoids: Floats, order: Indices) -> Floats:
    """Turning a pair round negates both its decision value and its log-odds, so A stays and B changes sign."""
    if len(order) == 1:
        return sigmoids
    pairs, signs = _old_pairs(order)
    return np.array([sigmoids[0, pairs], sigmoids[1, pairs] * signs])


def with_listing(model: Model, listed: Indices) -> ListedModel:
    return ListedModel(**replace(model, source=model.vectors).__getstate__(), listed=listed)


def restore_model(state: State, n_classes: int, n_rows: int, *, bare: bool = False) -> Model:
    """Any kind. The arguments are those of Model.restore."""
    model = Model.restore(state, n_classes, n_rows, bare=bare)
    if state["libsvm_order"] is None:
        return model
    listed = indices(state, "libsvm_order", n_classes, n_classes)
    if len(set(listed.tolist())) != n_classes:
        raise ValueError("libsvm_order lists a class twice.")
    return with_listing(model, listed)
