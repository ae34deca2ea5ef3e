"""Marks for tests that compare with something that older libraries do differently."""

from inspect import signature

import pytest
from sklearn.utils.class_weight import compute_class_weight

balances_by_weight = pytest.mark.skipif(
    "sample_weight" not in signature(compute_class_weight).parameters, reason="this scikit-learn balances by counts"
)
