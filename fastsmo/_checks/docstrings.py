"""The parameters and attributes that several public names share, written once."""

import inspect
import re
import textwrap
from typing import TypeVar

Documented = TypeVar("Documented")

# In numpydoc's form. A parameter's default is read from the signature.
_TEXT = """
X : array-like or sparse matrix of shape (n_samples, n_features)
    One row for each sample: an array of any real type and order, a list, a data frame, a PyTorch
    tensor or any SciPy sparse matrix. It is never changed, and a sparse matrix is never made dense
    as a whole. float32 stays float32, and gives the answer that the same values give in float64.
    The limits are 2**30 rows and 2**31 - 1 columns.
sample_weight : array-like of shape (n_samples,)
    Multiplies each row's cost. Weights are finite and not negative. A row of weight 0 plays no part.
C : float
    The cost of an error. A larger one follows the training rows more closely, and takes longer.
    `inf` allows no error, and raises a `ValueError` if no model can do that.
nu : float
    In (0, 1]. At most this share of the rows are margin errors, and at least this share are support
    vectors.
kernel : str or callable
    K(x, z), the similarity of two rows. Every named kernel takes dense and sparse rows, and 0/0
    counts as 0.

    - "linear": x·z
    - "poly": (gamma x·z + coef0) ** degree
    - "rbf": exp(−gamma ‖x − z‖²)
    - "sigmoid": tanh(gamma x·z + coef0). It is not positive semidefinite, so the fit may end at a
      local optimum.
    - "laplacian": exp(−gamma ‖x − z‖₁)
    - "chi2": exp(−gamma Σ (xₖ − zₖ)² / (xₖ + zₖ)), for values that are not negative
    - "intersection": Σ min(xₖ, zₖ), for values that are not negative
    - "tanimoto": x·z / (‖x‖² + ‖z‖² − x·z)
    - "cosine": x·z / (‖x‖ ‖z‖)
    - "precomputed": X is the dense kernel matrix, which is read in place. It is square in a fit, and
      has a column for each training row in a prediction.
    - A function: ``kernel(A, B)`` gets samples of any kind, as you gave them, and returns the
      ``len(A)`` by ``len(B)`` matrix. The model keeps the training samples.
gamma : {"scale", "auto"} or float
    How quickly the kernel changes with its rows. "scale" gives the same model in any units, and
    ignores weights. It is 1 / (n_features × X.var()) or, for "laplacian" and "chi2", 1 / the rows'
    mean distance from their mean, by that kernel's own distance. "auto" is 1 / n_features.
degree : int
    The power of the "poly" kernel.
coef0 : float
    The constant in the "poly" and "sigmoid" kernels.
tol : float
    The largest KKT violation that counts as optimal. It is proven in float64, rounding included. A
    fit that stops short of it returns the model that it reached, with a `ConvergenceWarning`.
    Where targets, outputs or margins are small, it shrinks with them.
shrinking : bool
    Set aside, for a while, the variables that seem settled. It changes the time, and not the proof.
cache_size : float
    The most memory for kept kernel values, in MiB.
max_iter : int or None
    The most steps for each pair of classes. None or -1 is no limit.
max_time : float or None
    The most seconds of search, for the whole fit. None is no limit. A kernel model that has no time
    for every row is fitted to as many as the time allows, and its report says that it is unproven.
n_jobs : int or None
    Threads. None or -1 is every core, within the limits of joblib, Dask, threadpoolctl and
    `OMP_NUM_THREADS`; -2 is all but one. The result is the same to the bit for any number.
device : str
    Where large kernel products are computed: "cpu"; a GPU, as "cuda" or "cuda:1"; "dask", the current
    client's workers; or "torch:cpu", which runs the GPU's code on a CPU, for tests. Small problems,
    the linear kernel, precomputed matrices and kernel functions stay on the CPU. A stored model
    predicts on the CPU where its device is missing.
verbose : bool
    Show a progress bar.
warm_start : bool
    Start from the last fit. Any change to the data or the parameters is safe, since it affects only
    the start. A named kernel's rows are matched by content, so they may slide or be shuffled.
alpha0 : array-like of shape (n_samples,)
    Dual variables to start from. They are repaired if they are infeasible.
callback : callable
    Called after each round with one object, which has the steps so far as `n_iter`, the search's
    estimate of the `violation`, the `objective`, and the seconds `elapsed`. A true result stops the
    fit.
probability : bool
    Also fit `predict_proba`, at the cost of five more fits on stratified inner folds.
class_weight : dict, "balanced" or None
    Multiplies the sample weights of each class. A dict maps labels to weights. "balanced" weighs each
    class by the inverse of its count of rows.
decision_function_shape : {"ovr", "ovo"}
    With over two classes, whether `decision_function` has a column for each class or for each pair.
    Training is always one against one.
break_ties : bool
    Settle tied votes by the decision values, and not in favour of the first class. It needs "ovr".
random_state : int, RandomState or None
    Shuffles the inner folds of ``probability=True``. Nothing else is random.
fit_intercept : bool
    Whether the model has an intercept.
intercept_scaling : float
    The intercept is the weight of one more feature, which has this value. So it is penalised like the
    other weights, and less as this grows.
kkt_ : KKTReport or None
    The certificate. ``kkt_.ok`` says whether the fit is proven optimal within `tol`. It is None for a
    model that fastsmo did not fit, such as one from `load_libsvm`, `from_sklearn` or `compress`.
fit_status_ : int
    0 if the fit converged, and otherwise 1.
classes_ : ndarray of shape (n_classes,)
    The labels, sorted. There may be up to 2,000. Pairs of them run (0, 1), (0, 2), …, (1, 2), and so on.
class_weight_ : ndarray of shape (n_classes,)
    The weight of each class.
support_ : ndarray of shape (n_vectors,)
    The support vectors' row numbers, class by class.
support_vectors_ : ndarray or sparse matrix of shape (n_vectors, n_features)
    Those rows, in float64. It is empty for a precomputed kernel or a kernel function.
n_support_ : ndarray
    The count of support vectors in each class. A model with no classes has one count.
dual_coef_ : ndarray or sparse matrix of shape (max(n_classes - 1, 1), n_vectors)
    The support vectors' signed coefficients, in scikit-learn's layout. It is sparse after a sparse fit.
intercept_ : ndarray of shape (n_pairs,)
    The constant in each decision function. A model with no classes counts as one pair.
coef_ : ndarray or sparse matrix of shape (n_pairs, n_features)
    The weights of the features, for the linear kernel only. It is sparse after a sparse fit.
probA_ : ndarray of shape (n_pairs,)
    The slope of each pair's sigmoid, in LIBSVM's convention. It is empty without ``probability=True``.
probB_ : ndarray of shape (n_pairs,)
    The offset of each pair's sigmoid.
n_iter_ : ndarray of shape (n_pairs,) or int
    The steps taken: for each pair of classes, or one number for a model with none.
shape_fit_ : tuple of int
    The shape of the training X.
n_features_in_ : int
    The number of columns in the fit.
feature_names_in_ : ndarray of shape (n_features,)
    Their names, if X had any. Later calls must then have the same.
compression_ : Compression
    What `compress` did, and the agreement that it measured. Only a model from `compress` has it.
"""


