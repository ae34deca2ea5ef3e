"""Rows that are known by their content, and a table of their overlaps that grows as more of them are met."""

import threading
from dataclasses import dataclass, field
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from fastsmo._checks.lazy import cached_property
from fastsmo._checks.sparse import issparse
from fastsmo._checks.typing import Floats, Indices, Matrix
from fastsmo._engine._content import GLANCED_BYTES, confirm_places, row_hashes
from fastsmo._engine._overlaps import fill_strip, strip_rows
from fastsmo._engine._rows import Rows
from fastsmo._engine._runtime import Team
from fastsmo._engine._tiles import OVERLAPS

Hashes = NDArray[np.uint64]
FAR = 177  # gamma times a norm: past this, a table of overlaps has lost too much to cancellation (FAR_EXPONENT)
STRIP_ROWS = 192  # wider strips waste more of the diagonal, and leave threads less to divide
INDEX_BYTES = 48  # for each row: its norm, and its hash and place in each index


class Content:
    """Some rows, for the length of one call. Nothing is ever known by its address."""

    def __init__(self, X: Matrix, team: Team) -> None:
        self.X = X
        self.team = team

    @cached_property
    def glances(self) -> Hashes:
        """Hashes that cost little however long the rows are. They are enough for a hint."""
        return row_hashes(self.X, self.team, glance=True)

    @cached_property
    def hashes(self) -> Hashes:
        return self.glances if self.is_short else row_hashes(self.X, self.team)

    @property
    def is_short(self) -> bool:
        """Whether a glance reads all of a row."""
        return issparse(self.X) or self.X.shape[1] * self.X.itemsize <= GLANCED_BYTES

    @property
    def row_bytes(self) -> float:
        if issparse(self.X):
            return 8 + 12 * self.X.nnz / self.X.shape[0]
        return self.X.shape[1] * self.X.itemsize


@dataclass(frozen=True)
class Kind:
    """What rows must have in common to stand in one table."""

    overlap: str
    centred: bool
    width: int
    dtype: np.dtype
    sparse: bool

    @staticmethod
    def of(X: Matrix, overlap: str, centred: bool) -> "Kind":
        sparse = issparse(X)
        return Kind(overlap, centred and not sparse, X.shape[1], (X.data if sparse else X).dtype, sparse)


class Index(NamedTuple):
    """Rows' hashes in ascending order, and where each row stands."""

    hashes: Hashes = np.empty(0, np.uint64)
    places: Indices = np.empty(0, np.intp)

    def likely_places(self, hashes: Hashes) -> Indices:
        """-1 for a hash that is not here."""
        found = np.minimum(self.hashes.searchsorted(hashes), len(self.hashes) - 1)
        return np.where(self.hashes[found] == hashes, self.places[found], -1)

    def extended(self, hashes: Hashes) -> "Index":
        """With more rows after those that it has."""
        hashes = np.append(self.hashes, hashes)
        order = hashes.argsort(kind="stable")
        return Index(hashes[order], np.append(self.places, np.arange(len(self.places), len(hashes)))[order])


@dataclass
class Strip:
    """Rows of a table whose overlaps with all the rows up to them are yet to be computed."""

    first: int
    last: int
    rows: Rows | None  # None once it is done
    lock: threading.Lock = field(default_factory=threading.Lock)


