"""fastsmo run: becomes Python itself, with a start-up file that applies the patch.

So the program's __main__, sys.argv, signals, tracebacks and exit code are Python's own, and its children are patched.
"""

import os
import signal
import subprocess
import sys
from collections.abc import Sequence
from pathlib import Path

STARTUP = Path(__file__).parents[1] / "_patch" / "startup"  # not imported, as that would load scikit-learn
HELP = """\
usage: fastsmo run [-v] (script.py | -m module | -c code) [arguments ...]

Run a Python program, with scikit-learn's SVMs on fastsmo's engine.

options:
  -v, --verbose  say on standard error which engine ran each fit, and why
  --help         show this help
"""


def main(arguments: Sequence[str]) -> int:
    """`arguments` follow the word "run". On success, it returns only on Windows."""
    program = list(arguments)
    verbose = program[:1] in (["-v"], ["--verbose"])
    if verbose:
        del program[0]
    if program[:1] in (["-h"], ["--help"]):
        print(HELP, end="")
        return 0
    if mistake := _mistake_in(program):
        print(f"fastsmo run: {mistake}. See 'fastsmo run --help'.", file=sys.stderr)
        return 2

    environment = os.environ | {
        "PYTHONPATH": os.pathsep.join(filter(None, [str(STARTUP), os.environ.get("PYTHONPATH")])),
        "FASTSMO_RUN": "verbose" if verbose else "quiet",
    }
    command = [sys.executable, *program]
    if sys.platform != "win32":
        os.execve(sys.executable, command, environment)
    # There, exec would hand the console back while the program runs.
    signal.signal(signal.SIGINT, lambda *_: None)  # the program hears Ctrl-C for itself
    return subprocess.call(command, env=environment)


def _mistake_in(program: list[str]) -> str | None:
    if program in ([], ["--"]):
        return "name a script, or a module after -m"
    first = program[0]
    if program in (["-m"], ["-c"]):
        return f"{first} needs {'the name of a module' if first == '-m' else 'some code'}"
    if first.startswith("-") and first not in ("-", "--") and first[:2] not in ("-m", "-c"):
        return f"unknown option {first}; give Python's own options by their variables, such as PYTHONWARNINGS"
    if first in ("python", "python3") and not os.path.exists(first):
        return f"leave out the word {first}"
    return None
