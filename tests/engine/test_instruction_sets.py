"""FASTSMO_SIMD picks the instruction set. `make instruction-sets` runs the other tests at each one."""

import pytest

from fastsmo import show_config
from fastsmo._engine import _simd


@pytest.mark.parametrize("name", _simd.available()[1:])
def test_an_older_instruction_set_can_be_chosen(name, run_python):
    assert f"SIMD: {name} " in run_python("import fastsmo; fastsmo.show_config()", FASTSMO_SIMD=name)


def test_the_highest_ceiling_gives_the_best_instruction_set_that_the_cpu_has(run_python):
    chosen = run_python("from fastsmo._engine import _simd; print(_simd.in_use())", FASTSMO_SIMD="avx512")
    assert chosen.strip() == _simd.available()[0]


def test_an_unknown_instruction_set_is_refused(run_python):
    with pytest.raises(AssertionError, match="ValueError: FASTSMO_SIMD is 'mmx'"):
        run_python("from fastsmo import solve", FASTSMO_SIMD="mmx")


def test_show_config_names_the_instruction_set_and_the_threads(capsys):
    show_config()
    printed = capsys.readouterr().out
    assert f"SIMD: {_simd.in_use()}" in printed
    assert "OpenMP: " in printed and "threads: " in printed
