"""A write that fails leaves the earlier file as it was, and nothing else behind."""

import errno
import os
import stat

import pytest
from libsvm_tools import sample, write_data
from stored_models import fitted

import fastsmo
from fastsmo._cli import main

WRITERS = [fastsmo.save, fastsmo.save_libsvm]
posix = pytest.mark.skipif(os.name != "posix", reason="needs POSIX links, modes and pipes")


def fail_with(error):
    def fail(*_):
        raise error

    return fail


@pytest.mark.parametrize("error", [OSError(errno.ENOSPC, "No space left on device"), KeyboardInterrupt()])
@pytest.mark.parametrize("step", ["fsync", "replace"])
@pytest.mark.parametrize("write", WRITERS)
def test_a_failure_keeps_the_earlier_file(write, step, error, tmp_path, monkeypatch):
    (tmp_path / "model").write_text("earlier")
    monkeypatch.setattr(os, step, fail_with(error))
    with pytest.raises(type(error)):
        write(fitted("svc")[0], tmp_path / "model")
    assert {path.name: path.read_text() for path in tmp_path.iterdir()} == {"model": "earlier"}


def test_the_commands_keep_earlier_files(tmp_path, monkeypatch, capsys):
    monkeypatch.chdir(tmp_path)
    write_data("data", *sample())
    assert main(["train", "data", "model"]) == main(["predict", "data", "model", "out"]) == 0
    before = {path: path.read_bytes() for path in tmp_path.iterdir()}
    monkeypatch.setattr(os, "fsync", fail_with(OSError(errno.ENOSPC, "No space")))
    assert main(["train", "-c", "9", "data", "model"]) == main(["predict", "data", "model", "out"]) == 1
    assert capsys.readouterr().err == "fastsmo: model: No space\nfastsmo: out: No space\n"
    assert {path: path.read_bytes() for path in tmp_path.iterdir()} == before


@pytest.mark.parametrize("write", WRITERS)
def test_errors_name_the_callers_path(write, tmp_path):
    for path, error in ((tmp_path / "missing" / "model", FileNotFoundError), (tmp_path, IsADirectoryError)):
        with pytest.raises(error) as caught:
            write(fitted("svc")[0], path)
        assert caught.value.filename == str(path)


@posix
def test_a_link_and_its_files_mode_survive(tmp_path):
    (tmp_path / "real").touch(0o600)
    (tmp_path / "link").symlink_to("real")
    fastsmo.save(fitted("svc")[0], tmp_path / "link")
    assert (tmp_path / "link").is_symlink() and stat.S_IMODE((tmp_path / "real").stat().st_mode) == 0o600
    assert fastsmo.load(tmp_path / "real").C == 2


@posix
def test_a_pipe_is_written_and_not_replaced(tmp_path):
    os.mkfifo(tmp_path / "pipe")
    with open(os.open(tmp_path / "pipe", os.O_RDONLY | os.O_NONBLOCK), "rb") as reader:
        fastsmo.save_libsvm(fitted("svc_precomputed")[0], tmp_path / "pipe")
        assert reader.read().startswith(b"svm_type c_svc\n")
    assert (tmp_path / "pipe").is_fifo()


@posix
@pytest.mark.parametrize("mode", ["wb", "ab"])
def test_standard_output_that_is_a_file_gets_the_whole_model(mode, tmp_path):
    fastsmo.save(fitted("svc")[0], tmp_path / "named")
    before = os.dup(1)
    with open(tmp_path / "redirected", mode) as file:
        os.dup2(file.fileno(), 1)
        try:
            fastsmo.save(fitted("svc")[0], "/dev/stdout")
        finally:
            os.dup2(before, 1)
            os.close(before)
    assert (tmp_path / "redirected").read_bytes() == (tmp_path / "named").read_bytes()
