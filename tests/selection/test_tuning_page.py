"""The programs in docs/tuning.md run, and those in a scope read what it keeps."""

import re
from pathlib import Path

import pytest

from fastsmo._kernels import tables

PAGE = (Path(__file__).parents[2] / "docs" / "tuning.md").read_text(encoding="utf-8")
FIRST, *OTHERS = re.findall(r"```python\n(.*?)```", PAGE, re.DOTALL)


def run(*programs):
    names = {"__name__": "tuning"}
    for program in programs:
        exec(program, names)
    return names


@pytest.mark.parametrize(
    ("word", "score"),
    [
        ("validation_curve", "test.mean(axis=1).max()"),
        ("optuna", "study.best_value"),
        ("CalibratedClassifierCV", "calibrated.score(X, y)"),
        ("RFE", "elimination.best_score_"),
    ],
)
def test_a_recipe_shares_its_work(word, score, monkeypatch):
    if word == "optuna":
        pytest.importorskip("optuna")
    reads = []
    monkeypatch.setattr(tables.Table, "complete", lambda *given, f=tables.Table.complete: reads.append(f(*given)))
    (recipe,) = [program for program in (FIRST, *OTHERS) if word in program]
    names = run(FIRST.partition("with fastsmo")[0], recipe)
    assert eval(score, names) > 0.9 and len(reads) > 1


def test_the_searches_find_good_models():
    searches = [program for program in OTHERS if "load_breast_cancer" in program or "SVCCV" in program]
    assert run(*searches)["search"].best_score_ > 0.95
