"""What LIBSVM's programs accept, ours do."""

import bz2
import gzip
import lzma
import os
import re
from pathlib import Path

import numpy as np
import pytest
from libsvm_tools import assert_same_text, libsvm, needs_libsvm, sample, write_data

LIBSVM_337 = Path(__file__).parents[1] / "fixtures" / "libsvm337"


def text(path):
    return Path(path).read_text()


def header(path, keyword):
    return np.array(re.search(f"(?m)^{keyword} (.*)", text(path))[1].split(), float)


def assert_same_predictions(run, model, flags=""):
    assert_same_text(run(f"predict {flags} data {model} out"), libsvm("predict", *flags.split(), "data", model, "want"))
    assert_same_text(text("out"), text("want"))


@pytest.mark.parametrize(("suffix", "module"), [("gz", gzip), ("bz2", bz2), ("xz", lzma)])
def test_compressed_data(run, suffix, module):
    packed = module.compress(Path(write_data("data", *sample())).read_bytes())
    Path(f"data.{suffix}").write_bytes(packed)
    assert run(f"train data.{suffix} packed") == run("train data plain") and text("packed") == text("plain")
    assert run(f"predict data.{suffix} plain out") == run("predict data plain out")
    assert run(f"scale data.{suffix}") == run("scale data")
    for damaged in (packed[:-9], packed[:40] + bytes(9) + packed[49:]):
        Path("bad").write_bytes(damaged)
        assert "cut short or damaged" in run("train bad", 1)


@pytest.mark.parametrize(("flags", "labels"), [("-b 1", (3, 1, 2)), ("-s 3 -b 1", None)])
def test_rows_with_no_label(run, flags, labels):
    write_data("data", *sample(labels, width=8))
    Path("bare").write_text(re.sub(r"(?m)^\S+ ", "", text("data")))
    run(f"train {flags} data model"), run("predict -b 1 data model want")
    assert run("predict -b 1 bare model out").endswith(
        "60 rows predicted. They have no labels, so there is no score.\n"
    )
    assert text("out") == text("want")
    assert run("scale bare") == re.sub(r"(?m)^\S+ ", "", run("scale data"))
    Path("mixed").write_text(text("data") + text("bare"))
    assert "line 61: the row has no label, though other rows have one" in run("predict mixed model out", 1)


@needs_libsvm
def test_a_model_with_no_last_line_end(run):
    libsvm("train", write_data("data", *sample()), "whole")
    Path("model").write_text(text("whole").rstrip())
    warning, score = run("predict data model out").splitlines(keepends=True)
    assert "may be cut short" in warning and score == libsvm("predict", "data", "whole", "want")
    assert text("out") == text("want")


@needs_libsvm
@pytest.mark.parametrize("flags", ["", "-s 1 -t 0", "-b 1"])
def test_one_class_of_labels_gives_a_constant(run, flags):
    write_data("one", *sample((7,))), write_data("data", *sample((7, 2, 3)))
    assert "warning: every row has the label 7" in run(f"train {flags} one ours")
    libsvm("train", *flags.split(), "one", "theirs")
    assert text("ours") == text("theirs")
    assert_same_predictions(run, "theirs", "-b 1" * (flags == "-b 1"))
    assert run(f"train {flags} -v 3 one") == "Cross Validation Accuracy = 100%\n"


@needs_libsvm
@pytest.mark.parametrize("kind", [3, 4])
def test_a_regressions_noise_scale(run, kind):
    write_data("data", *sample(None, rows=300))
    run(f"train -s {kind} -b 1 data ours"), libsvm("train", "-s", kind, "-b", 1, "data", "theirs")
    assert header("ours", "probA") == pytest.approx(header("theirs", "probA"), rel=0.15)  # the folds differ
    for model in ("ours", "theirs"):
        assert_same_predictions(run, model, "-b 1")
        assert_same_predictions(run, model)


def test_one_class_probabilities_are_those_of_libsvm_337(run):
    for name in ("data", "model"):
        Path(name).write_bytes((LIBSVM_337 / f"one_class.{name}").read_bytes())
    run("train -s 2 -b 1 -t 0 -n 0.41 -e 1e-9 data ours")
    assert header("ours", "prob_density_marks") == pytest.approx(header("model", "prob_density_marks"), abs=1e-5)
    for model in ("model", "ours"):
        run(f"predict -b 1 data {model} out")
        assert text("out") == "label normal outlier\n" + text(LIBSVM_337 / "one_class.out")


