"""Fixtures for the engine's tests."""

import numpy as np
import pytest

from fastsmo._engine import _batch, _policy
from fastsmo._functions import stages
from fastsmo._training import devices


@pytest.fixture
def set_policy():
    """Sets some of the solver's constants, until the test ends."""
    usual = {}

    def change(**values):
        usual.update(_policy.change(**values) | usual)

    yield change
    _policy.change(**usual)


@pytest.fixture
def work_done(monkeypatch):
    """Returns the solver's totals, by name, over the fits since it was last called."""
    records = []

    def solve_and_record(*arguments):
        answer = _batch.solve_batch(*arguments)
        records.append(answer[2])
        return answer

    def totals():
        work = np.concatenate(records)
        records.clear()
        return {name: work[name].sum() for name in work.dtype.names}

    for module in devices, stages:
        monkeypatch.setattr(module, "solve_batch", solve_and_record)
    return totals
