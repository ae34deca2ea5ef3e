"""The command line: LIBSVM's tools, with their flags and files. It loads no scikit-learn."""

import sys
import warnings
from collections.abc import Sequence
from contextlib import suppress
from functools import partial
from importlib import import_module

from fastsmo._checks.warn import plain_warnings
from fastsmo._cli.arguments import parse


def _tell(message: object) -> None:
    print("fastsmo:", " ".join(str(message).splitlines()), file=sys.stderr)


def main(arguments: Sequence[str] | None = None, command: str | None = None) -> int:
    """With no `command`, the first argument names it."""
    arguments = sys.argv[1:] if arguments is None else arguments
    if command is None and list(arguments[:1]) == ["run"]:  # its arguments, warnings and errors are the program's
        return import_module(f"{__name__}.run").main(arguments[1:])
    options = parse(arguments, command)
    before = plain_warnings.set(True)
    try:
        with warnings.catch_warnings():
            warnings.showwarning = lambda message, *_, **__: _tell(f"warning: {message}")
            import_module(f"{__name__}.{options.command}").run(options)  # so that --help need not wait for SciPy
        sys.stdout.flush()
        return 0
    except KeyboardInterrupt:
        _tell("interrupted")
        return 130
    except BrokenPipeError:  # the reader, such as head, has had enough
        with suppress(OSError):
            sys.stdout.close()  # or Python would try to flush it at exit, and complain
        return 141
    except OSError as error:
        _tell(f"{error.filename}: {error.strerror}" if error.filename else error)
    except MemoryError:
        _tell(f"{options.data}: out of memory")
    except (ValueError, ImportError, RuntimeError) as error:
        _tell(error)
    finally:
        plain_warnings.reset(before)
    return 1


# For scripts that take the path of one program.
main_train, main_predict, main_scale = (partial(main, command=name) for name in ("train", "predict", "scale"))
