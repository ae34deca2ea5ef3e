"""Each command's flags."""

import argparse
import math
from collections.abc import Callable, Sequence
from typing import Any, NamedTuple, NoReturn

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


def _limits(text: str) -> tuple[float, float]:
    lower, upper = map(float, text.split(","))
    return lower, upper


def _exponents(text: str) -> list[float]:
    if text == "null":
        return []
    begin, end, step = map(float, text.split(","))
    if not (step and max(abs(begin), abs(end)) <= 1000 and 0 <= (end - begin) / step <= MOST_EXPONENTS):
        raise ValueError
    return [begin + k * step for k in range(int((end - begin) / step + 1e-9) + 1)]


MOST_EXPONENTS = 1000
EXPONENTS = _checked(_exponents, lambda _: True, "begin,end,step with a step that leads to the end; or null")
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
LIMITS = _checked(_limits, lambda pair: -math.inf < pair[0] < pair[1] < math.inf, "a lower limit and a higher one")


class Option(NamedTuple):
    short: str | None
    long: str
    kind: Callable[[str], Any]
    default: Any
    help: str
    metavar: str = "N"


MODEL_OPTIONS = [
    Option("-s", "--svm-type", CODE, 0, "0 C-SVC, 1 nu-SVC, 2 one-class, 3 epsilon-SVR, 4 nu-SVR (default 0)"),
    Option("-t", "--kernel", CODE, 2, "0 linear, 1 polynomial, 2 RBF, 3 sigmoid, 4 precomputed (default 2)"),
    Option("-d", "--degree", WHOLE, 3, "of the polynomial kernel (default 3)"),
    Option("-g", "--gamma", NOT_NEGATIVE, 0.0, "of the kernel (default 1 / the largest feature index)"),
    Option("-r", "--coef0", FINITE, 0.0, "of the polynomial and sigmoid kernels (default 0)"),
    Option("-c", "--cost", COST, None, "C, for C-SVC and both SVRs; inf is the hard margin (default 1)"),
    Option("-n", "--nu", FINITE, 0.5, "for nu-SVC, one-class and nu-SVR (default 0.5)"),
    Option("-p", "--epsilon", NOT_NEGATIVE, None, "half the width of epsilon-SVR's tube (default 0.1)"),
    Option("-m", "--cache-size", POSITIVE, 100.0, "in MiB (default 100)"),
    Option("-e", "--tolerance", POSITIVE, 1e-3, "the largest KKT violation that counts as converged (default 0.001)"),
    Option("-h", "--shrinking", SWITCH, 1, "0 or 1 (default 1)"),
    Option("-b", "--probability", SWITCH, 0, "1 trains a model that gives probabilities (default 0)"),
    Option(
        None, "--weight", WEIGHT, [], "multiplies C for one class of C-SVC; also -wLABEL W, as in -w-1 5", "LABEL=W"
    ),
]
HARDWARE_OPTIONS = [
    Option(None, "--threads", COUNT, None, "default: every core"),
    Option(None, "--device", str, "cpu", "cpu, cuda or cuda:N (default cpu)", "NAME"),
]
RANGE = "BEGIN,END,STEP"
OF_C = "for regression, from 1/8 to 128 times the labels' deviation"
OF_P = "from 1/32 to 1/2 of the labels' deviation"
OPTIONS = {
    "train": [
        *MODEL_OPTIONS,
        Option("-v", "--folds", FOLDS, None, "cross-validate with this many folds, and write no model"),
        *HARDWARE_OPTIONS,
    ],
    "predict": [Option("-b", "--probability", SWITCH, 0, "1 also writes probabilities (default 0)"), *HARDWARE_OPTIONS],
    "scale": [
        Option("-l", "--lower", FINITE, -1.0, "the features' lower limit (default -1)"),
        Option("-u", "--upper", FINITE, 1.0, "the features' upper limit (default 1)"),
        Option("-y", "--targets", LIMITS, None, "scale the labels too; also written -y LOWER UPPER", "LOWER,UPPER"),
        Option("-s", "--save", str, None, "write the ranges to this file", "FILE"),
        Option("-r", "--restore", str, None, "take the ranges and limits from this file", "FILE"),
    ],
    "grid": [
        Option("-log2c", "--log2c", EXPONENTS, None, f"the exponents of C, or null (default -5,15,2; {OF_C})", RANGE),
        Option("-log2g", "--log2g", EXPONENTS, "3,-15,-2", "the exponents of gamma, or null (default 3,-15,-2)", RANGE),
        Option("-log2p", "--log2p", EXPONENTS, None, f"the exponents of epsilon, or null (default {OF_P})", RANGE),
        Option("-v", "--folds", FOLDS, 5, "default 5"),
        Option("-out", "--out", str, None, "for every score, or null (default: data's name + .out)", "FILE"),
        Option("-png", "--png", str, None, "for a picture of them, or null (default: data's name + .png)", "FILE"),
        Option("-gnuplot", "--gnuplot", str, None, "null draws no picture; any other value is ignored", "PATH"),
        Option("-svmtrain", "--svmtrain", str, None, "ignored", "PATH"),
        *MODEL_OPTIONS,
        *HARDWARE_OPTIONS,
    ],
}
DATA = "rows of 'label index:value ...'; it may be a .gz, .bz2 or .xz file"
FILES = {
    "train": {"data": DATA, "[model]": "the file to write (default: data's name + .model, in this folder)"},
    "predict": {
        "data": DATA + ", and the labels may be left out",
        "model": "a model file from fastsmo train or svm-train",
        "output": "the file to write, with one prediction a line",
    },
    "scale": {"data": DATA},
    "grid": {"data": DATA},
}
LIKE = {"train": "svm-train", "predict": "svm-predict", "scale": "svm-scale", "grid": "grid.py"}


