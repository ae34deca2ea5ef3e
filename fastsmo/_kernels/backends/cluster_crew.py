"""Dask actors that answer rounds of requests, and are replaced when their workers are lost.

Tasks would wait in the scheduler's batched streams for longer than a round's arithmetic takes. An actor is called
at once, and the scheduler still owns its memory, so that is freed even if the client's process is killed.
"""

import asyncio
import concurrent.futures
import time
import uuid
from collections import Counter
from collections.abc import Callable, Iterable
from dataclasses import dataclass
from typing import Any, Self

try:
    import distributed
except ImportError as error:
    raise ImportError('device="dask" needs Dask: pip install "fastsmo[dask]".') from error

LOOK_SECONDS = 0.25  # a wait this long asks the scheduler which workers are alive
GRACE_SECONDS = 10.0  # with no worker left, a nanny gets this long to start one
REACH_SECONDS = 1.0  # a worker that does not answer directly in this time is called through the scheduler
MOST_LOSSES = 5  # of one request; any more, and it is what kills them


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
    """The threads of each worker that is neither paused nor closing."""
    return _ask_scheduler(client, "ncores_running")


def _ask_scheduler(client: distributed.Client, question: str) -> dict[str, int]:
    _require_open(client)
    try:
        return client.sync(getattr(client.scheduler, question))
    except OSError as error:
        raise RuntimeError(f"The Dask scheduler cannot be reached: {error}") from error


def _require_open(client: distributed.Client) -> None:
    if client.status != "running":
        raise RuntimeError("The Dask client has been closed, or has lost its scheduler.")


@dataclass
class Member:
    address: str
    actor: distributed.Future
    is_new: bool = True  # it has answered nothing, so it holds nothing


class Crew:
    """At first, one actor of class `role` for each worker. Actors are started when they are first asked."""

    def __init__(self, client: distributed.Client, role: type) -> None:
        self.client, self.role = client, role
        self.members: dict[int, Member] = {}
        self.failures: Counter[str] = Counter()
        self.is_direct: dict[str, bool] = {}
        self.looked_at = time.monotonic()
        self.workers = self._wait_for_workers()
        self.homes, self.threads = list(self.workers), list(self.workers.values())

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.release()

    def release(self) -> None:
        while self.members:
            self.members.popitem()[1].actor.release()

    def ask(self, numbers: Iterable[int], arguments: Callable[[int, bool], tuple[Any, ...]]) -> dict[int, Any]:
        """Each of these members' serve(*arguments(its number, whether it is new))."""
        answers: dict[int, Any] = {}
        missing = list(numbers)
        self._use_idle_workers()
        for _ in range(MOST_LOSSES):
            answers |= self._try(missing, arguments)
            missing = [number for number in missing if number not in answers]
            if not missing:
                return answers
            self.failures.update({self.homes[number] for number in missing})
            self.workers = self._wait_for_workers()
            for number in missing:
                self._move(number)
        raise RuntimeError(f"Dask workers were lost {MOST_LOSSES} times in a row. They may have too little memory.")

    def _wait_for_workers(self) -> dict[str, int]:
        deadline = time.monotonic() + GRACE_SECONDS
        while not (workers := running_workers(self.client)):
            if time.monotonic() > deadline:
                raise RuntimeError("The Dask cluster has no workers left.")
            time.sleep(LOOK_SECONDS)
        return workers

    def _move(self, number: int) -> None:
        if number in self.members:
            self.members.pop(number).actor.release()
        load = Counter(self.homes)
        load[self.homes[number]] -= 1
        self.homes[number] = min(self.workers, key=lambda address: (self.failures[address], load[address]))

    def _use_idle_workers(self) -> None:
        """After a loss some worker does two shares, until the lost one is replaced."""
        if len(set(self.homes)) == len(self.homes) or time.monotonic() < self.looked_at + LOOK_SECONDS:
            return
        self.workers, self.looked_at = self._wait_for_workers(), time.monotonic()
        for number, home in enumerate(self.homes):
            if self.homes.count(home) > 1 and self.workers.keys() - self.homes - set(+self.failures):
                self._move(number)

    def _start(self, numbers: list[int]) -> list[int]:
        """Those of these members whose actors are running. A busy worker starts one when a task of its own ends."""
        for number in numbers:
            if number not in self.members:
                address, key = self.homes[number], f"fastsmo-{uuid.uuid4().hex}"
                threads = self.workers.get(address, 1)
                actor = self.client.submit(self.role, threads, actor=True, key=key, workers=[address], priority=100)
                self.members[number] = Member(address, actor)
        waiting, next_look = [self.members[number] for number in numbers], time.monotonic() + LOOK_SECONDS
        while waiting := [member for member in waiting if member.is_new and not member.actor.done()]:
            time.sleep(0.002)
            if time.monotonic() > next_look:
                running, next_look = running_workers(self.client), time.monotonic() + LOOK_SECONDS
                waiting = [member for member in waiting if member.address in running]
        for member in (self.members[number] for number in numbers):
            if member.is_new and member.actor.status == "error":
                cause = member.actor.exception()
                if not isinstance(cause, distributed.KilledWorker):
                    raise RuntimeError(f"A Dask worker cannot run fastsmo; is it installed there? {cause!r}") from cause
        return [number for number in numbers if self.members[number].actor.status == "finished"]

    def _try(self, numbers: list[int], arguments: Callable[[int, bool], tuple[Any, ...]]) -> dict[int, Any]:
        """The answers of those members that are not lost."""
        _require_open(self.client)
        calls: dict[concurrent.futures.Future[Any], int] = {}
        loop: Any = self.client.loop
        answers = {}
        try:
            for number in self._start(numbers):
                member = self.members[number]
                call = self._call(member, arguments(number, member.is_new))
                calls[asyncio.run_coroutine_threadsafe(call, loop.asyncio_loop)] = number
            waiting = set(calls)
            while waiting:
                done, waiting = concurrent.futures.wait(waiting, LOOK_SECONDS)
                for finished in done:
                    reply = None if finished.cancelled() else finished.result()
                    if reply is not None and reply["status"] != "OK":
                        raise reply["exception"]
                    if reply is not None:
                        answers[calls[finished]], self.members[calls[finished]].is_new = reply["result"], False
                if waiting:
                    alive = _ask_scheduler(self.client, "ncores")
                    waiting = {one for one in waiting if self.homes[calls[one]] in alive}
        finally:
            for one in calls:
                one.cancel()
        return answers

    async def _call(self, member: Member, arguments: tuple[Any, ...]) -> dict[str, Any] | None:
        """The message that distributed.Actor sends, in a form that can be cancelled. None if the actor is lost."""
        sent = [value if value is None else distributed.protocol.to_serialize(value) for value in arguments]
        message = {"function": "serve", "actor": member.actor.key, "args": sent}
        try:
            if await self._reaches(member.address):
                return await self.client.rpc(member.address).actor_execute(**message)
            return await self.client.scheduler.proxy(worker=member.address, msg={"op": "actor_execute", **message})
        except (OSError, KeyError):  # the second from a worker that no longer has the actor
            return None

    async def _reaches(self, address: str) -> bool:
        if self.client.direct_to_workers is not None:
            return bool(self.client.direct_to_workers)
        if address not in self.is_direct:
            try:
                await asyncio.wait_for(self.client.rpc(address).identity(), REACH_SECONDS)
                self.is_direct[address] = True
            except OSError:
                self.is_direct[address] = False
        return self.is_direct[address]
