"""The plan for sharing work among threads, on machines larger than the one that runs the tests."""

from itertools import pairwise

import pytest

from fastsmo._engine._batch import count_solvers
from fastsmo._engine._runtime import run_length

THREADS, MIB = range(1, 257), 2.0**20


@pytest.mark.parametrize("problems", [1, 3, 45, 4950])
@pytest.mark.parametrize("points", [12, 400, 12_000, 1_000_000])
@pytest.mark.parametrize("cached", [False, True])
def test_more_threads_never_solve_fewer_problems_at_once(problems, points, cached):
    cache = cached * min(200 * MIB, 8.0 * points**2)
    counts = [count_solvers(problems, points, cache, 200 * MIB, threads) for threads in THREADS]
    assert counts == sorted(counts)
    for threads, count in zip(THREADS, counts, strict=True):
        assert 1 <= count <= min(threads, problems)
        assert count == 1 or count * cache <= (200 + 10 * threads) * MIB


@pytest.mark.parametrize("threads", [16, 64, 192])
def test_small_problems_get_a_thread_each(threads):
    assert count_solvers(4950, 400, 8 * 400**2, 200 * MIB, threads) == threads


@pytest.mark.parametrize("count", [100, 3000, 60_000, 1_000_000])
@pytest.mark.parametrize("cost", [12, 600, 50_000])
@pytest.mark.parametrize("unit", [1, 8, 512])
def test_more_threads_never_make_a_loop_longer(count, cost, unit):
    def longest_share(threads):
        length = run_length(count, cost, unit, threads)
        assert length > 0 and length % unit == 0
        tasks = -(-count // length)
        return min(-(-tasks // threads) * length, count)

    for fewer, more in pairwise([1, 2, 4, 16, 64, 192]):
        assert longest_share(more) <= longest_share(fewer)


@pytest.mark.parametrize("threads", [16, 64, 192])
def test_a_large_update_gives_every_thread_several_tasks(threads):
    assert 60_000 / run_length(60_000, 5000, 8, threads) >= 8 * threads