def stride_for(capacity: int) -> int:
    """An odd number of cache lines, so that a column's entries do not compete for one set of the CPU's cache."""
    return -(-capacity // 8) * 8 | 8


def table_bytes(capacity: int, row_bytes: float) -> int:
    return int(capacity * (8 * stride_for(capacity) + row_bytes + INDEX_BYTES))


class Table:
    """A copy of some rows, and their overlaps in float64, which serve every gamma.

    Rows are only ever appended, under the store's lock, so a fit may go on reading those that it was given.
    """

    def __init__(self, kind: Kind, centre: Floats | None, sparse_layout: bool, cycles: float, capacity: int) -> None:
        self.kind = kind
        self.centre = centre
        self.sparse_layout = sparse_layout
        self.cycles = cycles  # that a float32 value takes to compute
        self.values = np.empty((capacity, stride_for(capacity)))
        self.norms = np.empty(0)
        self.last_used = 0
        self._X: Matrix = None if kind.sparse else np.empty((capacity, kind.width), kind.dtype)
        self.by_glance = self._by_hash = Index()
        self._strips: list[Strip] = []

    def __len__(self) -> int:
        return len(self.norms)

    @property
    def capacity(self) -> int:
        return len(self.values)

    def lay_out(self, X: Matrix, team: Team, hashed: bool = False) -> Rows:
        """X as this table sees it."""
        return Rows(X, self.centre, OVERLAPS[self.kind.overlap], team, sparse=self.sparse_layout, hashed=hashed)

    def has_layout_of(self, rows: Rows) -> bool:
        return rows.sparse == self.sparse_layout and np.array_equal(rows.centre, self.centre)  # type: ignore[arg-type]

    def places_of(self, content: Content) -> Indices:
        """-1 for a row that is not here, to the last bit. Rows are hashed whole only if a glance has misled."""
        likely = self.by_glance.likely_places(content.glances)
        places = likely.copy()
        confirm_places(content.X, self._X, places, content.team)
        if not (content.is_short or np.array_equal(places, likely)):
            likely = np.where(places == likely, -1, self._by_hash.likely_places(content.hashes))
            confirm_places(content.X, self._X, likely, content.team)
            places = np.maximum(places, likely)
        return places

    def append(self, content: Content, new: Indices) -> Indices:
        """Take in these rows, for which there must be room, and return their places. `complete` does the work."""
        first, last = len(self), len(self) + len(new)
        if self.kind.sparse:
            from scipy.sparse import vstack  # a prediction on dense rows must not wait for SciPy to load

            X = vstack([self._X, content.X[new].tocsr()], "csr") if first else content.X[new]
        else:
            X = self._X
            content.X.take(new, axis=0, out=X[first:last], mode="clip")  # any other mode makes a second copy
        rows = self.lay_out(X if self.kind.sparse else X[:last], content.team)
        step = strip_rows(rows) if rows.sparse else min(strip_rows(rows), STRIP_ROWS)
        strips = [Strip(top, min(top + step, last), rows) for top in range(first, last, step)]
        by_glance = self.by_glance.extended(content.glances[new])
        by_hash = by_glance if content.is_short else self._by_hash.extended(row_hashes(X[first:last], content.team))
        # One call, so that Ctrl-C leaves the table whole.
        vars(self).update(_X=X, norms=rows.norms, by_glance=by_glance, _by_hash=by_hash, _strips=self._strips + strips)
        return np.arange(first, last)

    def grown(self, capacity: int) -> "Table":
        """A copy with more room."""
        table = Table(self.kind, self.centre, self.sparse_layout, self.cycles, capacity)
        count = len(self)
        table._strips = [Strip(strip.first, strip.last, rows) for strip in self._strips if (rows := strip.rows)]
        table.values[:count, :count] = self.values[:count, :count]
        if self.kind.sparse:
            table._X = self._X
        else:
            table._X[:count] = self._X[:count]
        vars(table).update(norms=self.norms, by_glance=self.by_glance, _by_hash=self._by_hash)
        return table

    def complete(self, places: Indices, team: Team) -> None:
        """Compute what these rows' overlaps lack. Threads that need the same strips divide them, and then wait."""
        last = places.max()
        strips = [strip for strip in reversed(self._strips) if strip.first <= last and strip.rows]
        for waits in (False, True):
            for strip in strips:
                if waits or not strip.lock.locked():
                    with strip.lock:
                        if strip.rows:
                            fill_strip(strip.rows, self.values, strip.first, strip.last, team)
                            strip.rows = None
