"""fastsmo train and predict, against svm-train and svm-predict."""

import os
import re
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest
from libsvm_tools import assert_same_text, libsvm, needs_libsvm, sample, write_data, write_kernel

import fastsmo


def assert_same_training(run, flags):
    run(f"train {flags} -e 1e-7 train ours")
    libsvm("train", *flags.split(), "-e", "1e-7", "train", "theirs")
    assert_same_text(run("predict test ours out"), libsvm("predict", "test", "theirs", "expected"))
    assert_same_text(Path("out").read_text(), Path("expected").read_text())
    libsvm("predict", "test", "ours", "out")
    assert_same_text(Path("out").read_text(), Path("expected").read_text())
    headers = [
        re.findall("(?m)^(?:svm_type|kernel_type|label) .*", Path(name).read_text()) for name in ("ours", "theirs")
    ]
    assert headers[0] == headers[1]


@needs_libsvm
@pytest.mark.parametrize(
    ("flags", "labels"),
    [
        ("", (-1, 1)),
        ("-g 0 -m 1 -h 0", (0, 1)),
        ("-c 4 -g 0.7 -w-1 3 -w+1 0.5 -w-1 2 -w8 2", (1, -1)),
        ("-t 0 -w2 3", (4, 2, 9, 1, 3)),
        ("-t 1 -d 2 -r 1", (3, 1, 2)),
        ("-t 3 -g 0.05 -r -1e-1", (1, -1)),
        ("-s 1 -n 0.6 -w1 5", (3, 1, 2)),
        ("-s 2 -n 0.2", (1, -1)),
        ("-s 3 -p 0.2 -c 2", None),
        ("-s 4 -n 0.3 -t 0", None),
    ],
)
def test_the_flags_mean_what_they_do_to_libsvm(run, flags, labels):
    write_data("train", *sample(labels)), write_data("test", *sample(labels, rows=200, seed=1))
    assert_same_training(run, flags)


@needs_libsvm
@pytest.mark.parametrize(("first_index", "width"), [(0, 4), (1, 2), (1, 7), (3, 4)])
def test_indices_mean_what_they_do_to_libsvm(run, first_index, width):
    write_data("train", *sample(None), first_index), write_data("test", *sample(None, seed=1, width=width), first_index)
    assert_same_training(run, "-s 3")


@needs_libsvm
def test_a_precomputed_kernel_on_some_rows_in_any_order(run):
    (X, y), (queries, answers) = sample((3, 1, 2)), sample((3, 1, 2), seed=1)
    rows = np.random.default_rng(0).permutation(60)[:45]
    write_kernel("train", X[rows] @ X.T, y[rows], rows + 1), write_kernel("test", queries @ X.T, answers, np.zeros(60))
    assert_same_training(run, "-t 4")
    write_kernel("short", queries @ X[:5].T, answers)
    assert "short: line 1: a row of a precomputed kernel needs every index" in run("predict short ours out", 1)


@needs_libsvm
@pytest.mark.parametrize("labels", [(-1, 1), (3, 1, 2)])
@pytest.mark.parametrize("flags", ["-b 0", "-b 1", "-b 1 -q"])
def test_probabilities_have_libsvms_form(run, labels, flags):
    write_data("data", *sample(labels))
    run("train -b 1 data model")
    assert run(f"predict {flags} data model out") == libsvm("predict", *flags.split(), "data", "model", "expected")
    assert_same_text(Path("out").read_text(), Path("expected").read_text())


@needs_libsvm
@pytest.mark.parametrize(("flags", "labels"), [("", (1, -1)), ("-t 4", (1, 2)), ("-s 2", (1,)), ("-s 3", None)])
def test_leaving_one_out_gives_libsvms_scores(run, flags, labels):
    X, y = sample(labels, rows=20)
    write_kernel("data", X @ X.T, y) if flags == "-t 4" else write_data("data", X, y)
    line = f"{flags} -q -e 1e-7 -v 20 data"
    assert_same_text(run(f"train {line}"), libsvm("train", *line.split()))
    assert os.listdir() == ["data"]


def test_cross_validation_with_tiny_classes(run):
    Path("data").write_text("1 1:1\n1 1:1.1\n1 1:0.9\n2 1:9\n")
    assert run("train -v 9 data").endswith("a fold of its own.\nCross Validation Accuracy = 75%\n")


def test_long_names_and_the_default_model_name(run):
    os.mkdir("folder")
    write_data("folder/data", *sample())
    run("train -s 0 -t 1 -d 2 -g 0.5 -r -1e-2 -c 3 -n 0.2 -p 1 -m 9 -e 0.01 -h 0 -b 1 -w-1 2 -q folder/data short")
    long = "--svm-type 0 --kernel 1 --degree 2 --gamma=0.5 --coef0 -1e-2 --cost 3 --nu 0.2 --epsilon 1 --cache-size 9"
    assert run(f"train folder/data {long} --tolerance 0.01 --shrinking 0 --probability 1 --weight -1=2 --quiet") == ""
    assert Path("data.model").read_text() == Path("short").read_text()


def test_training_prints_the_certificate_and_progress_only_on_a_terminal(run, monkeypatch):
    write_data("data", *sample())
    assert re.match(r"optimization finished, #iter = \d+\nTotal nSV = \d+\nKKT conditions hold", run("train data"))
    monkeypatch.setattr(sys.stderr, "isatty", lambda: True)
    assert "fastsmo: 100%" in run("train data") and "3/3" in run("train -v 3 data") and run("train -q data") == ""


