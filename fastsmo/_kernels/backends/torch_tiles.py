"""Tiles of kernel values in plain PyTorch. src/vector/vector.h defines the overlaps and the links.

A tile is of some streamed rows against a pack of others. No temporary has more than a few times `room` values.
"""

from abc import ABC, abstractmethod
from collections.abc import Callable, Iterator
from typing import Any, NamedTuple

import numpy as np
import scipy.sparse as sp
import torch
from torch import Tensor
from torch.nn.functional import embedding_bag

from fastsmo._checks.lazy import cached_property
from fastsmo._checks.typing import Indices, Matrix
from fastsmo._engine._rows import Rows
from fastsmo._kernels.kernels import Kernel

PACK_ROWS = 2048
FAR = 177  # gamma times a norm: past this, a + b - 2s cancels too much, as on the CPU
NEGLIGIBLE = 45  # exp(-45) is far under one float64 rounding of 1

Elementwise = Callable[[Tensor, Tensor], Tensor]


def _quotient(above: Tensor, below: Tensor) -> Tensor:
    """0/0 is 0."""
    return above / below.masked_fill_(below == 0, 1)


# Each is exactly 0 if either argument is, so the features that a row lacks cost no roundings.
OVERLAPS: dict[str, Elementwise] = {
    "product": torch.mul,
    "minimum": torch.minimum,
    "shared": lambda x, z: torch.minimum(x, z).clamp_(min=0).sub_(torch.maximum(x, z).clamp_(max=0)),
    "harmonic": lambda x, z: _quotient(z, x + z).mul_(2 * x),
}
# overlap(x, x) + overlap(z, z) - 2 overlap(x, z), in forms that do not cancel.
DISTANCES: dict[str, Elementwise] = {
    "product": lambda x, z: (x - z).square_(),
    "shared": lambda x, z: (x - z).abs_(),
    "harmonic": lambda x, z: _quotient(x - z, x + z).mul_(x - z),
}
# Of the kernel, the overlaps s, which they may overwrite, and the two rows' norms.
LINKS: dict[str, Callable[[Kernel, Tensor, Tensor, Tensor], Tensor]] = {
    "identity": lambda kernel, s, a, b: s,
    "power": lambda kernel, s, a, b: _power(s.mul_(kernel.gamma).add_(kernel.coef0), kernel.degree),
    "tanh": lambda kernel, s, a, b: s.mul_(kernel.gamma).add_(kernel.coef0).tanh_(),
    "decay": lambda kernel, s, a, b: s.mul_(2).sub_(a).sub_(b).clamp_(max=0).mul_(kernel.gamma).exp_(),
    "ratio": lambda kernel, s, a, b: _quotient(s, (a + b).sub_(s)),
    "cosine": lambda kernel, s, a, b: _quotient(s, a.sqrt() * b.sqrt()),
}


def _power(base: Tensor, degree: int) -> Tensor:
    """By squaring, as on the CPU, whose bound counts these roundings."""
    result = torch.ones_like(base)
    while degree:
        if degree & 1:
            result *= base
        if degree := degree >> 1:
            base.square_()
    return result


def upload(array: np.ndarray, device: torch.device) -> Tensor:
    """Only ever read. PyTorch warns of an array that is not writable, so such a one is copied."""
    return torch.from_numpy(np.require(array, requirements=["C", "A", "W"])).to(device)


class Selection(NamedTuple):
    """Some rows' numbers. The host plans the work from its copy, so it need not wait for the device."""

    on_host: Indices
    on_device: Tensor

    def part(self, span: slice) -> "Selection":
        return Selection(self.on_host[span], self.on_device[span])


class DeviceRows(ABC):
    """A matrix on a device, with the centre and the norms that the CPU gave it."""

    longest: int  # the most terms that an overlap can have

    def __init__(self, rows: Rows, device: torch.device, room: int) -> None:
        self.device = device
        self.room = room
        self.largest_norm = rows.largest_norm
        self.norms = upload(rows.norms, device)

    def select(self, ids: Indices) -> Selection:
        return Selection(ids, upload(ids, self.device))

    @abstractmethod
    def packs(self, chosen: Selection) -> Iterator[slice]:
        """Runs of these rows that are small enough to pack."""

    @abstractmethod
    def blocks(self, chosen: Selection, packed: int, overlap: str) -> Iterator[slice]:
        """Runs of these rows that are small enough to stream past so many."""

    @abstractmethod
    def pack(self, chosen: Selection, dtype: torch.dtype) -> Any:
        """These rows in the form that overlaps() takes."""

    @abstractmethod
    def overlaps(self, chosen: Selection, pack: Any, overlap: str) -> Tensor:
        """[chosen row, packed row], in the pack's precision."""

    @abstractmethod
    def distances(self, own: Tensor, other: Any, others: Tensor, overlap: str) -> Tensor:
        """Between each of `own` and the same entry of `others`, by subtraction in float64, with no centre."""


