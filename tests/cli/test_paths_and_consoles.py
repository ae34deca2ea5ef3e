"""Names, line ends and consoles as Windows has them. The tests run everywhere."""

import os
from pathlib import Path

import numpy as np
import pytest

import fastsmo

ROWS = "".join(f"{k % 2} 1:{k % 2 + k / 50} 2:{k % 7}\n" for k in range(40))
ODD_NAME = "données 数据 ν"


@pytest.mark.parametrize("encoding", ["cp1252", "cp437", "ascii"])
def test_everything_prints_on_a_narrow_console(encoding, run_python, tmp_path):
    (tmp_path / ODD_NAME).write_text(ROWS)
    printed = run_python(
        f"""
        import contextlib, sys
        import fastsmo
        from fastsmo._cli import main
        sys.stdout.reconfigure(encoding={encoding!r}, errors="strict")
        sys.stderr.reconfigure(encoding={encoding!r}, errors="backslashreplace")
        for command in [], ["train"], ["predict"], ["scale"], ["grid"], ["run"]:
            with contextlib.suppress(SystemExit):
                main([*command, "--help"])
        name = {ODD_NAME!a}
        for line in "train -s 1 -b 1 @ @.model", "predict @ @.model @.out", "scale @", "grid -log2c 0,1,1 -v 2 @":
            assert main([word.replace("@", name) for word in line.split()]) == 0, line
        assert main(["train", name + " is missing"]) == 1
        X, y = [[0, 0], [0, 1], [2, 0], [3, 1]], [0, 0, 1, 1]
        fit = fastsmo.solve(X, y)
        print(fit, fit.kkt, fastsmo.check_kkt(X, y, fit.alpha, C=1))
        fastsmo.show_config()
        """
    )
    assert "Accuracy = " in printed and "KKT conditions hold" in printed


def test_files_are_written_with_the_same_line_ends_everywhere_and_read_with_either(run):
    Path("unix").write_bytes(ROWS.encode())
    Path("dos").write_bytes(ROWS.replace("\n", "\r\n").encode())
    assert run("train unix a") == run("train dos b")
    model = Path("a").read_bytes()
    assert model == Path("b").read_bytes() and b"\r" not in model
    Path("b").write_bytes(model.replace(b"\n", b"\r\n"))
    assert run("predict unix a out") == run("predict dos b out")


def test_the_null_device_takes_an_output(run):
    Path("data").write_text(ROWS)
    run("train data model")
    assert "Accuracy" in run(f"predict data model {os.devnull}")
    assert sorted(os.listdir()) == ["data", "model"]


def test_a_save_over_an_open_file_is_whole_or_not_at_all(tmp_path):
    """Windows refuses to replace a file that is open."""
    path = tmp_path / f"{ODD_NAME}.npz"
    old, new = (fastsmo.SVC().fit([[0], [1]], labels) for labels in (["a", "b"], ["c", "d"]))
    fastsmo.save(old, path)
    expected = new.classes_
    with open(path, "rb"):
        try:
            fastsmo.save(new, path)
        except PermissionError as error:
            assert error.filename == str(path)
            expected = old.classes_
    np.testing.assert_array_equal(fastsmo.load(path).classes_, expected)
    fastsmo.save(new, path)  # so loading left no file open
    assert list(tmp_path.iterdir()) == [path]
