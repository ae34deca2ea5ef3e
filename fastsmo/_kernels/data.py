"""Training samples made ready for one kernel. They know nothing of labels, so many fits can share them."""

from abc import ABC, abstractmethod
from dataclasses import replace
from typing import Any, Self

import numpy as np
import scipy.sparse as sp

from fastsmo._checks.inputs import FEW_VALUES, count_rows, require_finite, take_rows
from fastsmo._checks.lazy import cached_property
from fastsmo._checks.settings import Settings
from fastsmo._checks.typing import Figures, Floats, Indices, Matrix
from fastsmo._engine._blocks import ClassBlocks
from fastsmo._engine._features import FeatureGram
from fastsmo._engine._gram import Gram
from fastsmo._engine._linear import LinearGram
from fastsmo._engine._passes import take_dense_rows
from fastsmo._engine._remote import RemoteGram
from fastsmo._engine._rows import Rows
from fastsmo._engine._shared import SharedGram, repays_sharing
from fastsmo._engine._supplied import CallableGram
from fastsmo._engine._tables import KeptGram, StoredGram
from fastsmo._kernels.backends import Products, backend_for, repays_training
from fastsmo._kernels.given import CheckedRows, gives_same_parts, matrix_gram, works_in_blocks
from fastsmo._kernels.kernels import Function, Kernel
from fastsmo._kernels.layout import are_few_and_wide, arrange, drop_empty_columns
from fastsmo._kernels.scope import current_store
from fastsmo._kernels.tables import FAR, Content, Kind

# Computing every value once, in float64, costs about as much as this many fits.
FITS_FOR_TABLE = 2.5
# Where that table does not fit, one call of the solver may have shared columns, or a table of its own rows. A pair of
# classes has few support vectors, so its table takes more fits to repay.
FITS_FOR_COLUMNS = 2
FITS_FOR_PAIR_TABLE = 6
LEAST_SHARING_CLASS = 256  # rows; smaller classes make too many calls
# One fit gains from a table if its classes have up to this many rows each, or it has few and very wide rows.
TINY_CLASS = 32
# Up to these sizes of class, a pair needs most of its tile: for dense rows, and for text.
SMALL_CLASS = 128
SMALL_TEXT_CLASS = 1024
LEAST_STORED_ROWS = 200  # with fewer, finding a row in a scope's store costs more than its kernel values
LIKELY_WORK = 0.5  # of the whole matrix: what a fit is taken to cost until it ends
LINEAR_WORK = 0.1  # and what a linear one is, for good: it works through w, and so counts no values


def prepare(X: Any, kernel: Kernel, settings: Settings, *, zero_sum: bool = True) -> "Data":
    """X need not have been checked for NaN. `zero_sum` says that beta will sum to zero."""
    backend_for(settings.device)  # a missing device is an error even where it would have no work
    return FeatureData(X, kernel, settings, zero_sum) if kernel.has_features else GivenData(X, kernel, settings)


class Data(ABC):
    """Use it in a `with` block, which frees whatever it holds on a device."""

    def __init__(self, X: Any, kernel: Kernel, settings: Settings) -> None:
        self.X = X
        self.kernel = kernel
        self.settings = settings
        self.n_rows = count_rows(X)

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:  # noqa: B027
        pass

    def expect(self, order: Indices, fits: float, gammas: Floats | None = None) -> None:  # noqa: B027
        """Get ready for this many fits on the rows `order`, which lists them class by class."""

    def is_shared(self, n_classes: int) -> bool:
        """Whether a fit costs less among others than alone."""
        return True

    def shares_by_batch(self, n_classes: int) -> bool:
        """Whether fits should solve each pair of classes together, on a `batch_gram`."""
        return False

    def batch_gram(self, order: Indices, fits: float, gammas: Floats | None, n_solvers: int) -> Gram | None:
        """For one call of the solver, with this many fits on the rows `order`. None if they would gain nothing."""
        return None

    def count_work(self, work: list[Figures]) -> None:  # noqa: B027
        """Take note of what some fits cost, from their records of _batch.WORK."""

    @abstractmethod
    def gram(self, gamma: float | None = None, order: Indices | None = None, counts: Indices | None = None) -> Gram:
        """With another gamma, if one is given. A lone fit says which rows it has, and how many in each class."""

    @abstractmethod
    def diagonal(self, gamma: float | None) -> Floats:
        """The Gram matrix's K(x, x)."""

    @abstractmethod
    def stored_state(self, rows: Indices, support: Indices, gamma: float | None) -> tuple[Kernel, Any, int]:
        """The kernel, vectors and number of features of a model that was given `rows`, and uses rows[support]."""

    @property
    def duplicates(self) -> Indices | None:
        """For each row, the first that equals it; None if there are none, or it is not known."""
        return None


