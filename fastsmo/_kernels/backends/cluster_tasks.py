"""Blocks of data on Dask workers, and the tasks that put requests to them.

A task changes nothing that a later one needs, and the client can make any block again. So a lost worker costs one
upload and one request. The scheduler owns the memory, so that is freed even if the client's process is killed.
"""

import time
import uuid
from collections import Counter
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import CancelledError
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass
from typing import Any, Self

try:
    import distributed
except ImportError as error:
    raise ImportError('device="dask" needs Dask: pip install "dask[distributed]"') from error

from fastsmo._kernels.backends.cluster_worker import serve

LOOK_SECONDS = 0.25  # between questions to the scheduler about its workers
GRACE_SECONDS = 10.0  # with no worker left, a nanny gets this long to start one
MOST_LOSSES = 5  # of one request; any more, and it is what kills them
PRIORITY = 100  # every other block waits for the last one


def current_client() -> distributed.Client:
    try:
        client = distributed.get_client()
    except ValueError:
        raise RuntimeError(
            'device="dask" needs a Dask client, and there is none. Start one with distributed.Client(...).'
        ) from None
    if client.asynchronous:
        raise RuntimeError('device="dask" cannot wait for an asynchronous Dask client. Use an ordinary one.')
    return client


def is_in_task() -> bool:
    try:
        distributed.get_worker()
    except ValueError:
        return False
    return True


def running_workers(client: distributed.Client) -> dict[str, int]:
    """Each worker's threads."""
    _require_open(client)
    try:
        return client.nthreads()
    except OSError as error:
        raise RuntimeError(f"The Dask scheduler cannot be reached: {error}") from error


def _require_open(client: distributed.Client) -> None:
    if client.status != "running":
        raise RuntimeError("The Dask client has been closed, or has lost its scheduler.")


@dataclass(eq=False)
class Bulk:
    """An argument too large to travel in a task. It is sent once, and other workers fetch it from their peers."""

    value: Any


class RemoteBlocks:
    """At first, one block for each worker. `make(number, threads)` gives it, when it is first needed or was lost."""

    def __init__(self, client: distributed.Client, make: Callable[[int, int], Any]) -> None:
        self.client = client
        self.make = make
        self.uploaded: dict[int, distributed.Future] = {}
        self.failures: Counter[str] = Counter()
        self._look()
        self.homes = list(self.workers)
        self.threads = list(self.workers.values())

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.release()

    def release(self) -> None:
        while self.uploaded:
            self.uploaded.popitem()[1].release()

    def ask(self, requests: dict[int, tuple[Any, ...]]) -> dict[int, Any]:
        """By number: what each of these blocks' `serve` returns for its arguments. It is one trip."""
        answers: dict[int, Any] = {}
        self._use_idle_workers()
        for _ in range(MOST_LOSSES):
            answers |= self._try(requests)
            requests = {number: arguments for number, arguments in requests.items() if number not in answers}
            if not requests:
                return answers
            self._replace_lost(requests)
        raise RuntimeError(
            f"Dask workers were lost {MOST_LOSSES} times in a row. They may have too little memory, or lack fastsmo."
        )

    def _look(self) -> None:
        deadline = time.monotonic() + GRACE_SECONDS
        while not (workers := running_workers(self.client)):
            if time.monotonic() > deadline:
                raise RuntimeError("The Dask cluster has no workers left.")
            time.sleep(LOOK_SECONDS)
        self.workers = workers
        self.looked_at = time.monotonic()

    def _replace_lost(self, numbers: Iterable[int]) -> None:
        """Of these blocks. Some may be sound, and have failed only for a Bulk that was on the lost worker."""
        time.sleep(LOOK_SECONDS)  # for the scheduler to notice
        self._look()
        for number in numbers:
            if number not in self.uploaded or self.uploaded[number].status != "finished":
                self._move(number)

    def _move(self, number: int) -> None:
        if number in self.uploaded:
            self.uploaded.pop(number).release()
        load = Counter(self.homes)
        load[self.homes[number]] -= 1
        self.homes[number] = min(self.workers, key=lambda address: (self.failures[address], load[address]))

    def _use_idle_workers(self) -> None:
        """After a loss some worker does two shares, until the lost one is replaced."""
        if len(set(self.homes)) == len(self.homes) or time.monotonic() < self.looked_at + LOOK_SECONDS:
            return
        self._look()
        for number, home in enumerate(self.homes):
            if self.homes.count(home) > 1 and self.workers.keys() - self.homes - set(self.failures):
                self._move(number)

    def _send(self, value: Any, number: int) -> distributed.Future:
        """To this block's worker. Raises CancelledError if that is gone, as Dask does for a task's lost input."""
        home = self.homes[number]
        try:
            return self.client.scatter([value], workers=[home], hash=False, timeout=LOOK_SECONDS)[0]
        except (OSError, KeyError) as error:  # the second if the scheduler has forgotten it
            self.failures[home] += 1
            if number in self.uploaded:
                self.uploaded.pop(number).release()
            raise CancelledError from error

    def _try(self, requests: dict[int, tuple[Any, ...]]) -> dict[int, Any]:
        """The answers of those blocks that are not lost."""
        _require_open(self.client)
        with self._submitted(requests) as tasks:
            answers = dict(self.client.gather(tasks, errors="skip"))
            for cause in (task.exception() for task in tasks if task.status == "error"):
                if isinstance(cause, ImportError):
                    raise RuntimeError(f"A Dask worker cannot run fastsmo; is it installed there? {cause!r}") from cause
                if cause is not None and not isinstance(cause, distributed.KilledWorker):
                    raise cause
        return answers

    @contextmanager
    def _submitted(self, requests: dict[int, tuple[Any, ...]]) -> Iterator[list[distributed.Future]]:
        """A task for each block that can be reached. They and their Bulks are freed afterwards."""
        tasks = []
        sent: dict[Bulk, distributed.Future] = {}
        with ExitStack() as stack:
            for number, arguments in requests.items():
                home = self.homes[number]
                try:
                    if number not in self.uploaded:
                        self.uploaded[number] = self._send(self.make(number, self.workers.get(home, 1)), number)
                    for bulk in arguments:
                        if isinstance(bulk, Bulk) and bulk not in sent:
                            sent[bulk] = self._send(bulk.value, number)
                            stack.callback(sent[bulk].release)
                    task = self.client.submit(
                        serve,
                        number,
                        self.uploaded[number],
                        *(sent[value] if isinstance(value, Bulk) else value for value in arguments),
                        key=f"fastsmo-{uuid.uuid4().hex}",
                        workers=[home],
                        allow_other_workers=True,  # one that is paused or retires hands its block on
                        priority=PRIORITY,
                    )
                except CancelledError:
                    continue
                stack.callback(task.release)
                tasks.append(task)
            yield tasks