def test_one_class_probabilities_with_few_outliers(run):
    write_data("data", *sample((1,))), Path("far").write_text("1 1:50\n")
    run("train -s 2 -b 1 -n 0.01 data model"), run("predict -b 1 far model out")
    assert text("out") == "label normal outlier\n-1 0.001 0.999\n"
    write_data("data", *sample((1,), rows=8))
    assert "the model has no probabilities" in run("train -s 2 -b 1 data model") and "prob" not in text("model")


def test_a_nu_that_only_a_fold_cannot_meet(run):
    X, y = sample((1, 1, 1, -1, -1), rows=30)
    write_data("data", X + 3 * y[:, None], y)  # far apart; nu can be up to 0.8, but only 0.77 in some folds
    assert run("train -s 1 -t 0 -n 0.799 -v 7 data") == "Cross Validation Accuracy = 100%\n"
    assert "largest feasible nu is 0.8" in run("train -s 1 -n 0.81 -v 7 data", 1)


@needs_libsvm
def test_a_rho_that_is_not_finite(run):
    libsvm("train", "-s", 2, "-n", 1, write_data("data", *sample()), "model")
    assert not np.isfinite(header("model", "rho"))
    for rho in ("inf", "-inf", "nan", "-nan"):
        Path("model").write_text(re.sub("rho .*", f"rho {rho}", text("model")))
        assert_same_predictions(run, "model")


@needs_libsvm
def test_a_space_after_the_colon(run):
    Path("spaced").write_text(text(write_data("data", *sample())).replace(":", ": "))
    run("train spaced ours"), run("train data model")
    assert text("ours") == text("model")
    assert run("predict spaced model out") == libsvm("predict", "spaced", "model", "want")


def test_flags_between_the_files_and_a_model_name_with_folds(run):
    write_data("data", *sample())
    assert run("train -v 5 data model").startswith("fastsmo: warning: model is not written")
    assert os.listdir() == ["data"]
    run("train data -c 4 between"), run("train -c 4 data before")
    assert text("between") == text("before")


@pytest.mark.parametrize(
    ("entry", "quoted"),
    [
        *((entry, repr(entry)) for entry in ("201:0,5", "201=5", "201:", "201: n/a", "x:1", "201:1:2", "0.25")),
        *((entry, repr(entry)) for entry in ("-201:1", "99999999999:1", "201:nan", "201:1e999", "201:1\xa0202:1")),
        ("7:0.25", "'7:0.25' follows '200:0.5'"),
        ("200:3", "'200:3' follows '200:0.5'"),
    ],
)
def test_a_bad_entry_far_into_a_line_is_quoted(run, entry, quoted):
    row = "1 " + " ".join(f"{index}:0.5" for index in range(1, 201))
    Path("bad").write_text(f"{row}\n{row} {entry}\n", encoding="utf-8")
    run(f"train {write_data('data', *sample())} model")
    for line in ("train bad", "scale bad", "grid bad", "predict bad model out"):
        message = run(line, 1)
        assert "bad: line 2: " in message and quoted in message and "CSV" not in message
    if "follows" not in quoted:  # a model's entries may come in any order
        Path("model").write_text(f"{text('model').rstrip()} {entry}\n", encoding="utf-8")
        assert quoted in run("predict data model out", 1)


ROLES = {
    "data": ["train {}", "scale {}", "grid {}", "predict {} model out"],
    "model": ["predict data {} out"],
    "range": ["scale -r {} data"],
}


@pytest.mark.parametrize(
    ("name", "cause"),
    [
        ("data", "a data file"),
        ("model", "a LIBSVM model"),
        ("range", "a range file from scale -s"),
        ("range_y", "a range file from scale -s"),
        ("data.out", "a list of scores from grid"),
        ("linear", "a LIBLINEAR model"),
        ("saved.npz", "a zip archive"),
        ("empty", "is empty"),
    ],
)
def test_a_file_in_the_wrong_role_is_named_for_what_it_is(run, name, cause):
    run(f"train {write_data('data', *sample())} model")
    run("scale -s range data"), run("scale -y 0 1 -s range_y data"), run("grid -log2c 0,0,1 -log2g null data")
    Path("linear").write_text("solver_type L2R_LR\nnr_class 2\n"), Path("empty").touch(), np.savez("saved.npz", a=1)
    for role in ROLES.keys() - {name.removesuffix("_y")}:
        for line in ROLES[role]:
            message = run(line.format(name), 1)
            assert message.startswith(f"fastsmo: {name}: ") and cause in message and "CSV" not in message


@pytest.mark.parametrize("row", ["1,0.5,2", "1;0,5;2", "1\t0.5\t2", "2024-01-01 12:30:00,0.5,1", "1,12:30,0.5"])
def test_a_table_is_named(run, row):
    Path("table").write_text(f"{row}\n")
    assert "A CSV or other table must be converted" in run("train table", 1)