def _runs(count: int, step: int) -> Iterator[slice]:
    return (slice(first, first + max(step, 1)) for first in range(0, count, max(step, 1)))


class DenseRows(DeviceRows):
    def __init__(self, X: Matrix, rows: Rows, device: torch.device, room: int) -> None:
        super().__init__(rows, device, room)
        self.given = upload(X, device)
        self.longest = X.shape[1]
        self.centre = None if rows.centre is None else upload(rows.centre, device)

    def _centred(self, given: Tensor) -> Tensor:
        return given.double() if self.centre is None else given.double() - self.centre

    @cached_property
    def rounded(self) -> Tensor:
        """In float32, seen from the centre."""
        if self.centre is None and self.given.dtype == torch.float32:
            return self.given
        rounded = torch.empty_like(self.given, dtype=torch.float32)
        for span in _runs(len(rounded), self.room // self.longest):
            rounded[span] = self._centred(self.given[span])
        return rounded

    def packs(self, chosen: Selection) -> Iterator[slice]:
        return _runs(len(chosen.on_host), min(PACK_ROWS, self.room // self.longest))

    def blocks(self, chosen: Selection, packed: int, overlap: str) -> Iterator[slice]:
        return _runs(len(chosen.on_host), self.room // max(packed, self.longest))

    def pack(self, chosen: Selection, dtype: torch.dtype) -> Tensor:
        if dtype == torch.float32:
            return self.rounded.index_select(0, chosen.on_device)
        return self._centred(self.given.index_select(0, chosen.on_device))

    def overlaps(self, chosen: Selection, pack: Tensor, overlap: str) -> Tensor:
        block = self.pack(chosen, pack.dtype)
        if overlap == "product":
            return block @ pack.T
        sums = block.new_empty((len(block), len(pack)))
        for span in _runs(len(block), self.room // pack.numel()):
            sums[span] = OVERLAPS[overlap](block[span, None, :], pack[None, :, :]).sum(dim=2)
        return sums

    def distances(self, own: Tensor, other: "DenseRows", others: Tensor, overlap: str) -> Tensor:
        return DISTANCES[overlap](self.given[own].double(), other.given[others].double()).sum(dim=1)


class Entries(NamedTuple):
    """Of some sparse rows, laid end to end."""

    owners: Tensor
    columns: Tensor
    values: Tensor
    starts: Tensor  # by row


class SparsePack(NamedTuple):
    columns: Tensor  # those that any of its rows has, in order; then one that no row has
    values: Tensor  # [column, row]


class SparseRows(DeviceRows):
    def __init__(self, X: Matrix, rows: Rows, device: torch.device, room: int) -> None:
        super().__init__(rows, device, room)
        self.lengths = np.diff(X.indptr).astype(np.int64)
        self.width = X.shape[1]
        self.longest = max(int(self.lengths.max()), 1)
        self.values = upload(X.data, device)
        self.columns = upload(X.indices, device)
        self.starts = upload(X.indptr.astype(np.int64), device)

    def _entries(self, ids: Tensor, count: int | None = None) -> Entries:
        """Giving their count saves a wait for the device."""
        firsts = self.starts[ids]
        lengths = self.starts[ids + 1] - firsts
        starts = lengths.cumsum(0) - lengths
        owners = torch.repeat_interleave(lengths, output_size=count)
        places = torch.arange(len(owners), device=self.device) + (firsts - starts)[owners]
        return Entries(owners, self.columns[places].long(), self.values[places], starts)

    def _entries_of(self, chosen: Selection) -> Entries:
        return self._entries(chosen.on_device, int(self.lengths[chosen.on_host].sum()))

    def _runs_within(self, chosen: Selection, most_rows: int, most_entries: float) -> Iterator[slice]:
        ends = np.append(0, self.lengths[chosen.on_host].cumsum())
        first = 0
        while first < len(chosen.on_host):
            fitting = int(np.searchsorted(ends, ends[first] + most_entries, side="right")) - 1
            last = max(min(fitting, first + most_rows), first + 1)
            yield slice(first, last)
            first = last

    def packs(self, chosen: Selection) -> Iterator[slice]:
        most_rows = PACK_ROWS // 4
        is_narrow = most_rows * self.width <= self.room
        return self._runs_within(chosen, most_rows, self.room if is_narrow else self.room // most_rows)

    def blocks(self, chosen: Selection, packed: int, overlap: str) -> Iterator[slice]:
        return self._runs_within(chosen, self.room // packed, self.room // (4 if overlap == "product" else packed))

    def pack(self, chosen: Selection, dtype: torch.dtype) -> SparsePack:
        entries = self._entries_of(chosen)
        columns, slots = torch.unique(entries.columns, return_inverse=True)
        values = torch.zeros((len(columns) + 1, len(chosen.on_host)), dtype=dtype, device=self.device)
        values[slots, entries.owners] = entries.values.to(dtype)
        return SparsePack(torch.cat([columns, columns.new_full((1,), torch.iinfo(torch.int64).max)]), values)

    def overlaps(self, chosen: Selection, pack: SparsePack, overlap: str) -> Tensor:
        entries = self._entries_of(chosen)
        if not len(entries.values):
            return pack.values.new_zeros((len(chosen.on_host), pack.values.shape[1]))
        slots = torch.searchsorted(pack.columns, entries.columns)
        values = entries.values.to(pack.values.dtype).masked_fill_(pack.columns[slots] != entries.columns, 0)
        if overlap == "product":  # a bag's weighted sum is a sparse row times a dense matrix
            return embedding_bag(slots, pack.values, entries.starts, mode="sum", per_sample_weights=values)
        return _add_runs(OVERLAPS[overlap](values[:, None], pack.values[slots]), entries.starts)

    def distances(self, own: Tensor, other: "SparseRows", others: Tensor, overlap: str) -> Tensor:
        sides = self._entries(own), other._entries(others)
        keys = torch.cat([side.owners * self.width + side.columns for side in sides])
        keys, slots = torch.unique(keys, return_inverse=True)
        x, z = torch.zeros((2, len(keys)), dtype=torch.float64, device=self.device)
        x[slots[: len(sides[0].values)]] = sides[0].values.double()
        z[slots[len(sides[0].values) :]] = sides[1].values.double()
        starts = torch.searchsorted(keys, torch.arange(len(own), device=self.device) * self.width)
        return _add_runs(DISTANCES[overlap](x, z)[:, None], starts)[:, 0]


def _add_runs(terms: Tensor, starts: Tensor) -> Tensor:
    """The sum of each run of rows. Unlike index_add, it adds in the same order every time."""
    return embedding_bag(torch.arange(len(terms), device=terms.device), terms, starts, mode="sum")


def device_rows(X: Matrix, rows: Rows, device: torch.device, room: int) -> DeviceRows:
    return (SparseRows if sp.issparse(X) else DenseRows)(X, rows, device, room)


class Side(NamedTuple):
    """The rows of a tile, or its columns."""

    matrix: DeviceRows
    chosen: Selection

    def part(self, span: slice) -> "Side":
        return Side(self.matrix, self.chosen.part(span))

    def norms(self, dtype: torch.dtype) -> Tensor:
        return self.matrix.norms[self.chosen.on_device].to(dtype)


def tiles(kernel: Kernel, streamed: Side, packed: Side, dtype: torch.dtype) -> Iterator[tuple[slice, Tensor]]:
    """Runs of the streamed rows, with their kernel values against rows that make one pack.

    In float32, no streamed row may be far.
    """
    pack = packed.matrix.pack(packed.chosen, dtype)
    b = packed.norms(dtype)[None, :]
    largest = max(streamed.matrix.largest_norm, packed.matrix.largest_norm)
    has_far = dtype == torch.float64 and kernel.link == "decay" and kernel.gamma * largest > FAR
    for span in streamed.matrix.blocks(streamed.chosen, b.shape[1], kernel.overlap):
        block = streamed.part(span)
        s = block.matrix.overlaps(block.chosen, pack, kernel.overlap)
        a = block.norms(dtype)[:, None]
        if not has_far:
            yield span, LINKS[kernel.link](kernel, s, a, b)
            continue
        # The least distance that rounding leaves possible shows which far pairs could matter.
        longest = max(block.matrix.longest, packed.matrix.longest)
        kept = 1 - 2 * (longest + 10) * torch.finfo(dtype).eps
        is_far = (kernel.gamma * a > FAR) | (kernel.gamma * b > FAR)
        rows, columns = torch.nonzero(is_far & ~(kernel.gamma * (kept * (a + b) - 2 * s) > NEGLIGIBLE), as_tuple=True)
        values = LINKS[kernel.link](kernel, s, a, b)
        for pairs in _runs(len(rows), block.matrix.room // (4 * longest)):
            own = block.chosen.on_device[rows[pairs]]
            others = packed.chosen.on_device[columns[pairs]]
            distances = block.matrix.distances(own, packed.matrix, others, kernel.overlap)
            values[rows[pairs], columns[pairs]] = distances.mul_(-kernel.gamma).exp_()
        yield span, values


def weighted_sums(kernel: Kernel, streamed: Side, packed: Side, weights: Tensor, dtype: torch.dtype) -> Tensor:
    """K[streamed, packed] @ weights, as float64. The tiles are in `dtype`."""
    sums = weights.new_zeros(len(streamed.chosen.on_host))
    for run in packed.matrix.packs(packed.chosen):
        own = weights[run].to(dtype)
        for span, values in tiles(kernel, streamed, packed.part(run), dtype):
            sums[span] += values @ own
    return sums
