"""Keeps one of the sweep's problems as a file, so that it outlives changes to how problems are drawn."""

import json

import numpy as np
from sweep_problems import Problem

ARRAYS = ("X", "y", "weights")


def save(problem, path):
    """Before it is fitted, as a fit draws from its generator."""
    fields = {name: value for name, value in vars(problem).items() if name not in ARRAYS}
    fields["random"] = problem.random.bit_generator.state
    np.savez_compressed(path, fields=json.dumps(fields), **{name: getattr(problem, name) for name in ARRAYS})


def load(path):
    with np.load(path) as stored:
        fields = json.loads(str(stored["fields"]))
        arrays = {name: stored[name] for name in ARRAYS}
    random = np.random.default_rng()
    random.bit_generator.state = fields.pop("random")
    return Problem(**fields, **arrays, random=random)
