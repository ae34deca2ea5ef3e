"""svm_parameter: svm-train's flags, as attributes that a program may change."""

from argparse import ArgumentTypeError, Namespace
from collections.abc import Callable, Sequence
from enum import IntEnum
from typing import Any

import numpy as np

from fastsmo._cli.arguments import OPTIONS, WEIGHT, Option

FLAGS = {flag: option for option in OPTIONS["train"] for flag in (option.short, option.long) if flag}
# LIBSVM's name for each of the command line's settings.
ATTRIBUTES = {
    "--svm-type": "svm_type",
    "--kernel": "kernel_type",
    "--degree": "degree",
    "--gamma": "gamma",
    "--coef0": "coef0",
    "--cache-size": "cache_size",
    "--tolerance": "eps",
    "--cost": "C",
    "--nu": "nu",
    "--epsilon": "p",
    "--shrinking": "shrinking",
    "--probability": "probability",
    "--folds": "nr_fold",
    "--threads": "threads",
    "--device": "device",
}


class svm_forms(IntEnum):
    """The values of -s.

    Examples
    --------
    >>> from fastsmo.svmutil import svm_forms, svm_parameter
    >>> svm_parameter("-s 3").svm_type == svm_forms.EPSILON_SVR
    True
    """

    C_SVC = 0
    NU_SVC = 1
    ONE_CLASS = 2
    EPSILON_SVR = 3
    NU_SVR = 4


class kernel_names(IntEnum):
    """The values of -t.

    Examples
    --------
    >>> from fastsmo.svmutil import kernel_names, svm_parameter
    >>> svm_parameter("-t 0").kernel_type == kernel_names.LINEAR
    True
    """

    LINEAR = 0
    POLY = 1
    RBF = 2
    SIGMOID = 3
    PRECOMPUTED = 4


def print_null(text: Any) -> None:
    """Print nothing: the `print_func` that -q sets.

    Parameters
    ----------
    text : bytes
        A part of the training log.

    Examples
    --------
    >>> from fastsmo.svmutil import print_null, svm_parameter
    >>> svm_parameter("-q").print_func is print_null
    True
    """


class svm_parameter:
    """The settings of a fit. Its attributes may be changed before `svm_train` reads them.

    Parameters
    ----------
    options : str or list of str, default=None
        The flags of `fastsmo train`, such as "-t 0 -c 4 -w1 2 -q".

    Attributes
    ----------
    svm_type, kernel_type, degree, gamma, coef0, cache_size, eps, C, nu, p, shrinking, probability
        The values of -s, -t, -d, -g, -r, -m, -e, -c, -n, -p, -h and -b. `svm_train` replaces a gamma of 0.
    nr_weight, weight_label, weight
        The count of -w flags, their labels and their weights.
    cross_validation, nr_fold
        Whether there is a -v, and its value.
    print_func : callable or None
        It gets the training log as bytes. None prints it.
    threads, device
        The values of --threads and --device.

    Examples
    --------
    >>> from fastsmo.svmutil import svm_parameter
    >>> svm_parameter("-t 0 -c 4").C
    4.0
    """

    def __init__(self, options: str | Sequence[str] | None = None) -> None:
        self.parse_options("" if options is None else options)

    def set_to_default_values(self) -> None:
        self.svm_type = svm_forms.C_SVC
        self.kernel_type = kernel_names.RBF
        self.degree = 3
        self.gamma = 0.0
        self.coef0 = 0.0
        self.cache_size = 100.0
        self.eps = 1e-3
        self.C = 1.0
        self.nr_weight = 0
        self.weight_label: list[int] = []
        self.weight: list[float] = []
        self.nu = 0.5
        self.p = 0.1
        self.shrinking = 1
        self.probability = 0
        self.cross_validation = False
        self.nr_fold = 0
        self.print_func: Callable[[bytes], Any] | None = None
        self.threads: int | None = None
        self.device = "cpu"

    def parse_options(self, options: str | Sequence[str]) -> None:
        """Set every attribute: from these flags, or else to its default."""
        words = words_of(options)
        self.set_to_default_values()
        while words:
            flag = words.pop(0)
            if flag == "-q":
                self.print_func = print_null
            elif flag.startswith("-w"):
                label, weight = _read(WEIGHT, flag, f"{flag[2:]}={take_value(flag, words)}")
                self.weight_label.append(label)
                self.weight.append(weight)
                self.nr_weight += 1
            elif flag in FLAGS and FLAGS[flag].long in ATTRIBUTES:
                setattr(self, ATTRIBUTES[FLAGS[flag].long], read_flag(flag, words))
            else:
                raise ValueError(f"Wrong options: {flag!r} is not one of svm_train's flags.")
        self.cross_validation = bool(self.nr_fold)

    def __str__(self) -> str:
        return "\n ".join(f"{name}: {value}" for name, value in vars(self).items())


def as_options(param: svm_parameter) -> Namespace:
    """What the command line's parser would give. The attributes may have changed, so they are checked again."""
    options = Namespace(quiet=True, folds=None, threads=None)
    unset = {"nr_fold": not param.cross_validation, "threads": param.threads is None}
    for flag, name in ATTRIBUTES.items():
        if not unset.get(name):
            setattr(options, flag[2:].replace("-", "_"), _checked(FLAGS[flag], name, getattr(param, name)))
    weights = ((param.weight_label[k], param.weight[k]) for k in range(param.nr_weight))
    try:
        options.weight = [_read(WEIGHT, "weight", f"{label}={weight}") for label, weight in weights]
    except IndexError:
        raise ValueError(f"nr_weight is {param.nr_weight}, but weight_label or weight has fewer entries.") from None
    return options


def words_of(options: Any) -> list[str]:
    if isinstance(options, str):
        return options.split()
    if isinstance(options, (list, tuple)):
        return [str(word) for word in options]
    raise TypeError(f"options must be text such as '-c 4 -q', or a list of its words; got {type(options).__name__}.")


def take_value(flag: str, words: list[str]) -> str:
    if not words:
        raise ValueError(f"Wrong options: {flag} has no value after it.")
    return words.pop(0)


def read_flag(flag: str, words: list[str]) -> Any:
    """The value that follows one of svm-train's flags. It is taken from `words`."""
    return _read(FLAGS[flag].kind, flag, take_value(flag, words))


def _checked(option: Option, name: str, value: Any) -> Any:
    return _read(option.kind, name, str(int(value) if isinstance(value, (bool, np.bool_)) else value))


def _read(kind: Callable[[str], Any], name: str, text: str) -> Any:
    try:
        return kind(text)
    except ArgumentTypeError as error:
        raise ValueError(f"Wrong options: {name}: {error}.") from None
