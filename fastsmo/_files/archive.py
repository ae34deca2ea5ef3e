"""An .npz file of plain arrays, read with no pickle and in no more memory than the file's size."""

import math
import os
import tokenize
import zipfile
from typing import IO, BinaryIO

import numpy as np


def write_arrays(file: BinaryIO, arrays: dict[str, np.ndarray]) -> None:
    with zipfile.ZipFile(file, "w") as archive:
        for name, values in arrays.items():
            # ZipInfo's date is a constant, so equal models give equal files.
            with archive.open(zipfile.ZipInfo(f"{name}.npy"), "w", force_zip64=True) as member:
                np.lib.format.write_array(member, values, version=(1, 0), allow_pickle=False)


class Archive:
    def __init__(self, file: BinaryIO) -> None:
        self._unread = file.seek(0, os.SEEK_END)
        try:
            self._zip = zipfile.ZipFile(file)
        except zipfile.BadZipFile:
            raise ValueError("it is cut short, or is not an .npz file. For LIBSVM's files, use load_libsvm.") from None
        self._arrays: dict[str, np.ndarray] = {}

    def __getitem__(self, name: str) -> np.ndarray:
        if name not in self._arrays:
            self._arrays[name] = self._read(name)
        return self._arrays[name]

    def _read(self, name: str) -> np.ndarray:
        try:
            member = self._zip.getinfo(f"{name}.npy")
        except KeyError:
            raise ValueError(f"it has no array called {name!r}.") from None
        if member.compress_type != zipfile.ZIP_STORED:
            raise ValueError(f"{name} is compressed, which the format does not allow.")
        self._unread -= member.file_size
        if self._unread < 0 or member.compress_size != member.file_size:
            raise ValueError(f"{name} claims a size that the file does not have.")
        with self._zip.open(member) as stream:
            _check_header(name, stream, member.file_size)
        with self._zip.open(member) as stream:  # reading to its end checks its CRC
            return np.lib.format.read_array(stream, allow_pickle=False)


def _check_header(name: str, stream: IO[bytes], size: int) -> None:
    try:
        if np.lib.format.read_magic(stream) != (1, 0):
            raise ValueError
        shape, _, dtype = np.lib.format.read_array_header_1_0(stream)
    except (ValueError, SyntaxError, tokenize.TokenError):
        raise ValueError(f"{name} is not an array in NumPy's format 1.0.") from None
    if dtype.hasobject:
        raise ValueError(f"{name} holds pickled objects, which are never loaded.")
    if not dtype.itemsize or math.prod(shape) * dtype.itemsize != size - stream.tell():
        raise ValueError(f"{name} claims the shape {shape}, which its {size} bytes do not match.")
