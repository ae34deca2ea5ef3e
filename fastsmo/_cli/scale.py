"""fastsmo scale"""

import sys
from argparse import Namespace
from collections.abc import Iterator
from dataclasses import replace

import numpy as np
import scipy.sparse as sp

from fastsmo._checks.typing import Floats, Matrix
from fastsmo._checks.warn import warn
from fastsmo._cli.common import require_safe_output
from fastsmo._files.libsvm_data import Table, blaming, read_data
from fastsmo._files.libsvm_ranges import Ranges, read_ranges, write_ranges
from fastsmo._kernels.layout import drop_empty_columns, keep_columns

VALUES_AT_A_TIME = 1 << 18


def run(options: Namespace) -> None:
    if options.save and options.restore:
        raise ValueError("-s and -r cannot be used together.")
    if not options.lower < options.upper:
        raise ValueError(f"the lower limit, {options.lower:g}, must be under the upper limit, {options.upper:g}.")
    if options.save:
        require_safe_output(options.save, options.data)
    restored = read_ranges(options.restore) if options.restore else None
    table = read_data(options.data, labelled=False)
    with blaming(options.data):
        ranges = own = _measure(table, (options.lower, options.upper), options.targets)
        if restored is not None:
            for_labels = restored if restored.label_limits else own
            ranges = replace(restored, label_limits=for_labels.label_limits, label_range=for_labels.label_range)
            if len(unseen := np.setdiff1d(np.unique(table.X.indices[table.X.data != 0]), ranges.features)):
                listed = ", ".join(map(str, unseen[:10])) + ", ..." * (len(unseen) > 10)
                warn(f"{options.restore} has no range for these features, so they are dropped: {listed}.")
        elif not len(ranges.features) and table.X.data.any():
            cause = "has only one row" if len(table.y) == 1 else "has the same values in every row"
            warn(
                f"{options.data} {cause}, so no feature has a range, and all are dropped. To scale it like the "
                "training data, save that data's ranges with -s FILE, and give them here with -r FILE."
            )
        X, y = keep_columns(table.X, ranges.features), table.y
        if ranges.label_limits and ranges.label_range and not np.isnan(y).any():
            y = _scaled(y, *ranges.label_range, ranges.label_limits)
        if len(ranges.features):  # so that an overflow is found before anything is written
            _scaled(X.data, ranges.least[X.indices], ranges.most[X.indices], ranges.limits)
    if options.save:
        write_ranges(ranges, options.save)

    written = 0
    for labels, rows in _scaled_blocks(X, y, ranges):
        sys.stdout.write("".join(_lines(labels, rows, ranges)))
        written += rows.nnz
    if written > 2 * table.X.nnz and not options.quiet:
        warn(
            f"scaling turned {table.X.nnz:,} entries into {written:,}. For sparse data that is not negative, use -l 0."
        )


def _measure(table: Table, limits: tuple[float, float], label_limits: tuple[float, float] | None) -> Ranges:
    """An entry that is left out counts as a zero."""
    X, features = drop_empty_columns(table.X)
    X = X.tocsc()
    least, most = (extreme(axis=0).toarray().ravel()[: len(features)] for extreme in (X.min, X.max))
    if label_limits and np.isnan(table.y).any():
        raise ValueError("-y needs labels, and the rows have none.")
    label_range = (float(table.y.min()), float(table.y.max())) if label_limits else None
    return Ranges(limits, features[least < most], least[least < most], most[least < most], label_limits, label_range)


def _scaled(values: Floats, least: Floats | float, most: Floats | float, limits: tuple[float, float]) -> Floats:
    lower, upper = limits
    with np.errstate(all="ignore"):
        between = lower + (upper - lower) * (values - least) / (np.subtract(most, least))
    scaled = np.where(values == least, lower, np.where(values == most, upper, between))
    if not np.isfinite(scaled).all():
        raise ValueError("a value cannot be scaled: it overflows, or its range is empty.")
    return scaled


def _scaled_blocks(X: Matrix, y: Floats, ranges: Ranges) -> Iterator[tuple[Floats, Matrix]]:
    blank = _scaled(np.zeros(len(ranges.features)), ranges.least, ranges.most, ranges.limits)  # what a zero becomes
    blank_row = sp.csr_array(np.append(blank, 0)[None, : X.shape[1]])
    step = VALUES_AT_A_TIME // (blank_row.nnz + X.nnz // len(y) + 1) + 1
    for first in range(0, len(y), step):
        given = X[first : first + step]
        shape = (given.indices, given.indptr)
        columns = given.indices
        scaled = sp.csr_array(
            (_scaled(given.data, ranges.least[columns], ranges.most[columns], ranges.limits), *shape), given.shape
        )
        blanks = blank_row[np.zeros(given.shape[0], np.intp)] - sp.csr_array((blank[columns], *shape), given.shape)
        yield y[first : first + step], (blanks + scaled).sorted_indices()


def _lines(labels: Floats, rows: Matrix, ranges: Ranges) -> Iterator[str]:
    words: list[float] = [0] * (2 * rows.nnz)
    words[::2], words[1::2] = ranges.features[rows.indices].tolist(), rows.data.tolist()
    ends = rows.indptr.tolist()
    for label, first, last in zip(labels.tolist(), ends, ends[1:], strict=False):
        entries = "%d:%g " * (last - first) % tuple(words[2 * first : 2 * last])
        yield f"{label:.17g} {entries}\n" if label == label else f"{entries or '1:0 '}\n"  # a blank line is no row