def entries_of(text: str) -> dict[str, str]:
    return {entry.split()[0]: entry for entry in re.split(r"\n(?=\S)", text.strip())}


_ENTRIES = entries_of(_TEXT)
_COLUMNS = "n_features_in_, feature_names_in_"
_GROUPS = {
    "kernel parameters": "kernel, degree, gamma, coef0",
    "classifier parameters": "probability, class_weight, decision_function_shape, break_ties, random_state",
    "search parameters": "tol, cache_size, max_iter, max_time, n_jobs, verbose, device",
    "estimator parameters": "tol, shrinking, cache_size, max_iter, max_time, n_jobs, warm_start, device, verbose",
    "classifier attributes": "classes_, class_weight_, probA_, probB_",
    "kernel attributes": "kkt_, fit_status_, support_, support_vectors_, n_support_, dual_coef_, intercept_, coef_, "
    f"n_iter_, shape_fit_, {_COLUMNS}, compression_",
    "linear attributes": f"kkt_, fit_status_, {_COLUMNS}",
}


def shared_docs(documented: Documented, own: dict[str, str] | None = None) -> Documented:
    """Replace each line such as `{tol, n_jobs}` or `{kernel parameters}` in a docstring with those entries."""
    parameters = inspect.signature(documented).parameters  # type: ignore[arg-type]
    known = _ENTRIES | (own or {})

    def entry(name: str) -> str:
        if name not in parameters or parameters[name].default is inspect.Parameter.empty:
            return known[name]
        default = repr(parameters[name].default).replace("'", '"')
        return known[name].replace("\n", f", default={default}\n", 1)

    def entries(line: re.Match[str]) -> str:
        indent, names = line.groups()
        return textwrap.indent("\n".join(map(entry, _GROUPS.get(names, names).split(", "))), indent)

    if documented.__doc__:  # python -OO drops it
        documented.__doc__ = re.sub(r"^( *)\{([\w, ]+)\}$", entries, documented.__doc__, flags=re.MULTILINE)
    return documented