class _Parser(argparse.ArgumentParser):
    def __init__(self, **settings: Any) -> None:
        super().__init__(add_help=False, allow_abbrev=False, **settings)
        self.add_argument("--help", action="help", help="show this help")
        self.add_argument("--version", action="version", version=f"fastsmo {__version__}")

    def error(self, message: str) -> NoReturn:
        self.exit(2, f"{self.prog}: {message}. See '{self.prog} --help'.\n")


def parse(arguments: Sequence[str], command: str | None) -> argparse.Namespace:
    program = f"fastsmo-{command}"
    if command is None:
        chooser = _Parser(prog="fastsmo", description="Train and apply SVMs with LIBSVM's flags and files.")
        jobs = {name: f"like {like}" for name, like in LIKE.items()}
        jobs["run"] = "a Python program, with scikit-learn's SVMs on our engine"
        chooser.add_argument("command", choices=jobs, help="; ".join(f"{name}: {job}" for name, job in jobs.items()))
        command = chooser.parse_args(arguments[:1]).command
        arguments = arguments[1:]
        program = f"fastsmo {command}"

    usage = f"%(prog)s [options] {' '.join(FILES[command])}"
    parser = _Parser(prog=program, usage=usage, description=f"Like LIBSVM's {LIKE[command]}.")
    for name, text in FILES[command].items():
        parser.add_argument(name.strip("[]"), nargs="?" if "[" in name else None, help=text)
    for short, long, kind, default, text, metavar in OPTIONS[command]:
        action = "append" if long == "--weight" else "store"
        parser.add_argument(
            *filter(None, (short, long)), action=action, type=kind, default=default, help=text, metavar=metavar
        )
    parser.add_argument("-q", "--quiet", action="store_true", help="print no progress or summary")
    return parser.parse_args(_flags_first(arguments, OPTIONS[command]), argparse.Namespace(command=command))


def _flags_first(arguments: Sequence[str], options: list[Option]) -> list[str]:
    """Tie each value to its flag, as argparse knows nothing like -w-1 and takes -1e-3 for a flag."""
    long_names = {flag: option.long for option in options for flag in (option.short, option.long)}
    flags: list[str] = []
    files: list[str] = []
    remaining = list(arguments)
    while remaining and remaining[0] != "--":
        word = remaining.pop(0)
        if word == "-y" and word in long_names and len(remaining) > 1:
            word = f"{long_names[word]}={remaining.pop(0)},{remaining.pop(0)}"
        elif word in long_names and remaining:
            word = f"{long_names[word]}={remaining.pop(0)}"
        elif word.startswith("-w") and remaining and "--weight" in long_names:
            word = f"--weight={word[2:]}={remaining.pop(0)}"
        (flags if word.startswith("-") and word != "-" else files).append(word)
    return [*flags, "--", *files, *remaining[1:]]