class FeatureData(Data):
    """Rows of features, for a named kernel."""

    def __init__(self, X: Matrix, kernel: Kernel, settings: Settings, zero_sum: bool, merged: bool = True) -> None:
        """`merged` says that `duplicates` will be wanted."""
        super().__init__(X, kernel, settings)
        self.columns: Indices | None = None  # those of X that `rows` has, if not all
        used = X
        if kernel.is_linear and sp.issparse(X) and X.shape[1] > X.nnz:
            used, self.columns = drop_empty_columns(X)  # the solver keeps a dense w
        centred = kernel.shift_invariant or (kernel.is_linear and zero_sum)
        self.rows = arrange(used, kernel, settings.team(), centred=centred, hashed=merged)
        if not self.rows.largest_norm < np.inf:
            require_finite("X", X)
        kernel.check_values(X)
        kernel.check_range(X, self.rows)
        self._table: KeptGram | None = None
        self._products: Products | None = None
        self.store = current_store()
        self.content = Content(X, settings.team())
        self._centred = centred
        self._expected_work = 0.0  # what the store was told, if it was asked and had no table
        self._work = 0.0

    def count_work(self, work: list[Figures]) -> None:
        if self._expected_work:
            self._work += sum(part["search_values"].sum() + 2 * part["certificate_values"].sum() for part in work)

    def __exit__(self, *_: object) -> None:
        if self.store is not None and self._work:
            self.store.note(self.content, self._work - self._expected_work)
        self.store = None
        if self._products is not None:
            self._products.close()

    @cached_property
    def duplicates(self) -> Indices | None:
        return self.rows.duplicates(self.settings.team())

    def is_shared(self, n_classes: int) -> bool:
        return self._table is not None or not (self._is_remote or self._is_costly) or self.shares_by_batch(n_classes)

    def shares_by_batch(self, n_classes: int) -> bool:
        if self._table is not None or self.n_rows <= LEAST_SHARING_CLASS * n_classes or not self._is_costly:
            return False
        if self._is_remote or self.kernel.is_linear or not self.kernel.semidefinite:
            return False
        return not FeatureGram(self.rows, self.kernel).scattered  # text's values cost little more than reading them

    def batch_gram(self, order: Indices, fits: float, gammas: Floats | None, n_solvers: int) -> Gram | None:
        kernel = self._with(None if gammas is None else gammas.max())
        if fits < FITS_FOR_COLUMNS or self._is_far(kernel):
            return None
        if fits >= FITS_FOR_PAIR_TABLE and (table := self._new_table(kernel, order, gammas)) is not None:
            return table
        source = self._local_gram(kernel)
        cache_bytes = self.settings.cache_size * 2**20
        if not repays_sharing(source, len(order), cache_bytes):
            return None
        return SharedGram(source, order, cache_bytes, n_solvers)

    def _is_far(self, kernel: Kernel, rows: Rows | None = None) -> bool:
        """Whether its values cannot be had from stored overlaps."""
        return kernel.link == "decay" and not kernel.gamma * (rows or self.rows).largest_norm <= FAR

    @cached_property
    def _is_remote(self) -> bool:
        # The linear kernel's products are one pass over X, which no device would repay.
        if self.settings.device == "cpu" or self.kernel.is_linear:
            return False
        return self._repays_device(self.n_rows)

    def _repays_device(self, n_rows: int) -> bool:
        """For a problem of so many rows. With many classes, the largest is that of the two largest classes."""
        return repays_training(self.settings.device, n_rows**2 * FeatureGram(self.rows, self.kernel).cost)

    @cached_property
    def _is_costly(self) -> bool:
        return FeatureGram(self.rows, self.kernel).worth_caching

    def _with(self, gamma: float | None) -> Kernel:
        return self.kernel if gamma is None else replace(self.kernel, gamma=float(gamma))

    def _local_gram(self, kernel: Kernel, blocks: ClassBlocks | None = None) -> FeatureGram:
        return (LinearGram if kernel.is_linear else FeatureGram)(self.rows, kernel, self.duplicates, blocks)

    def expect(self, order: Indices, fits: float, gammas: Floats | None = None) -> None:
        if self._table is not None or self._is_remote or not self._is_costly:
            return
        kernel = self._with(None if gammas is None else gammas.max())
        self._look_up(kernel, order, fits)
        if self._table is None and fits >= FITS_FOR_TABLE:
            self._table = self._new_table(kernel, order, gammas)

    def _look_up(self, kernel: Kernel, order: Indices, fits: float) -> None:
        """Read the overlaps from the scope's store, if it has them or finds them worth keeping."""
        if self.store is None or self._expected_work or not self._suits_store(kernel):
            return
        self._expected_work = fits * (LINEAR_WORK if kernel.is_linear else LIKELY_WORK) * self.n_rows**2
        history = self.store.note(self.content, self._expected_work)
        if fits >= FITS_FOR_TABLE:
            history = history._replace(work=history.work + self._expected_work)
        if not history.work:
            return
        kind = Kind.of(self.X, kernel.overlap, self._centred)
        team = self.settings.team()
        every_row = np.append(order, np.setdiff1d(np.arange(self.n_rows), order)) if len(order) < self.n_rows else order
        found = self.store.table_for(
            self.content, kind, self.rows, every_row, history, FeatureGram(self.rows, kernel).cost
        )
        if found is None:
            return
        rows = self.rows if found.table.has_layout_of(self.rows) else found.table.lay_out(self.X, team)
        if not self._is_far(kernel, rows):
            source = (LinearGram if kernel.is_linear else FeatureGram)(rows, kernel, self.duplicates)
            self.rows = rows
            self._table = StoredGram(source, found.table.values, found.places)
            self._expected_work = 0.0

    def _suits_store(self, kernel: Kernel) -> bool:
        if self.n_rows < LEAST_STORED_ROWS or not kernel.semidefinite:  # rounding could change a local optimum
            return False
        if sp.issparse(self.X) and self.rows.centre is not None:
            return False
        if kernel.is_linear:  # on fewer features than rows, w is the cheaper way to the sums
            return self.X.shape[1] >= self.n_rows
        return not self._is_far(kernel)

    def _new_table(self, kernel: Kernel, order: Indices, gammas: Floats | None = None) -> KeptGram | None:
        one_gamma = gammas is None or gammas.min() == gammas.max()
        source = self._local_gram(kernel)
        room = self.settings.cache_size * 2**20 / (len(order) * (len(order) + 31))
        if room < (4 if source.has_single else 8) or (not one_gamma and self._is_far(kernel)):
            return None
        return KeptGram(source, order, room >= 8, one_gamma, self.settings.team())

    def gram(self, gamma: float | None = None, order: Indices | None = None, counts: Indices | None = None) -> Gram:
        kernel = self._with(gamma)
        team = self.settings.team()
        if self._is_remote and (counts is None or self._repays_device(int(np.sort(counts)[-2:].sum()))):
            if self._products is None:
                self._products = backend_for(self.settings.device).open(self.X, self.rows)
            self.rows.keep_rounded(team)
            return RemoteGram(self.rows, kernel, self.duplicates, self._products)

        blocks = None
        if order is not None and self._table is None and self._is_costly:
            self._look_up(kernel, order, (len(order) / self.n_rows) ** 2)
        if order is not None and counts is not None and self._table is None and self._is_costly:
            largest = SMALL_TEXT_CLASS if FeatureGram(self.rows, kernel).scattered else SMALL_CLASS
            few_and_wide = are_few_and_wide(len(order), self.rows.mean_entries)
            is_tiny = few_and_wide or (len(counts) > 2 and len(order) <= TINY_CLASS * len(counts))
            if is_tiny and (table := self._new_table(kernel, order)) is not None:
                return table  # it lacks other fits' rows, so it is not kept
            if (
                len(counts) > 2
                and counts.max() <= largest
                and 16 * (counts @ counts) <= self.settings.cache_size * 2**20
            ):
                blocks = ClassBlocks(self.rows, kernel, order, np.append(0, counts.cumsum()), team)
        if self._table is not None:
            return self._table.with_gamma(kernel.gamma)
        gram = self._local_gram(kernel, blocks)
        if gram.has_single and blocks is None and not kernel.is_linear:
            self.rows.keep_rounded(team)
        return gram

    def diagonal(self, gamma: float | None) -> Floats:
        return self._with(gamma).diagonal(self.rows.norms)

    def take(self, rows: Indices) -> Matrix:
        if not isinstance(self.X, np.ndarray):
            return self.X[rows]
        is_small = len(rows) * self.X.shape[1] < FEW_VALUES
        return (
            np.asarray(self.X).take(rows, axis=0) if is_small else take_dense_rows(self.X, rows, self.settings.team())
        )

    def stored_state(self, rows: Indices, support: Indices, gamma: float | None) -> tuple[Kernel, Any, int]:
        return self._with(gamma), self.take(rows[support]), self.X.shape[1]


