"""Pickles that name a class or a function by a module that it has since left."""

import pickle
from pathlib import Path

import pytest

import fastsmo

OLD = Path(__file__).parents[1] / "fixtures" / "old_names"


def unpickled(name):
    return pickle.loads((OLD / f"{name}.pickle").read_bytes())


def test_every_public_class_and_function():
    things = unpickled("names")
    assert len(things) == 19
    for name, thing in things.items():
        assert thing is getattr(fastsmo, name)


def test_an_error_keeps_its_witness():
    error = unpickled("error")  # from the points 0, 1 and 2, with the middle one in the other class
    assert type(error) is fastsmo.NotSeparableError and "not separable" in str(error)
    assert error.witness == pytest.approx([0.5, 1, 0.5])


def test_a_report():
    report = unpickled("report")  # of the points 0, 2 and 6, where a pair's objective is 2 / distance²
    objectives = {pair: own.dual_objective for pair, own in report.pairs.items()}
    assert report.ok and objectives == pytest.approx({("a", "b"): 2 / 4, ("a", "c"): 2 / 36, ("b", "c"): 2 / 16})


def test_a_progress_record_in_a_program_that_has_not_imported_fastsmo(run_python):
    printed = run_python(f"import pickle; print(pickle.load(open({str(OLD / 'progress.pickle')!r}, 'rb')))")
    assert printed == "Progress(n_iter=3, violation=0.5, objective=1.25, elapsed=2.0)\n"
