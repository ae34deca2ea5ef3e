"""Runs the command line within the process of the tests."""

import pytest

from fastsmo._cli import main


@pytest.fixture
def run(tmp_path, monkeypatch, capsys):
    """Runs a command line in an empty folder. Returns what it printed: to stderr, if it is meant to fail."""
    monkeypatch.chdir(tmp_path)

    def run(line, status=0):
        try:
            code = main(line.split())
        except SystemExit as stop:
            code = stop.code
        printed = capsys.readouterr()
        assert code == status, printed.err
        if status:
            assert printed.err.count("\n") == 1 and not printed.out
        return printed.err + printed.out

    return run
