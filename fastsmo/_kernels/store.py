"""What a sharing scope holds, and its policy: when a table repays its cost, and what makes way for it.

Work is counted in float32 kernel values. The store notes how much has been spent on each row, and pays for a table
only once that shows the rows to be in repeated use. So fits with nothing to share pay for a hash, and no more.
"""

import threading
from collections import OrderedDict
from collections.abc import Hashable
from typing import Any, NamedTuple
from weakref import ref

import numpy as np

from fastsmo._checks.lazy import cached_property
from fastsmo._checks.typing import Indices
from fastsmo._engine._content import NOTE, note_rows
from fastsmo._engine._rows import Rows
from fastsmo._kernels.tables import Content, Kind, Table, table_bytes

SLOTS = 1 << 17  # of the notes on rows, which are a hint: a row that takes another's slot only delays a table
# Overlaps are computed once they would have saved this share of their cost. A scope is a promise of more.
WORTH_KEEPING = 0.2
READING_CYCLES, WRITING_CYCLES = 6, 8  # for each value, beside the kernel's own: a table does not fit the CPU's cache
# Room for the rows to come, since growing copies a table: those of three folds or more, and then twice as many.
FIRST_ROOM = 1.51
LATER_ROOM = 2.0
ROOMY_SHARE = 1 / 4  # of the memory; a larger table takes only this much room:
LEAST_ROOM = 1.25
MOST_TABLES = 64
PROBES = 32  # rows that are enough to tell which table holds most of the others
ANSWERS_SHARE = 1 / 32  # of the memory
MOST_ANSWERS = 512


class History(NamedTuple):
    """What was known of some rows before this call."""

    work: float
    seen: float  # when they were last met, on average and on the store's clock; 0 if never


class Found(NamedTuple):
    table: Table
    places: Indices


