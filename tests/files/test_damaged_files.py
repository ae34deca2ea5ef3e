"""A damaged model file gets a ValueError that names it, or else is a model that can be used safely."""

import io
import json
import pickle
import tracemalloc
import warnings
import zipfile
from functools import cache

import numpy as np
import pytest
import scipy.sparse as sp
import stored_models
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import MinMaxScaler, Normalizer, StandardScaler
from stored_models import TABLE, TWO, assert_same, outputs

import fastsmo

ODD_VALUES = [None, True, -1, 0, 3, 2**31, 10**12, 10**400, 0.5, "", "rbf", [], [1], {}, {"array": "header"}]
ODD_WORDS = ["-1", "0", "3", "1999", "2147483647", "9" * 30, "1e308", "nan", "x", "", "1 1", "0:1", "2000000000:1", "#"]
PIPELINE = make_pipeline(StandardScaler(), MinMaxScaler(clip=True), Normalizer(), fastsmo.LinearSVR())


@cache
def fitted(name):
    return (PIPELINE.fit(TABLE, TWO), TABLE) if name == "pipeline" else stored_models.fitted(name)


@pytest.fixture
def path(tmp_path):
    """A file name, for a test that must never hold much memory."""
    tracemalloc.start()
    yield tmp_path / "damaged"
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < 50e6


def attempt(load, path):
    try:
        return load(path)
    except ValueError as error:
        assert str(path) in str(error)
        return None


def survives(model, rows):
    """Whether it predicts. Refusing is fine too; a crash or another error is not."""
    try:
        with warnings.catch_warnings(action="ignore"):
            return model is not None and len(model.predict(rows)) == rows.shape[0]
    except ValueError:
        return False


def stored_arrays(name, path):
    fastsmo.save(fitted(name)[0], path)
    with np.load(path) as archive:
        return dict(archive)


def store(path, arrays, save=np.savez):
    with open(path, "wb") as file:
        save(file, **arrays)


@pytest.mark.parametrize(("name", "load"), [("svc", fastsmo.load), ("nu_svc_sparse", fastsmo.load_predictor)])
def test_cut_or_flipped_bytes_never_give_another_model(name, load, path):
    (model, rows), random = fitted(name), np.random.default_rng(0)
    fastsmo.save(model, path)
    whole = path.read_bytes()
    for length in [0, len(whole) - 1, *random.integers(len(whole), size=30)]:
        path.write_bytes(whole[:length])
        assert attempt(load, path) is None
    for place in random.integers(len(whole), size=80):
        path.write_bytes(whole[:place] + bytes([whole[place] ^ 1 << random.integers(8)]) + whole[place + 1 :])
        if (loaded := attempt(load, path)) is not None:
            assert_same(outputs(model, rows), outputs(loaded, rows))


def damaged_array(values, random):
    changes = [lambda: values.ravel()[:-1], lambda: np.append(values, values), lambda: values.T, lambda: values[None]]
    changes += [lambda: values.astype(str), lambda: np.flip(values)]
    if values.size and values.dtype.kind in "if":
        odd = random.choice([-1, 0, 25, 2**31 - 1] if values.dtype.kind == "i" else [np.nan, np.inf, 1e308])
        changes += 4 * [lambda: np.where(np.arange(values.size).reshape(values.shape) == place, odd, values)]
        place = random.integers(values.size)
    return changes[random.integers(len(changes))]()


def slots(node):
    for key in node if isinstance(node, dict) else range(len(node)):
        yield node, key
        if isinstance(node[key], (dict, list)):
            yield from slots(node[key])


@pytest.mark.parametrize(
    "name", ["svc", "svc_precomputed", "nu_svc_sparse", "one_class", "fit", "search", "linear_svc", "pipeline"]
)
def test_inconsistent_contents_are_refused_or_harmless(name, path):
    arrays, random, refused = stored_arrays(name, path), np.random.default_rng(1), 0
    for trial in range(30):
        if trial % 2:
            key = random.choice(list(arrays))
            change = {key: damaged_array(arrays[key], random)}
        else:
            header = json.loads(arrays["header"].tobytes())
            places = list(slots(header))
            node, key = places[random.integers(len(places))]
            node[key] = ODD_VALUES[random.integers(len(ODD_VALUES))]
            change = {"header": np.frombuffer(json.dumps(header).encode(), np.uint8)}
        store(path, arrays | change)
        refused += not survives(attempt(fastsmo.load, path), fitted(name)[1])
        survives(attempt(fastsmo.load_predictor, path), fitted(name)[1])
    assert refused >= 10


