"""Class probabilities: a sigmoid for each pair of classes (Platt 2000), then coupling (Wu, Lin and Weng 2004).

As in LIBSVM, a pair's first class has probability 1 / (1 + exp(A·f + B)), where f is the Model's output.
"""

import numpy as np

from fastsmo._checks.typing import Floats, Indices
from fastsmo._engine._coupling import couple

LEAST_PROBABILITY = 1e-7  # of a class within a pair; LIBSVM's figure


def expit(odds: Floats) -> Floats:
    return 1 / (1 + np.exp(-odds.clip(-700, 700)))


def probabilities(decisions: Floats, sigmoids: Floats, n_classes: int, sweep: Indices | None = None) -> Floats:
    """[row, class], from a Model's [output, row] and each pair's A and B. `sweep` orders the classes for coupling."""
    if n_classes == 1:
        return np.ones((decisions.shape[1], 1))
    if n_classes == 2:
        odds = _odds(decisions, sigmoids)
        return expit(np.hstack([odds, -odds])).clip(LEAST_PROBABILITY, 1 - LEAST_PROBABILITY)
    return coupled_probabilities(decisions, sigmoids, np.arange(n_classes) if sweep is None else sweep)


def coupled_probabilities(decisions: Floats, sigmoids: Floats, sweep: Indices) -> Floats:
    return couple(_odds(decisions, sigmoids), sweep, LEAST_PROBABILITY)


def _odds(decisions: Floats, sigmoids: Floats) -> Floats:
    """[row, pair]: the log-odds of the pair's first class."""
    odds = np.multiply(decisions.T, -sigmoids[0], order="C")
    odds -= sigmoids[1]
    return odds
