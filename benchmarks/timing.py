"""Times a call, and runs work in a fresh process that can be given up on."""

import multiprocessing
import re
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

MOST_REPEATS = 5
REPEAT_SECONDS = 1.0

Steps = Callable[..., Iterator[Any]]


def best_time(call: Callable[[], object]) -> float:
    """The least of several runs. A slow call runs once."""
    times: list[float] = []
    while len(times) < MOST_REPEATS and sum(times) < REPEAT_SECONDS:
        start = time.perf_counter()
        call()
        times.append(time.perf_counter() - start)
    return min(times)


def _process_bytes(field: str) -> int:
    return 1024 * int(re.findall(rf"{field}:\s*(\d+)", Path("/proc/self/status").read_text())[0])


def time_and_peak(call: Callable[[], object]) -> tuple[float, int]:
    """One run's seconds, and the most bytes that it added to the process. It reads /proc, so it needs Linux."""
    Path("/proc/self/clear_refs").write_text("5")  # forgets the peak so far
    before = _process_bytes("VmRSS")
    start = time.perf_counter()
    call()
    return time.perf_counter() - start, _process_bytes("VmHWM") - before


def _send_each(steps: Steps, arguments: tuple[Any, ...], pipe: Any) -> None:
    for result in steps(*arguments):
        pipe.send(result)


@contextmanager
def in_fresh_process(steps: Steps, *arguments: Any) -> Iterator[Callable[..., Any]]:
    """Runs a generator in a process of its own, and gives a function that waits for its next result.

    That function raises TimeoutError after `limit` seconds, and EOFError if the process has died.
    """
    context = multiprocessing.get_context("spawn")
    receiver, sender = context.Pipe(duplex=False)
    process = context.Process(target=_send_each, args=(steps, arguments, sender))
    process.start()
    sender.close()

    def next_result(limit: float | None = None) -> Any:
        if not receiver.poll(limit):
            raise TimeoutError
        return receiver.recv()

    try:
        yield next_result
    finally:
        process.kill()
        process.join()
        receiver.close()
