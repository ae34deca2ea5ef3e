"""The command line: svm-train's and svm-predict's flags, and one line for each error."""

import argparse
import math
import sys
import warnings
from collections.abc import Callable, Sequence
from typing import Any, NoReturn

from fastsmo import __version__


def _checked(convert: Callable[[str], Any], allowed: Callable[[Any], bool], wanted: str) -> Callable[[str], Any]:
    def read(text: str) -> Any:
        try:
            if allowed(value := convert(text)):
                return value
        except ValueError:
            pass
        raise argparse.ArgumentTypeError(f"expected {wanted}, not {text!r}")

    return read


def _label_and_weight(text: str) -> tuple[int, float]:
    label, weight = text.split("=")
    return int(label), float(weight)


CODE = _checked(int, lambda value: 0 <= value <= 4, "0, 1, 2, 3 or 4")
SWITCH = _checked(int, lambda value: value in (0, 1), "0 or 1")
WHOLE = _checked(int, lambda value: value >= 0, "a whole number, 0 or more")
COUNT = _checked(int, lambda value: value >= 1, "a whole number, 1 or more")
FOLDS = _checked(int, lambda value: value >= 2, "2 folds or more")
FINITE = _checked(float, math.isfinite, "a number")
POSITIVE = _checked(float, lambda value: 0 < value < math.inf, "a positive number")
COST = _checked(float, lambda value: value > 0, "a positive number")
NOT_NEGATIVE = _checked(float, lambda value: 0 <= value < math.inf, "a number, 0 or more")
WEIGHT = _checked(_label_and_weight, lambda pair: 0 <= pair[1] < math.inf, "an integer label and a weight of 0 or more")

TRAIN_OPTIONS = [
    ("-s", "--svm-type", CODE, 0, "0 C-SVC, 1 nu-SVC, 2 one-class, 3 epsilon-SVR, 4 nu-SVR (default 0)"),
    ("-t", "--kernel", CODE, 2, "0 linear, 1 polynomial, 2 RBF, 3 sigmoid, 4 precomputed (default 2)"),
    ("-d", "--degree", WHOLE, 3, "of the polynomial kernel (default 3)"),
    ("-g", "--gamma", NOT_NEGATIVE, 0.0, "of the kernel (default 1 / the largest feature index)"),
    ("-r", "--coef0", FINITE, 0.0, "of the polynomial and sigmoid kernels (default 0)"),
    ("-c", "--cost", COST, 1.0, "C, for C-SVC and both SVRs; inf is the hard margin (default 1)"),
    ("-n", "--nu", FINITE, 0.5, "for nu-SVC, one-class and nu-SVR (default 0.5)"),
    ("-p", "--epsilon", NOT_NEGATIVE, 0.1, "half the width of epsilon-SVR's tube (default 0.1)"),
    ("-m", "--cache-size", POSITIVE, 100.0, "in MiB (default 100)"),
    ("-e", "--tolerance", POSITIVE, 1e-3, "the largest KKT violation that counts as converged (default 0.001)"),
    ("-h", "--shrinking", SWITCH, 1, "0 or 1 (default 1)"),
    ("-b", "--probability", SWITCH, 0, "1 trains a classifier that gives probabilities (default 0)"),
    ("-v", "--folds", FOLDS, None, "cross-validate with this many folds, and write no model"),
]
TAKES_VALUE = {flag: long for short, long, *_ in TRAIN_OPTIONS for flag in (short, long)} | {"--weight": "--weight"}


class _Parser(argparse.ArgumentParser):
    def __init__(self, **settings: Any) -> None:
        super().__init__(add_help=False, allow_abbrev=False, **settings)
        self.add_argument("--help", action="help", help="show this help")

    def error(self, message: str) -> NoReturn:
        self.exit(2, f"{self.prog}: {message}. See '{self.prog} --help'.\n")


def _parser() -> _Parser:
    parser = _Parser(prog="fastsmo", description="Train and apply SVMs with LIBSVM's flags and files.")
    parser.add_argument("--version", action="version", version=f"fastsmo {__version__}")
    commands = parser.add_subparsers(dest="command", required=True, metavar="{train,predict}")

    train = commands.add_parser("train", usage="%(prog)s [options] data [model]", help="like svm-train")
    train.add_argument("data", help="rows of 'label index:value ...'")
    train.add_argument("model", nargs="?", help="the file to write (default: data's name + .model, in this folder)")
    for short, long, kind, default, text in TRAIN_OPTIONS:
        train.add_argument(short, long, type=kind, default=default, help=text, metavar="N")
    text = "multiplies C for one class of C-SVC; also written -wLABEL W, as in -w-1 5"
    train.add_argument("--weight", type=WEIGHT, action="append", default=[], help=text, metavar="LABEL=W")

    predict = commands.add_parser("predict", usage="%(prog)s [options] data model output", help="like svm-predict")
    predict.add_argument("data", help="rows of 'label index:value ...'")
    predict.add_argument("model", help="a model file from fastsmo train or svm-train")
    predict.add_argument("output", help="the file to write, with one prediction a line")
    text = "1 also writes each class's probability (default 0)"
    predict.add_argument("-b", "--probability", type=SWITCH, default=0, help=text, metavar="N")

    for command in (train, predict):
        command.add_argument("-q", "--quiet", action="store_true", help="print no progress or summary")
        command.add_argument("--threads", type=COUNT, help="default: every core", metavar="N")
    return parser


def _join_values(arguments: Sequence[str]) -> list[str]:
    """Tie each value to its flag, as argparse knows nothing like -w-1 and takes -1e-3 for a flag."""
    joined, remaining = [], list(arguments)
    while remaining and remaining[0] != "--":
        word = remaining.pop(0)
        if word in TAKES_VALUE and remaining:
            word = f"{TAKES_VALUE[word]}={remaining.pop(0)}"
        elif word.startswith("-w") and remaining:
            word = f"--weight={word[2:]}={remaining.pop(0)}"
        joined.append(word)
    return joined + remaining


def _tell(message: object) -> None:
    print("fastsmo:", " ".join(str(message).splitlines()), file=sys.stderr)


def main(arguments: Sequence[str] | None = None) -> int:
    options = _parser().parse_args(_join_values(sys.argv[1:] if arguments is None else arguments))
    try:
        from fastsmo._cli import commands as _commands

        with warnings.catch_warnings():
            warnings.showwarning = lambda message, *_, **__: _tell(f"warning: {message}")
            (_commands.train if options.command == "train" else _commands.predict)(options)
        return 0
    except KeyboardInterrupt:
        _tell("interrupted")
        return 130
    except BrokenPipeError:
        return 141  # the reader, such as head, has had enough
    except OSError as error:
        _tell(f"{error.filename}: {error.strerror}" if error.filename else error)
    except MemoryError:
        _tell(f"{options.data}: out of memory")
    except ValueError as error:
        _tell(error)
    return 1
