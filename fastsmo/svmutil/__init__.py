"""LIBSVM's Python interface, on our engine. It is a layer on the command line's code, and loads no scikit-learn.

Examples
--------
>>> from fastsmo.svmutil import svm_predict, svm_train
>>> y, x = [1, -1], [{1: 1, 3: 1}, {1: -1, 3: -1}]
>>> model = svm_train(y, x, "-t 0 -c 4 -q")
>>> labels, (accuracy, error, correlation), values = svm_predict(y, x, model)
Accuracy = 100% (2/2) (classification)
"""

from fastsmo.svmutil._functions import svm_load_model, svm_predict, svm_save_model, svm_train
from fastsmo.svmutil._model import svm_model
from fastsmo.svmutil._parameter import kernel_names, print_null, svm_forms, svm_parameter
from fastsmo.svmutil._problem import evaluations, svm_problem, svm_read_problem
from fastsmo.svmutil._scaling import csr_find_scale_param, csr_scale

__all__ = [
    "csr_find_scale_param",
    "csr_scale",
    "evaluations",
    "kernel_names",
    "print_null",
    "svm_forms",
    "svm_load_model",
    "svm_model",
    "svm_parameter",
    "svm_predict",
    "svm_problem",
    "svm_read_problem",
    "svm_save_model",
    "svm_train",
]

# Pickles name these by their module, and the inner ones are free to change.
for _name in __all__:
    globals()[_name].__module__ = __name__
