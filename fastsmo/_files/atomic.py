"""Writes a file whole or not at all."""

import errno
import os
import re
import shutil
import sys
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import BinaryIO, cast

FilePath = str | os.PathLike[str]


def require_writable(path: FilePath) -> None:
    """Raise the error that opening `path` would, without touching it."""
    target = Path(path).resolve()
    if target.is_dir():
        code = errno.EISDIR
    elif _is_stream(path):
        return
    elif not target.parent.is_dir():
        code = errno.ENOENT
    elif not os.access(target.parent, os.W_OK) or (target.exists() and not os.access(target, os.W_OK)):
        code = errno.EACCES
    else:
        return
    raise OSError(code, os.strerror(code), os.fspath(path))


@contextmanager
def atomic_write(path: FilePath) -> Iterator[BinaryIO]:
    """A file that takes the place of `path` only if the block succeeds."""
    require_writable(path)
    if _is_stream(path):
        # A file that is open for appending ignores the seeks that a .zip is written with, so it is made here first.
        with tempfile.SpooledTemporaryFile(1 << 24) as spool:
            yield cast(BinaryIO, spool)
            spool.seek(0)
            sys.stdout.flush()
            with _open_stream(path) as stream:
                shutil.copyfileobj(spool, stream)
        return
    target = Path(path).resolve()  # so that a symbolic link stays one
    draft = target.with_name(f".fastsmo-{os.urandom(8).hex()}.tmp")
    try:
        with open(draft, "xb") as file:
            if target.exists():
                shutil.copymode(target, draft)
            yield file
            file.flush()
            os.fsync(file.fileno())
        os.replace(draft, target)
    except OSError as error:
        if error.errno is None:
            raise
        raise OSError(error.errno, error.strerror, os.fspath(path)) from None  # the draft's name would mean nothing
    finally:
        draft.unlink(missing_ok=True)


def _is_stream(path: FilePath) -> bool:
    """Pipes, devices and open descriptors cannot be replaced, so they are written in place."""
    return _descriptor(path) is not None or (os.path.exists(path) and not os.path.isfile(path))


def _descriptor(path: FilePath) -> int | None:
    name = os.path.abspath(path)
    numbered = re.fullmatch(r"/(?:dev|proc/self)/fd/([0-9]+)", name)
    return int(numbered[1]) if numbered else {"/dev/stdout": 1, "/dev/stderr": 2}.get(name)


def _open_stream(path: FilePath) -> BinaryIO:
    """Opening a descriptor's name would give it a position of its own, and later output would overwrite ours."""
    descriptor = _descriptor(path)
    return open(path, "ab") if descriptor is None else open(descriptor, "wb", closefd=False)
