"""load_predictor, in a process that has loaded nothing but NumPy."""

import json
import pickle
import warnings
from pathlib import Path

import numpy as np
import scipy.sparse as sp
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import Normalizer, StandardScaler
from stored_models import RECIPES, THREE, X, fitted, outputs

import fastsmo

FIXTURES = Path(__file__).parents[1] / "fixtures"


def test_every_kind_of_file_predicts_with_numpy_alone(run_python, tmp_path):
    wide = sp.hstack([sp.csr_array(X * (X > 0)), sp.csr_array((24, 40))], format="csr")
    five, cases = np.arange(24) % 5, {}
    for name in RECIPES.keys() - {"qp"}:
        model, rows = fitted(name)
        cases[name] = model, rows.toarray() if sp.issparse(rows) else np.asarray(rows)
    cases["pipeline"] = make_pipeline(StandardScaler(), Normalizer(), fastsmo.SVC()).fit(X, THREE), X.repeat(99, 0)
    cases["sparse_linear"] = fastsmo.SVC(kernel="linear").fit(wide, five), wide.toarray()
    for kernel in "linear", "rbf":
        fastsmo.save_libsvm(fastsmo.SVC(kernel=kernel).fit(wide[:, ::-1], five), tmp_path / "text")
        cases[f"narrower_{kernel}"] = fastsmo.load_libsvm(tmp_path / "text"), X
        cases[f"wider_{kernel}"] = fastsmo.load_libsvm(tmp_path / "text"), np.tile(X, 12)
    for folder in FIXTURES.glob("version*"):
        for name, stored in json.loads((folder / "expected.json").read_text("utf-8")).items():
            if "rows" in stored and (folder / f"{name}.npz").exists():
                cases[f"{folder.name}_{name}"] = folder / f"{name}.npz", np.array(stored["rows"])

    expected = {}
    for name, (model, rows) in cases.items():
        if isinstance(model, Path):
            (tmp_path / f"{name}.npz").write_bytes(model.read_bytes())
            model = fastsmo.load(model)
        else:
            fastsmo.save(model, tmp_path / f"{name}.npz")
        with warnings.catch_warnings(action="ignore"):  # of column names
            expected[name] = rows, outputs(model, rows)
    (tmp_path / "expected").write_bytes(pickle.dumps(expected))
    loaded = run_python("""
        import pickle, sys, numpy
        before = set(sys.modules)
        import fastsmo
        for name, (rows, answers) in pickle.load(open("expected", "rb")).items():
            predictor = fastsmo.load_predictor(name + ".npz")
            for method, values in answers.items():
                assert numpy.array_equal(getattr(predictor, method)(rows), values), (name, method)
        print(*{name.partition(".")[0] for name in sys.modules.keys() - before} - sys.stdlib_module_names)
    """).split()
    assert {name for name in loaded if "cython" not in name} <= {"fastsmo", "numpy"} and len(cases) > 40
