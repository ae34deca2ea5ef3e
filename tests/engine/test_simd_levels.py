"""FASTSMO_SIMD picks the level, and the engine's tests pass at each one."""

from pathlib import Path

import pytest

from fastsmo import show_config
from fastsmo._engine import _simd

ENGINE_TESTS = ["test_optimum.py", "test_cache_and_shrinking.py", "../model/test_decisions.py", "test_awkward_sizes.py"]
OTHER_LEVELS = [level for level in _simd.available() if level != _simd.in_use()]


@pytest.mark.parametrize("level", OTHER_LEVELS)
def test_engine_at_another_level(level, run_python):
    files = [str(Path(__file__).parent / name) for name in ENGINE_TESTS]
    code = f"""
        import fastsmo, pytest
        fastsmo.show_config()
        raise SystemExit(pytest.main(["-qx", "-p", "no:cacheprovider", *{files!r}]))
    """
    assert f"SIMD: {level} " in run_python(code, FASTSMO_SIMD=level, PYTEST_DISABLE_PLUGIN_AUTOLOAD="1")


def test_the_highest_ceiling_gives_the_best_level_that_the_cpu_has(run_python):
    chosen = run_python("from fastsmo._engine import _simd; print(_simd.in_use())", FASTSMO_SIMD="avx512")
    assert chosen.strip() == _simd.available()[0]


def test_an_unknown_level_is_refused(run_python):
    with pytest.raises(AssertionError, match="ValueError: FASTSMO_SIMD is 'mmx'"):
        run_python("from fastsmo import solve", FASTSMO_SIMD="mmx")


def test_show_config_names_the_level_and_the_threads(capsys):
    show_config()
    printed = capsys.readouterr().out
    assert f"SIMD: {_simd.in_use()}" in printed
    assert "OpenMP: " in printed and "threads: " in printed