class GivenData(Data):
    """A kernel matrix, or samples for a kernel function. Neither is read until a Gram is asked for."""

    def __init__(self, X: Any, kernel: Kernel, settings: Settings) -> None:
        super().__init__(X, kernel, settings)
        if not isinstance(kernel, Function) and X.shape[0] != X.shape[1]:
            require_finite("X", X)
            raise ValueError(f"Precomputed matrix must be a square matrix; its shape is {X.shape}.")

    @cached_property
    def matrix(self) -> Matrix | None:
        """None for a function that is evaluated in blocks."""
        if not isinstance(self.kernel, Function):
            return self.X
        if 8 * self.n_rows**2 > self.settings.cache_size * 2**20 and works_in_blocks(self.kernel, self.X):
            return None
        return self.kernel.evaluate(self.X, self.X)

    @cached_property
    def _gram(self) -> Gram:
        if self.matrix is not None:
            return matrix_gram(self.matrix, "The kernel matrix", self.settings.team(), input_name="X")
        return CallableGram(CheckedRows(self._rows_of, self.n_rows, "The kernel matrix"), self.n_rows)

    def _rows_of(self, ids: Indices) -> Matrix:
        assert isinstance(self.kernel, Function)
        return self.kernel.evaluate(take_rows(self.X, ids), self.X)

    def gram(self, gamma: float | None = None, order: Indices | None = None, counts: Indices | None = None) -> Gram:
        return self._gram

    def diagonal(self, gamma: float | None) -> Floats:
        if self.matrix is not None:
            return self.matrix.diagonal().astype(np.float64)
        assert isinstance(self.kernel, Function)
        parts = (take_rows(self.X, rows) for rows in np.array_split(np.arange(self.n_rows), self.n_rows // 256 + 1))
        return np.concatenate([self.kernel.evaluate(part, part).diagonal() for part in parts]).astype(np.float64)

    def takes_parts(self, columns: Indices) -> bool:
        """Whether a kernel function gives these columns of its matrix when it is called on those samples alone."""
        assert isinstance(self.kernel, Function)
        return self.matrix is None or gives_same_parts(self.kernel, self.X, self.matrix, columns)

    def stored_state(self, rows: Indices, support: Indices, gamma: float | None) -> tuple[Kernel, Any, int]:
        if not isinstance(self.kernel, Function):
            return self.kernel, np.empty((0, 0)), len(rows)
        every_row = len(rows) == self.n_rows and (rows == np.arange(len(rows))).all()
        kernel = replace(self.kernel, takes_parts=len(support) > 0 and self.takes_parts(rows[support]))
        return kernel, self.X if every_row else take_rows(self.X, rows), len(rows)