@pytest.mark.parametrize(
    ("key", "change", "cause"),
    [
        ("fastsmo_version", lambda version: version + 1, "version 4 by a newer fastsmo"),
        ("fitted.model.counts", lambda counts: counts + 1, "counts adds up"),
        ("fitted.model.coef", lambda coef: coef[:, 1:], "coef has shape"),
        ("fitted.model.intercept", lambda intercept: intercept * np.nan, "intercept contains NaN"),
        ("fitted.model.support", lambda support: support + 24, "support has a value outside"),
        ("fitted.model.vectors.indices", lambda columns: columns + 1, "indices has a value outside"),
        ("fitted.model.vectors.indices", np.zeros_like, "indices must rise"),
        ("fitted.model.vectors.indptr", np.flip, "indptr must rise"),
        ("fitted.classes", np.zeros_like, "a label twice"),
        ("fitted.classes", lambda classes: classes.astype(object), "pickled objects"),
    ],
)
@pytest.mark.parametrize("load", [fastsmo.load, fastsmo.load_predictor])
def test_the_error_names_the_cause(key, change, cause, load, path):
    arrays = stored_arrays("nu_svc_sparse", path)
    store(path, arrays | {key: change(arrays[key])})
    with pytest.raises(ValueError, match=cause):
        load(path)


def test_no_array_can_lose_an_entry_unnoticed(path):
    arrays = stored_arrays("search", path)
    for key in [key for key, values in arrays.items() if key.startswith("fitted.")]:
        store(path, arrays | {key: arrays[key][:-1] if len(arrays[key]) != 1 else np.tile(arrays[key], 2)})
        assert attempt(fastsmo.load, path) is None, key


def test_absurd_sizes_allocate_nothing(path):
    store(path, stored_arrays("svc", path), np.savez_compressed)
    with pytest.raises(ValueError, match="compressed"):
        fastsmo.load(path)
    claim = io.BytesIO()
    np.lib.format.write_array_header_1_0(claim, {"descr": "<f8", "fortran_order": False, "shape": (10**6, 10**6)})
    with zipfile.ZipFile(path, "w") as archive:
        archive.writestr("fastsmo_version.npy", claim.getvalue())
    with pytest.raises(ValueError, match="claims the shape"):
        fastsmo.load(path)


def test_files_of_other_kinds(path):
    fastsmo.save_libsvm(fitted("svc")[0], path)
    with pytest.raises(ValueError, match="use load_libsvm"):
        fastsmo.load(path)
    store(path, {"X": np.zeros(3)})
    with pytest.raises(ValueError, match="no array called 'fastsmo_version'"):
        fastsmo.load(path)
    path.write_bytes(pickle.dumps(fitted("svc")[0]))
    assert attempt(fastsmo.load, path) is attempt(fastsmo.load_libsvm, path) is None


@pytest.mark.parametrize("name", ["svc", "svc_precomputed", "nu_svr"])
def test_damaged_libsvm_files(name, path):
    (model, rows), random, refused = fitted(name), np.random.default_rng(2), 0
    rows = rows if name == "svc_precomputed" else sp.csr_matrix(rows)
    fastsmo.save_libsvm(model, path)
    whole = path.read_text()
    last_line = whole.rindex("\n", 0, -1) + 1
    for length in range(last_line + 1, len(whole), 5):  # every vector is there, so it may load, but not in silence
        path.write_text(whole[:length])
        with warnings.catch_warnings(record=True, action="always") as caught:
            assert attempt(fastsmo.load_libsvm, path) is None or "may be cut short" in str(caught[0].message)
    for length in [0, last_line, *random.integers(last_line, size=30)]:
        path.write_text(whole[:length])
        assert attempt(fastsmo.load_libsvm, path) is None
    for trial in range(90):
        lines = [line.split() for line in whole.splitlines()]
        place = random.integers(len(lines) if trial % 2 else lines.index(["SV"]) + 1)
        if trial % 5:
            lines[place][random.integers(len(lines[place]))] = random.choice(ODD_WORDS)
        else:
            lines[place : place + 1] = [lines[place]] * random.choice([0, 2])
        path.write_text("".join(" ".join(line) + "\n" for line in lines))
        refused += not survives(attempt(fastsmo.load_libsvm, path), rows)
    assert refused >= 45