class Store:
    """Threads share it. Whatever it holds, with the dropped tables that a fit still reads, fits in `size` bytes."""

    def __init__(self, size: float) -> None:
        self.size = size
        self._lock = threading.Lock()
        self._clock = 0
        self._tables: list[Table] = []
        self._allocated: list[tuple[ref[np.ndarray], int]] = []  # each table's values, and its bytes in all
        self._answers: OrderedDict[Hashable, tuple[Any, int]] = OrderedDict()
        self._answer_bytes = 0

    @cached_property
    def _notes(self) -> np.ndarray:
        return np.zeros(SLOTS, NOTE)

    def resize(self, size: float) -> None:
        with self._lock:
            self.size = size
            self._make_room(0, np.inf)
            self._trim_answers()

    def note(self, content: Content, work: float) -> History:
        """Count this much more work on these rows. It may be negative, to correct an estimate."""
        with self._lock:
            self._clock += 1
            return History(*note_rows(self._notes, content.glances, work, self._clock))

    def table_for(
        self, content: Content, kind: Kind, rows: Rows, order: Indices, history: History, cycles: float
    ) -> Found | None:
        """A complete table of these rows, if there is one or it is worth making.

        New rows are added in this order. A kernel value takes so many cycles without a table.
        """
        count = len(order)
        if whole := self._holding(content, kind):
            whole.table.complete(whole.places, content.team)
            return whole
        with self._lock:
            table = self._nearest(content, kind)
            places = np.full(count, -1) if table is None else table.places_of(content)
            if table is not None and _cost(len(table), int((places < 0).sum())) < _cost(0, count):
                table = self._extended(table, content, places, order, history)
            elif _repays(history, _cost(0, count), cycles):
                table = self._started(content, kind, rows, history, cycles)
                if table is not None:
                    places[order] = table.append(content, order)
                    self._tables.append(table)
            else:
                table = None
            if table is None:
                return None
            table.last_used = self._clock
        table.complete(places, content.team)
        return Found(table, places)

    def table_for_queries(
        self, vectors: Content, queries: Content, kind: Kind, in_float64: bool
    ) -> tuple[Found, Indices] | None:
        """A complete table that holds a model's vectors, and the places of the queries in it."""
        n_queries = queries.X.shape[0]
        if 8 * n_queries**2 > self.size or not any(table.kind == kind for table in self._tables):
            return None
        history = self.note(queries, (1 + in_float64) * n_queries * vectors.X.shape[0])
        if not history.seen or not (own := self._holding(vectors, kind)):
            return None
        table: Table | None = own.table
        places = own.table.places_of(queries)
        if places.min() < 0:
            with self._lock:
                if own.table not in self._tables:  # another thread has replaced it
                    return None
                places = own.table.places_of(queries)
                table = self._extended(own.table, queries, places, np.arange(n_queries), history)
        if table is None:
            return None
        table.complete(np.append(own.places, places), queries.team)
        return Found(table, own.places), places

    def _holding(self, content: Content, kind: Kind) -> Found | None:
        """A table that has all these rows. Rows are only ever appended, so threads may compare theirs at once."""
        with self._lock:
            table = self._nearest(content, kind)
        if table is None or (places := table.places_of(content)).min() < 0:
            return None
        table.last_used = self._clock
        return Found(table, places)

    def _nearest(self, content: Content, kind: Kind) -> Table | None:
        """The table that holds most of these rows. Of several, the largest, so that they do not all grow."""
        probes = content.glances[:: len(content.glances) // PROBES + 1]
        nearest = None
        most = 0
        for table in sorted(self._tables, key=len, reverse=True):
            if table.kind == kind and most < len(probes):
                count = int(np.count_nonzero(table.by_glance.likely_places(probes) >= 0))
                nearest, most = (table, count) if count > most else (nearest, most)
        return nearest

    def _started(self, content: Content, kind: Kind, rows: Rows, history: History, cycles: float) -> Table | None:
        """An empty table. Rows that came back are likely a fold, so it has room for the rest."""
        count = rows.count
        capacity = self._capacity(count, count, FIRST_ROOM if history.seen else 1, content.row_bytes, history)
        return self._counted(Table(kind, rows.centre, rows.sparse, cycles, capacity), content) if capacity else None

    def _extended(
        self, table: Table, content: Content, places: Indices, order: Indices, history: History
    ) -> Table | None:
        """The table, or a larger copy, with the rows that it lacked. It fills in their places."""
        new = order[places[order] < 0]
        if not len(new):
            return table
        if not _repays(history, _cost(len(table), len(new)), table.cycles):
            return None
        needed = len(table) + len(new)
        if needed > table.capacity:
            table.last_used = self._clock
            capacity = self._capacity(needed, len(table), LATER_ROOM, content.row_bytes, history)
            if not capacity:
                return None
            place = self._tables.index(table)
            table = self._tables[place] = self._counted(table.grown(capacity), content)
            table.last_used = self._clock
        places[new] = table.append(content, new)
        return table

    def _capacity(self, needed: int, held: int, room: float, row_bytes: float, history: History) -> int:
        """The rows that a new table may have: at best, `room` times those held; 0 if fewer than are needed."""
        if table_bytes(round(held * room), row_bytes) > ROOMY_SHARE * self.size:
            room = min(room, LEAST_ROOM)
        for capacity in (max(round(held * room), needed), needed):
            if self._make_room(table_bytes(capacity, row_bytes), history.seen or self._clock):
                return capacity
        return 0

    def _counted(self, table: Table, content: Content) -> Table:
        self._allocated.append((ref(table.values), table_bytes(table.capacity, content.row_bytes)))
        return table

    def _make_room(self, wanted: int, since: float) -> bool:
        """Drop the least recently used tables, but none that was used since the rows in hand were last met.

        Otherwise folds that take turns, with room for all but one, would each drop the table of the next.
        """
        room = self.size * (1 - ANSWERS_SHARE) - wanted
        self._tables.sort(key=lambda table: table.last_used)
        while room >= 0:
            self._allocated = [(values, size) for values, size in self._allocated if values() is not None]
            if sum(size for _, size in self._allocated) <= room and len(self._tables) < MOST_TABLES:
                return True
            if not self._tables or self._tables[0].last_used >= since:
                break
            del self._tables[0]
        return False

    def answer(self, key: Hashable) -> Any:
        """What was last kept under this key, or None."""
        with self._lock:
            return self._answers.get(key, (None, 0))[0]

    def keep_answer(self, key: Hashable, answer: Any, size: int) -> None:
        with self._lock:
            self._answer_bytes += size - self._answers.pop(key, (None, 0))[1]
            self._answers[key] = answer, size
            self._trim_answers()

    def _trim_answers(self) -> None:
        while self._answers and (self._answer_bytes > ANSWERS_SHARE * self.size or len(self._answers) > MOST_ANSWERS):
            self._answer_bytes -= self._answers.popitem(last=False)[1][1]


def _repays(history: History, values: int, cycles: float) -> bool:
    return history.work * (cycles - READING_CYCLES) >= WORTH_KEEPING * values * (cycles + WRITING_CYCLES)


def _cost(held: int, new: int) -> int:
    """Of adding rows to a table. A float64 value counts as two."""
    return new * (2 * held + new)