@pytest.mark.parametrize("old_new", [("\n", "\r\n"), ("\n", "\r"), ("\n", " \t\n \n"), (" ", "\t"), ("\n", " # é\n")])
def test_spacing_changes_nothing(run, old_new):
    text = Path(write_data("clean", *sample())).read_text()
    Path("untidy").write_bytes(("\ufeff" + text.replace(*old_new).rstrip()).encode())
    assert run("train clean") == run("train untidy")
    assert Path("clean.model").read_bytes() == Path("untidy.model").read_bytes()


def test_a_huge_index_costs_no_memory(run):
    Path("data").write_text("1 1:1 2000000000:1\n-1 1:-1\n")
    Path("test").write_text("1 1:1 2100000000:0.1\n-1 1:-2\n")
    for kernel in (0, 2):
        run(f"train -g 1 -t {kernel} data model")
        assert run("predict test model out") == "Accuracy = 100% (2/2) (classification)\n"


@pytest.mark.parametrize(
    ("content", "flags", "cause"),
    [
        (b"label,a\n1,0.5\n", "", "line 1: expected 'label index:value ...', but found 'label,a'. A CSV"),
        (b"1 1:1\n\n-1 0.5 0.2\n", "", "line 3: expected 'label index:value ...'"),
        (b"1 1:1\n-1 1:0,5\n", "", "line 2: expected 'label index:value ...' in plain numbers"),
        (b"1 2:1 1:1\n", "", "line 1: indices must rise"),
        (b"1 -2:1\n", "", "line 1: an index is negative"),
        (b"1 99999999999:1\n", "", "indices must be below"),
        (b"1 1:1\n# note\n-1 1:nan\n", "", "line 3: a number is NaN"),
        (b"1 1:1\n1.5 1:2\n", "", "line 2: a class label must be a 32-bit integer"),
        (b"1 1:1\n1:2\n", "", "line 2: the row has no label"),
        (b"\x1f\x8b\x08", "", "compressed data is cut short"),
        (b"1\n2\n", "", "no row has an index:value entry"),
        (b"\n", "", "no rows"),
        ("1 1:1\n".encode("utf-16"), "", "not UTF-8"),
        (b"1 1:1 2:0\n-1 1:0 2:1\n", "-t 4", "line 1: with a precomputed kernel"),
        (b"1 1:1\n-1 1:1\n", "-c inf", "not separable"),
    ],
)
def test_a_bad_file_gets_one_line_with_its_name_and_the_cause(run, content, flags, cause):
    Path("bad.txt").write_bytes(content)
    message = run(f"train {flags} bad.txt", 1)
    assert message.startswith("fastsmo: bad.txt: ") and cause in message
    assert os.listdir() == ["bad.txt"]


@pytest.mark.parametrize(
    ("line", "status", "cause"),
    [
        ("train missing", 1, "missing: No such file"),
        ("train data nowhere/model", 1, "nowhere/model: No such file"),
        ("train data data", 1, "would overwrite an input"),
        ("train -s 1 -n 2 data", 1, "nu must be"),
        ("predict -b 1 data svc out", 1, "train it with -b 1"),
        ("predict -b 1 data svr out", 1, "train it with -b 1"),
        ("scale -s a -r b data", 1, "cannot be used together"),
        ("scale -l 1 data", 1, "must be under the upper limit"),
        ("scale -y 1 0 data", 2, "a lower limit and a higher one"),
        ("scale -s data data", 1, "would overwrite an input"),
        ("scale -r svc data", 1, "svc: this is not a range file"),
        ("grid -log2c null -log2g null data", 1, "cannot both be null"),
        ("grid -log2c 1,5,-1 data", 2, "a step that leads to the end"),
        ("grid -c 2 data", 1, "use -log2c and -log2g"),
        ("grid -s 3 -p 0 data", 1, "use -log2p in place of -p"),
        ("grid -s 3 -log2c null -log2g null -log2p null data", 1, "cannot all be null"),
        ("grid -out data data", 1, "would overwrite an input"),
        ("predict svc data out", 1, "data: line 1: '1 1:"),
        ("predict data svc svc", 1, "would overwrite an input"),
        ("train -h", 2, "See 'fastsmo train --help'"),
        ("train -s 7 data", 2, "expected 0, 1, 2, 3 or 4"),
        ("train -c -1 data", 2, "expected a positive number"),
        ("train -v 1 data", 2, "2 folds or more"),
        ("train -wx 2 data", 2, "an integer label"),
        ("", 2, "required"),
    ],
)
def test_a_bad_command_gets_one_line_and_writes_nothing(run, line, status, cause):
    write_data("data", *sample(rows=10))
    run("train data svc"), run("train -s 3 data svr")
    before = {path: path.read_bytes() for path in Path().iterdir()}
    assert cause in run(line, status)
    assert {path: path.read_bytes() for path in Path().iterdir()} == before


@pytest.mark.skipif(os.name != "posix", reason="needs /dev/stdout")
def test_python_m_fastsmo_in_a_pipeline(tmp_path):
    fastsmo.save_libsvm(fastsmo.solve([[0.0], [2.0]], [5, 7]), tmp_path / "model")
    command = [sys.executable, "-m", "fastsmo", "predict", "/dev/stdin", tmp_path / "model", "/dev/stdout"]
    environment = os.environ | {"PYTHONPATH": str(Path(fastsmo.__file__).parents[1])}
    printed = subprocess.check_output(command, input="7 1:3\n7 1:0\n", text=True, env=environment, timeout=600)
    assert printed == "7\n5\nAccuracy = 50% (1/2) (classification)\n"
