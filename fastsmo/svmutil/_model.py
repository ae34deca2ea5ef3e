"""svm_model: a trained model, seen in LIBSVM's order."""

from types import SimpleNamespace
from typing import Any, NamedTuple

import numpy as np

from fastsmo._checks.lazy import cached_property
from fastsmo._checks.stored import VERSION, require_readable
from fastsmo._checks.typing import Floats
from fastsmo._cli.task import KERNEL_CODES
from fastsmo._files.libsvm_model import model_lines, parse_model
from fastsmo._model.listed import ListedModel, reorder_classes, reorder_sigmoids, with_listing
from fastsmo._model.record import SVM_TYPES, Record
from fastsmo._training.report import KKTReport
from fastsmo.svmutil._parameter import kernel_names, svm_forms, svm_parameter
from fastsmo.svmutil._problem import as_dicts


class Node(NamedTuple):
    index: int  # type: ignore[assignment]
    value: float


class Numbers(list[Any]):
    """A list that can also be read as a ctypes pointer is: `model.rho.contents.value`."""

    @property
    def contents(self) -> SimpleNamespace:
        return SimpleNamespace(value=self[0])


class svm_model:
    """What `svm_train` and `svm_load_model` return. It can be pickled.

    Classes are in the order of `get_labels()`, and support vectors are grouped by class in that order.

    Attributes
    ----------
    param : svm_parameter
        The settings. A model file holds only the type and the kernel's.
    nr_class, l, label, nSV, rho, sv_coef, SV, sv_indices, probA, probB, prob_density_marks
        The fields of LIBSVM's model, for reading. Its arrays are lists, which are empty where LIBSVM has none.
    kkt : KKTReport or None
        The certificate. A model from a file has none, nor has one of a single class.

    Examples
    --------
    >>> from fastsmo.svmutil import svm_train
    >>> model = svm_train([7, 3], [[0], [2]], "-t 0 -q")
    >>> model.get_labels(), model.get_sv_coef(), model.kkt.ok
    ([7, 3], [(0.5,), (-0.5,)], True)
    """

    def __init__(
        self,
        record: Record,
        param: svm_parameter | None = None,
        sv_indices: list[int] | None = None,
        kkt: KKTReport | None = None,
    ) -> None:
        """For the package's own use."""
        model = record.model
        order = model.listed if isinstance(model, ListedModel) else np.zeros(1, np.intp)
        self._record = record
        # Its outputs are in LIBSVM's order, and it takes rows of any width.
        self._listed = with_listing(reorder_classes(model, order), np.arange(len(order)))
        self.param = _stored_parameter(record) if param is None else param
        self.kkt = kkt
        self.l = len(model.support)
        self.sv_indices = Numbers(sv_indices or [])
        self.nr_class = 2 if record.classes is None else len(record.classes)
        self.label = Numbers([] if record.classes is None else record.classes[order].tolist())
        self.nSV = Numbers([] if record.classes is None else self._listed.counts.tolist())

        n_pairs = self.nr_class * (self.nr_class - 1) // 2
        self.rho = Numbers((0.0 - self._listed.intercept[:n_pairs]).tolist())
        sigmoids = np.empty((2, 0)) if record.sigmoids is None else reorder_sigmoids(record.sigmoids, order)
        self.probA = Numbers(sigmoids[0, :n_pairs].tolist() if record.noise_scale is None else [record.noise_scale])
        self.probB = Numbers(sigmoids[1, :n_pairs].tolist())
        self.prob_density_marks = Numbers([] if record.density_marks is None else record.density_marks.tolist())

    @cached_property
    def sv_coef(self) -> list[Numbers]:
        return [Numbers(row) for row in self._coef.tolist()]

    @cached_property
    def SV(self) -> list[list[Node]]:
        return [[*map(Node._make, row.items()), Node(-1, 0.0)] for row in self.get_SV()]

    @property
    def _coef(self) -> Floats:
        return self._listed.coef[: self.nr_class - 1]

    def get_svm_type(self) -> int:
        """The value of -s."""
        return SVM_TYPES.index(self._record.svm_type)

    def get_nr_class(self) -> int:
        """2 for a model without classes."""
        return self.nr_class

    def get_labels(self) -> list[int]:
        """In order of first appearance, but +1 before −1 if they are the only two. Zeros, if there are no classes."""
        return list(self.label) or [0, 0]

    def get_nr_sv(self) -> int:
        """The number of support vectors."""
        return self.l

    def get_sv_indices(self) -> list[int]:
        """Each support vector's row in the training data, counting from 1. Zeros, for a model from a file."""
        return list(self.sv_indices) or [0] * self.l

    def get_sv_coef(self) -> list[tuple[float, ...]]:
        """Each support vector's coefficients: one against each other class."""
        return list(map(tuple, self._coef.T.tolist()))

    def get_SV(self) -> list[dict[int, float]]:
        """Each support vector's entries. With a precomputed kernel, it has only its serial number."""
        if not self._listed.kernel.has_features:
            return [{0: row + 1.0} for row in self._listed.support.tolist()]
        return as_dicts(self._listed.vectors)

    def is_probability_model(self) -> bool:
        """Whether `svm_predict` may be given -b 1."""
        return self._record.has_probabilities

    def get_svr_probability(self) -> float:
        """The scale of a Laplace distribution of a regression's errors. It is 0 unless it was trained with -b 1."""
        return self._record.noise_scale or 0.0

    def __getstate__(self) -> dict[str, Any]:
        """The model is kept as its file's text, which loses no digits."""
        text = "".join(f"{line}\n" for line in model_lines(self._record, zero_based=True))
        indices = list(self.sv_indices)
        return {"version": VERSION, "text": text, "param": self.param, "sv_indices": indices, "kkt": self.kkt}

    def __setstate__(self, state: dict[str, Any]) -> None:
        require_readable("svm_model", state["version"])
        record = parse_model(state["text"].encode(), zero_based=True)
        svm_model.__init__(self, record, state["param"], state["sv_indices"], state["kkt"])


def _stored_parameter(record: Record) -> svm_parameter:
    param = svm_parameter()
    kernel = record.model.kernel
    param.svm_type = svm_forms(SVM_TYPES.index(record.svm_type))
    param.kernel_type = kernel_names(KERNEL_CODES.index(kernel.libsvm_name))
    for name in kernel.parameters:
        setattr(param, name, getattr(kernel, name))
    return param
