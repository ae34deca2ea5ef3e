"""The range files of LIBSVM's svm-scale."""

from dataclasses import dataclass

import numpy as np

from fastsmo._checks.inputs import MOST_COLUMNS
from fastsmo._checks.typing import Floats, Indices
from fastsmo._files.atomic import FilePath, atomic_write
from fastsmo._files.libsvm_data import RANGES, blaming, excerpt, kind_of, read_text


@dataclass(frozen=True)
class Ranges:
    """Each feature's range is mapped onto the limits. Features that are not listed are dropped."""

    limits: tuple[float, float]
    features: Indices  # ascending
    least: Floats
    most: Floats
    label_limits: tuple[float, float] | None = None
    label_range: tuple[float, float] | None = None


def write_ranges(ranges: Ranges, path: FilePath) -> None:
    with atomic_write(path) as file:
        if ranges.label_limits and ranges.label_range:
            file.write(b"y\n%.17g %.17g\n%.17g %.17g\n" % (*ranges.label_limits, *ranges.label_range))
        file.write(b"x\n%.17g %.17g\n" % ranges.limits)
        file.writelines(
            b"%d %.17g %.17g\n" % line for line in zip(ranges.features, ranges.least, ranges.most, strict=True)
        )


def read_ranges(path: FilePath) -> Ranges:
    with blaming(path):
        text = read_text(path)
        lines = [(number, line) for number, line in enumerate(text.decode().splitlines(), 1) if line.strip()]
        lines.reverse()
        if not lines:
            raise ValueError("the file is empty, so it is not a range file. Write one with scale -s.")
        if (kind := kind_of(text)) not in (RANGES, None):
            raise ValueError(f"this is not a range file, but {kind}.")

        def numbers(names: str) -> list[float]:
            if not lines:
                raise ValueError(f"the file is cut short: expected '{names}'.")
            number, line = lines.pop()
            try:
                values = np.array(line.split(), float)
                if len(values) == len(names.split()) and np.isfinite(values).all() and values[-2] <= values[-1]:
                    return values.tolist()
            except ValueError:
                pass
            raise ValueError(f"line {number}: expected '{names}' in rising order, but found {excerpt(line)}.")

        def pair(names: str) -> tuple[float, float]:
            low, high = numbers(names)
            return low, high

        def opens(section: str) -> bool:
            return bool(lines) and lines[-1][1].strip() == section and bool(lines.pop())

        label_limits, label_range = (pair("lower upper"), pair("least most")) if opens("y") else (None, None)
        if not lines:
            raise ValueError("the file is cut short: it ends before its line 'x'.")
        if not opens("x"):
            raise ValueError("this is not a range file from scale -s: it has no line 'x' in the right place.")
        limits = pair("lower upper")
        table = np.array([numbers("index least most") for _ in range(len(lines))])
        features, least, most = table.reshape(-1, 3)[np.argsort(table.reshape(-1, 3)[:, 0])].T
        if (features != np.rint(features).clip(0, MOST_COLUMNS - 1)).any() or (np.diff(features) == 0).any():
            raise ValueError("its feature indices must be whole numbers from 0 up, with none repeated.")
        varies = least < most
        return Ranges(limits, features[varies].astype(np.intp), least[varies], most[varies], label_limits, label_range)
