"""Writes a file whole or not at all."""

import errno
import os
import secrets
import shutil
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import BinaryIO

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
        with open(path, "ab") as stream:
            yield stream
        return
    target = Path(path).resolve()  # so that a symbolic link stays one
    draft = target.with_name(f".fastsmo-{secrets.token_hex(8)}.tmp")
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
    is_descriptor = os.path.abspath(path).startswith(("/dev/stdout", "/dev/stderr", "/dev/fd/", "/proc/self/fd/"))
    return is_descriptor or (os.path.exists(path) and not os.path.isfile(path))
